import { hash } from "node:crypto";
import { freePort } from "../support/free-port.ts";
import { onPath, startServer } from "./process.ts";
import { type Answer, ollamaTemplate, tinyModel } from "./tiny-model.ts";

export const ollamaProgram = onPath("ollama");

interface ModelOptions {
  readonly tools?: boolean;
  readonly thinking?: boolean;
  readonly contextLength?: number;
}

/** An Ollama with no models, whose default window is the 4,096 tokens of a machine with no GPU. */
export async function startOllama() {
  const port = await freePort();
  const env = { OLLAMA_HOST: `127.0.0.1:${port}`, OLLAMA_NO_CLOUD: "1", OLLAMA_CONTEXT_LENGTH: "4096" };
  const prepare = () => ({ args: ["serve"], env });
  const server = await startServer({ program: "ollama", port, health: "/api/version", prepare });

  async function post(path: string, body: BodyInit) {
    const response = await fetch(server.url + path, { method: "POST", body });
    if (!response.ok) throw new Error(await response.text());
  }

  return {
    ...server,
    async create(model: string, script: readonly Answer[], options: ModelOptions = {}) {
      // Models with the same file would share one load.
      const file = tinyModel(script, { ...options, name: model });
      const digest = `sha256:${hash("sha256", file)}`;
      await post(`/api/blobs/${digest}`, file);
      const recipe = {
        files: { "tiny.gguf": digest },
        template: ollamaTemplate(options),
        parameters: { num_thread: 1 },
      };
      await post("/api/create", JSON.stringify({ model, ...recipe, stream: false }));
    },
    /** The window of each load of a model so far. */
    loads: () => [...server.log().matchAll(/Operation:commit .*KvSize:(\d+)/g)].map(([, size]) => Number(size)),
  };
}
