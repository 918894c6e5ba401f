import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { freePort } from "../support/free-port.ts";
import { onPath, startServer } from "./process.ts";
import { type Answer, tinyModel } from "./tiny-model.ts";

export const llamaServer = onPath("llama-server");

/** llama.cpp's server with one model, which it calls `tiny`. */
export async function startLlamaCpp(script: readonly Answer[], { window = 32_768, key = "", port = 0 } = {}) {
  port ||= await freePort();
  const server = await startServer({
    program: "llama-server",
    port,
    health: "/health",
    prepare(home) {
      const model = join(home, "tiny.gguf");
      writeFileSync(model, tinyModel(script));
      const flags = `--jinja --offline --host 127.0.0.1 --port ${port} --threads 1 --parallel 1 --ctx-size ${window}`;
      return { args: [...flags.split(" "), "--model", model, "--alias", "tiny", ...(key ? ["--api-key", key] : [])] };
    },
  });
  return { ...server, port };
}
