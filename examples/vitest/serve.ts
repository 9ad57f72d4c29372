// vitest's global set-up: one `tooldrill serve` for all tests. It must be on PATH.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import type { TestProject } from "vitest/node";

declare module "vitest" {
  interface ProvidedContext {
    tooldrill: string;
  }
}

export default async function (project: TestProject) {
  const server = spawn("tooldrill", ["serve", "--port", "0"], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  const baseUrl = await new Promise<string>((resolve, reject) => {
    createInterface({ input: server.stdout }).once("line", resolve);
    server.once("error", reject);
    server.once("exit", (code) => reject(new Error(`tooldrill serve ended with ${code}`)));
  });
  project.provide("tooldrill", new URL("/tooldrill", baseUrl).href);
  return () => void server.kill();
}
