import OpenAI from "openai";

const object = (properties) => ({ type: "object", properties, required: Object.keys(properties) });
const tool = (name, properties, run) => ({
  type: "function",
  function: { name, parameters: object(properties), parse: JSON.parse, function: run },
});
const number = { type: "number" };

const runner = new OpenAI().chat.completions.runTools({
  model: "gpt-4o-mini",
  stream: process.argv.includes("--stream"),
  messages: [{ role: "user", content: process.argv[2] }],
  tools: [
    tool("geocoding", { address: { type: "string" } }, ({ address }) => ({
      lat: 35.681236,
      lng: 139.767125,
      address,
    })),
    tool("get_map", { lat: number, lng: number }, ({ lat, lng }) => `https://maps.example/?q=${lat},${lng}`),
  ],
});
console.log(await runner.finalContent());
