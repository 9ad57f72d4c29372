// The app under test: a small tool loop on the official SDK. It has no line for tooldrill.
import OpenAI from "openai";

const tools: OpenAI.ChatCompletionTool[] = [
  {
    type: "function",
    function: {
      name: "get_weather",
      parameters: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
    },
  },
];

function run(name: string, text: string): object {
  if (name !== "get_weather") return { error: `there is no tool ${name}` };
  try {
    return { city: JSON.parse(text).city, sky: "sunny" };
  } catch (error) {
    return { error: `the arguments are not a JSON object: ${error}` };
  }
}

export async function ask(client: OpenAI, question: string): Promise<string> {
  const messages: OpenAI.ChatCompletionMessageParam[] = [{ role: "user", content: question }];
  for (let round = 0; round < 10; round++) {
    const completion = await client.chat.completions.create({ model: "gpt-4o", messages, tools });
    const { message } = completion.choices[0];
    if (!message.tool_calls?.length) return message.content ?? "";
    messages.push(message);
    for (const call of message.tool_calls) {
      const result =
        call.type === "function" ? run(call.function.name, call.function.arguments) : {};
      messages.push({ role: "tool", tool_call_id: call.id, content: JSON.stringify(result) });
    }
  }
  throw new Error("too many rounds");
}
