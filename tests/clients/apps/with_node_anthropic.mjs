import Anthropic from "@anthropic-ai/sdk";
import { betaTool } from "@anthropic-ai/sdk/helpers/beta/json-schema";

const tool = (name, properties, run) =>
  betaTool({
    name,
    description: name,
    inputSchema: { type: "object", properties, required: Object.keys(properties) },
    run,
  });
const number = { type: "number" };

const reply = await new Anthropic().beta.messages.toolRunner({
  model: "claude-sonnet-4-6",
  max_tokens: 4096,
  thinking: { type: "adaptive" },
  stream: process.argv.includes("--stream"),
  messages: [{ role: "user", content: process.argv[2] }],
  tools: [
    tool("geocoding", { address: { type: "string" } }, ({ address }) =>
      JSON.stringify({ lat: 35.681236, lng: 139.767125, address }),
    ),
    tool("get_map", { lat: number, lng: number }, ({ lat, lng }) => `https://maps.example/?q=${lat},${lng}`),
  ],
});
console.log(reply.content.at(-1).text);
