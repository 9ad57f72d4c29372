import { GoogleGenAI, Type } from "@google/genai";

const run = {
  geocoding: ({ address }) => ({ lat: 35.681236, lng: 139.767125, address }),
  get_map: ({ lat, lng }) => `https://maps.example/?q=${lat},${lng}`,
};
const declared = (name, properties) => ({
  name,
  parameters: { type: Type.OBJECT, properties, required: Object.keys(properties) },
});
const number = { type: Type.NUMBER };
const functionDeclarations = [
  declared("geocoding", { address: { type: Type.STRING } }),
  declared("get_map", { lat: number, lng: number }),
];
const chat = new GoogleGenAI({ apiKey: process.env.GEMINI_API_KEY }).chats.create({
  model: "gemini-3-flash-preview",
  config: { tools: [{ functionDeclarations }] },
});

let message = process.argv[2];
let text;
do {
  const chunks = process.argv.includes("--stream")
    ? await chat.sendMessageStream({ message })
    : [await chat.sendMessage({ message })];
  [message, text] = [[], ""];
  for await (const chunk of chunks) {
    for (const { text: words, functionCall: call } of chunk.candidates[0].content.parts) {
      text += words ?? "";
      if (call) {
        const response = { output: run[call.name](call.args) };
        message.push({ functionResponse: { id: call.id, name: call.name, response } });
      }
    }
  }
} while (message.length);
console.log(text);
