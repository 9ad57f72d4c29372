// The whole of a client for the control API. Copy it into your project.
import { inject } from "vitest";

async function control(method: string, path: string, body?: object) {
  const reply = await fetch(inject("tooldrill") + path, { method, body: JSON.stringify(body) });
  const data = await reply.json();
  if (!reply.ok) throw new Error(`tooldrill: ${data.detail}`);
  return data;
}

export async function play(scenario: object) {
  const { id, base_url, env } = await control("POST", "/sessions", scenario);
  return {
    baseURL: base_url as string,
    env: env as Record<string, string>,
    requests: () => control("GET", `/sessions/${id}/requests`),
    end: () => control("DELETE", `/sessions/${id}`),
  };
}
