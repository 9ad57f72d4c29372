// A host on the official TypeScript SDK. Usage: node host.mjs (correct | buggy) SERVER...
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import OpenAI from "openai";

const [version, command, ...args] = process.argv.slice(2);
const client = new Client({ name: "host", version: "1" });
await client.connect(new StdioClientTransport({ command, args }));

async function correct({ name, arguments: text }) {
  try {
    const { content, isError } = await client.callTool({ name, arguments: JSON.parse(text || "{}") });
    const parts = content.map((block) => (block.type === "text" ? block.text : `[${block.type}]`));
    return (isError ? "Error: " : "") + (parts.join("\n") || "The tool gave no content.");
  } catch (error) {
    return `Error: ${error.message}`;
  }
}

// It calls each tool twice, trusts the arguments to be JSON, and takes a result to be one block of text.
async function buggy({ name, arguments: text }) {
  const call = () => client.callTool({ name, arguments: JSON.parse(text) });
  if ((await call()).isError) return "The tool failed.";
  return (await call()).content[0].text.trim();
}

const tools = (await client.listTools()).tools.map(({ name, description, inputSchema }) => ({
  type: "function",
  function: { name, description, parameters: inputSchema },
}));
const messages = [{ role: "user", content: process.env.TOOLDRILL_PROMPT }];
const model = new OpenAI();
let answer = "Too many rounds.";
for (let round = 0; round < 10; round++) {
  const { message } = (await model.chat.completions.create({ model: "gpt-4o", messages, tools })).choices[0];
  if (!message.tool_calls?.length) {
    answer = message.content;
    break;
  }
  messages.push(message);
  for (const call of message.tool_calls) {
    const content = await { correct, buggy }[version](call.function);
    messages.push({ role: "tool", tool_call_id: call.id, content });
  }
}
console.log(answer);
await client.close();
