import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { createRuntime, type Run, type RuntimeOptions } from "../../runtime/index.ts";
import { type ScriptedProviderOptions, startScriptedProvider } from "../../runtime/testing/index.ts";
import { scratch } from "./scratch.ts";

export const WIRE_FORMATS = ["anthropic-messages", "openai-completions"] as const;

/** Configuration for a test that counts notices: on a machine with no sandbox, offering `exec` gives one more. */
export const NO_COMMANDS = { tools: { deny: ["group:runtime"] } };

/** A scripted provider that refuses what a real one would, closed when the test ends. */
export async function startProvider(options: ScriptedProviderOptions = {}) {
  const provider = await startScriptedProvider({ strict: true, ...options });
  onTestFinished(() => provider.close());
  return provider;
}

export async function startRuntime(options: RuntimeOptions) {
  const runtime = await createRuntime({ stateDir: options.stateDir ?? scratch(), ...options });
  onTestFinished(() => runtime.close({ timeoutMs: 0 }));
  return runtime;
}

interface BotOptions extends ScriptedProviderOptions, Omit<RuntimeOptions, "config"> {
  api?: any;
  /** The first is the primary, and the others its fallbacks. */
  models?: any[];
  /** One profile for each, `scripted:<key>`, tried in this order. */
  keys?: string[];
  /** Laid over `agents.defaults`. */
  defaults?: object;
  /** Laid over the configuration. */
  config?: object;
}

/** A runtime on a scripted provider, with one session at hand. `restart` gives another runtime on the same state. */
export async function startBot({ api, models, keys, defaults, config: extra, ...rest }: BotOptions = {}) {
  const { steps, respond, contextWindow, strict = true, record, ...options } = rest;
  const provider = await startProvider({ steps, respond, contextWindow, strict, record });
  const base = provider.config({ api, models, ...(keys && { apiKey: null }) });
  const profiles = keys?.map((key) => [`scripted:${key}`, { provider: "scripted", type: "api_key", key: `sk-${key}` }]);
  const config: any = {
    ...base,
    ...(profiles && {
      auth: { profiles: Object.fromEntries(profiles), order: { scripted: profiles.map(([id]) => id) } },
    }),
    ...extra,
    agents: { defaults: { ...base.agents.defaults, ...defaults } },
  };
  const stateDir = options.stateDir ?? scratch();
  const restart = (more: RuntimeOptions = {}) => startRuntime({ ...options, config, stateDir, ...more });
  const runtime = await restart();
  return { provider, runtime, session: runtime.session("chat"), config, stateDir, restart };
}

/** Everything that an observable emits from now on. */
export function collect<T>(source: { subscribe(next: (value: T) => void): unknown }): T[] {
  const values: T[] = [];
  source.subscribe((value) => values.push(value));
  return values;
}

export async function textsOf(run: Run) {
  return (await run.result).payloads.map((reply) => reply.text);
}

export function transcriptFiles(stateDir: string, agentId = "main") {
  const folder = join(stateDir, "agents", agentId, "sessions");
  return globSync("*.jsonl", { cwd: folder })
    .sort()
    .map((name) => join(folder, name));
}

/** The stored messages as `role: text`, with a tool call as `name()`. */
export function storedMessages(file: string) {
  const entries = readFileSync(file, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const show = (part: any) => (part.type === "toolCall" ? `${part.name}()` : (part.text ?? ""));
  return entries.flatMap(({ message }) => (message ? `${message.role}: ${message.content.map(show).join("")}` : []));
}

/** A host's tool that counts its calls. */
export function toolNamed(
  name: string,
  work: (params: any, signal: AbortSignal, origin: any) => unknown = () => "done",
) {
  const calls: unknown[] = [];
  return {
    name,
    description: `The ${name} tool.`,
    parameters: { type: "object", properties: { note: { type: "string" } } },
    calls,
    async execute(_id: string, params: any, signal: AbortSignal, _onUpdate: unknown, origin: unknown) {
      calls.push(params);
      return { content: [{ type: "text" as const, text: String(await work(params, signal, origin)) }] };
    },
  };
}

export function gate(): { opened: Promise<void>; open: () => void } {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = () => resolve();
  });
  return { opened, open };
}
