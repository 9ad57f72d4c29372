import OpenAI from "openai";
import { test } from "vitest";
import { play } from "./drill";
import { ask } from "./weather";

const paris = { call: "get_weather", args: { city: "Paris" } };
const clientOf = ({ baseURL }: { baseURL: string }) => new OpenAI({ baseURL, apiKey: "unused" });

test.concurrent("answers from the tool's result", async ({ expect }) => {
  const drill = await play({ steps: [paris, { say: "It is ${get_weather.sky}." }] });

  expect(await ask(clientOf(drill), "Weather in Paris?")).toBe("It is sunny.");

  expect((await drill.requests())[1].messages.at(-1).role).toBe("tool");
  const report = await drill.end();
  expect(report.ok, report.text).toBe(true);
});

test.concurrent("survives arguments that are cut off", async ({ expect }) => {
  const cutOff = { call: "get_weather", raw_args: '{"city": "Par' };
  const drill = await play({ steps: [cutOff, paris, { say: "Sunny." }] });

  expect(await ask(clientOf(drill), "Weather in Paris?")).toBe("Sunny.");

  const report = await drill.end();
  expect(report.ok, report.text).toBe(true);
});

test.concurrent("a loop that never answers the call is found out", async ({ expect }) => {
  const drill = await play({ steps: [paris, { say: "Sunny." }] });

  await clientOf(drill).chat.completions.create({
    model: "gpt-4o",
    messages: [{ role: "user", content: "Weather in Paris?" }],
    tools: [{ type: "function", function: { name: "get_weather" } }],
  });

  const report = await drill.end();
  expect(report.ok).toBe(false);
  expect(report.text).toContain("without answering");
});
