// A gateway with every tool on, whose model and web are stand-ins on loopback, and whose one channel sends nowhere.
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { startGateway } from "../../../dist/runtime/gateway/index.js";
import { startScriptedProvider } from "../../../runtime/testing/index.ts";
import { scratchFolder } from "../harness.ts";
import { jsonLines, transcriptOf } from "../subjects/model.js";

const api = "anthropic-messages";
export const TOKEN = "bench-token";

export type Stage = Awaited<ReturnType<typeof openStage>>;

function write(file: string, content: string | Buffer) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, content);
}

/** Answers every request with what it was last given. */
async function startSite() {
  let page = "";
  const server = createServer((_, response) => response.writeHead(200, { "content-type": "text/html" }).end(page));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${(server.address() as any).port}`;
  const serve = (content: string) => {
    page = content;
    return `http://${host}/${content.length}`;
  };
  return { host, serve, close: () => server.close() };
}

export async function openStage() {
  const [stateDir, workspace] = [scratchFolder(), scratchFolder()];
  const provider = await startScriptedProvider({ record: false, respond: "The notes are about the garden." });
  const site = await startSite();
  const ssrfPolicy = { allowedHostnames: [site.host] };
  const model = { id: "model", contextWindow: 10_000_000, input: ["text", "image"] };
  const { agents, models } = provider.config({ api, models: [model] });
  const web = { fetch: { ssrfPolicy }, search: { provider: "searxng", baseUrl: `http://${site.host}` } };
  const config = {
    models,
    agents: { defaults: { ...agents.defaults, workspace } },
    tools: { profile: "full", exec: { applyPatch: { allowModels: ["model"] } }, web },
    browser: { ssrfPolicy },
    gateway: { auth: { token: TOKEN } },
  };
  const configure = (more = {}) =>
    write(join(stateDir, "config.json5"), JSON.stringify({ ...config, ...more }, null, 2));
  configure();
  const desk = { id: "desk", start: async () => {}, stop: async () => {}, send: async () => ({ messageIds: ["1"] }) };
  const gateway = await startGateway({ stateDir, port: 0, channels: [desk] });
  const { runtime } = gateway;
  const ended = new AbortController();
  const prepared = new Map<string, unknown>();
  let seeded = 0;

  /** `ms` is from the tool's start to its end. */
  async function call(name: string, params: object, session = runtime.session("tools")) {
    provider.queue({ toolCalls: [{ name, arguments: params }] });
    const run = session.send("Go.");
    let started = 0;
    let outcome = { ms: 0, text: "It did not run.", isError: true };
    run.events$.subscribe((event) => {
      if (event.type === "tool_execution_start") started = performance.now();
      if (event.type === "tool_execution_end") outcome = { ...event, ms: performance.now() - started };
    });
    await run.result;
    if (outcome.isError) throw new Error(outcome.text.slice(0, 200));
    return outcome;
  }

  return {
    runtime,
    gateway,
    provider,
    call,
    configure,
    serve: site.serve,
    ended: ended.signal,
    /** Prepares something for all rounds. */
    once<T>(key: unknown, prepare: () => T): T {
      if (!prepared.has(String(key))) prepared.set(String(key), prepare());
      return prepared.get(String(key)) as T;
    },
    put(content: string | Buffer, path = "notes.txt") {
      write(join(workspace, path), content);
      return path;
    },
    store: (path: string, value: object) => write(join(stateDir, path), `${JSON.stringify(value, null, 2)}\n`),
    seed(messages: number) {
      const key = `seeded-${seeded++}`;
      const transcript = transcriptOf(messages, { api, folder: workspace }, true);
      write(join(stateDir, "agents/main/sessions", `${key}.jsonl`), jsonLines(transcript));
      return runtime.session(key);
    },
    /** One call in a conversation of its own. */
    async tool(name: string, params: object) {
      const { ms } = await call(name, params);
      await runtime.session("tools").reset();
      return ms;
    },
    async close() {
      ended.abort();
      await gateway.close();
      await Promise.all([provider.close(), site.close()]);
    },
  };
}
