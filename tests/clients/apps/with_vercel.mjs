import { openai } from "@ai-sdk/openai";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const generate = process.argv.includes("--stream") ? streamText : generateText;
const result = await generate({
  model: openai("gpt-4o-mini"),
  prompt: process.argv[2],
  stopWhen: stepCountIs(10),
  tools: {
    geocoding: tool({
      inputSchema: z.object({ address: z.string() }),
      execute: async ({ address }) => ({ lat: 35.681236, lng: 139.767125, address }),
    }),
    get_map: tool({
      inputSchema: z.object({ lat: z.number(), lng: z.number() }),
      execute: async ({ lat, lng }) => `https://maps.example/?q=${lat},${lng}`,
    }),
  },
});
console.log(await result.text);
