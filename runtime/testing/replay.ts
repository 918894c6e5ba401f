// Plays a run that the inspector saved: the model does as it did then, and the host's code runs as it is now.
import { mkdtempDisposable, readFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { z } from "zod";
import type { AgentOptions, Runtime, RuntimeOptions, SendOptions } from "../api.ts";
import { messageOf, ReactorError } from "../config/error.ts";
import { loadConfig } from "../config/load.ts";
import { createLocalRuntime } from "../create-runtime.ts";
import { checkOptionNames } from "../session/agents/option-names.ts";
import type { RunResult } from "../stores/run.ts";
import { offlineConfig, stubsFor } from "./replay-setup.ts";
import { type SavedRun, savedRunSchema } from "./saved-run.ts";
import type { ScriptedAnswer, ScriptedRequest } from "./script.ts";
import { type ScriptedProvider, startScriptedProvider } from "./scripted-provider.ts";

/** The host's own options. Whatever in them names a model, a key, a database or an MCP server is set aside. */
export interface ReplayOptions extends Omit<RuntimeOptions, "stateDir"> {
  /** For an agent that is described in code. */
  readonly agent?: AgentOptions;
  /** Laid over the message's options. A saved run has no `context`, and no schema for `output`. */
  readonly send?: SendOptions;
}

/** What a run came to, without what differs from one time to the next. */
export interface RunSummary {
  readonly status: string;
  /** The error's code. */
  readonly error?: string;
  readonly text: string;
  /** Each call for an answer that was not aborted, as `provider/model: outcome`. */
  readonly calls: readonly string[];
  /** As `name: ok` or `name: failed`, sorted, since tools that run side by side end in any order. */
  readonly tools: readonly string[];
}

export interface Replay {
  readonly recorded: RunSummary;
  readonly replayed: RunSummary;
  readonly result: RunResult;
  /** What the model was sent this time. */
  readonly requests: readonly ScriptedRequest[];
  /** The tools that were not given in code, and so only gave their recorded results. */
  readonly stubbed: readonly string[];
}

type SavedCall = SavedRun["calls"][number];

const OUT_OF_CALLS = { error: { status: 400, message: "The saved run has no more model calls." } };

/** `source` is the saved file's path, or its content. It uses a state folder of its own, and leaves nothing behind. */
export async function replayRun(source: string | URL | object, options: ReplayOptions = {}): Promise<Replay> {
  checkOptionNames("createRuntime", options, ["agent", "send"]);
  const saved = await readSavedRun(source);
  const { agent: { model: _model, auth: _auth, ...agent } = {}, send, ...own } = options;
  await using stack = new AsyncDisposableStack();
  const stateDir = stack.use(await mkdtempDisposable(join(tmpdir(), "pi-reactor-replay-"))).path;
  const provider = stack.adopt(await startScriptedProvider(), (started) => started.close());
  const loaded = await loadConfig(own.config, stateDir);
  const config = offlineConfig(loaded.config, saved, provider);
  const stubs = stubsFor(saved, [...(own.tools ?? []), ...(agent.tools ?? [])]);
  const tools = [...(own.tools ?? []), ...stubs];
  const runtime = await createLocalRuntime({ ...own, tools }, { ...loaded, config }, stateDir);
  stack.defer(() => runtime.close({ timeoutMs: 0 }));
  const isConfigured = saved.agentId === "main" || runtime.config.agents.list.some(({ id }) => id === saved.agentId);
  if (options.agent || !isConfigured) runtime.agent(saved.agentId, agent);

  const { result, toolResults } = await play(saved, runtime, provider, send);
  const { status, error, text, meta } = result;
  return {
    recorded: summaryOf(saved.result, saved.calls, saved.toolResults),
    replayed: summaryOf({ status, error: error?.code, text }, meta.calls, toolResults),
    result,
    requests: provider.requests,
    stubbed: stubs.map(({ name }) => name),
  };
}

async function readSavedRun(source: string | URL | object): Promise<SavedRun> {
  const isFile = typeof source === "string" || source instanceof URL;
  try {
    return savedRunSchema.parse(isFile ? JSON.parse(new TextDecoder().decode(await readFile(source))) : source);
  } catch (cause) {
    const why = cause instanceof z.ZodError ? z.prettifyError(cause) : messageOf(cause);
    const message = `${isFile ? source : "That"} cannot be read as a run that the inspector saved: ${why}`;
    throw new ReactorError("invalid_argument", message, { cause });
  }
}

async function play(saved: SavedRun, runtime: Runtime, provider: ScriptedProvider, options?: SendOptions) {
  const session = runtime.agent(saved.agentId).session(saved.sessionKey);
  for (const message of saved.history) if (message.text.trim()) await session.append(message);

  // The history is not the same to the byte, so summaries may be more or fewer. They must not take an answer's turn.
  const left = Object.groupBy(saved.calls, ({ purpose }) => purpose);
  const wasStopped = ["aborted", "suspended"].includes(saved.result.status);
  const toolResults: Pick<SavedRun["toolResults"][number], "name" | "isError">[] = [];
  const decisions: Promise<unknown>[] = [];
  let charsBeforeAbort = Number.POSITIVE_INFINITY;
  const run = session.send(saved.prompt, { ...saved.sender, thinkLevel: left.answer?.[0]?.thinkLevel, ...options });

  function answer(purpose: SavedCall["purpose"]): ScriptedAnswer {
    const call = left[purpose]?.shift();
    if (call && call.outcome !== "aborted") return answerOf(call);
    if (!call && purpose !== "answer") return { text: "This is a scripted summary." };
    if (!call && !wasStopped) return OUT_OF_CALLS;
    charsBeforeAbort = call?.text.length ?? 0;
    if (charsBeforeAbort === 0) run.abort();
    return { text: call?.text, end: "stall" };
  }

  run.events$.subscribe((event) => {
    if (event.type === "call_start") provider.respond(() => answer(event.purpose));
    if (event.type === "tool_execution_end") toolResults.push({ name: event.toolName, isError: event.isError });
    if (event.type === "message_update" && event.kind === "text") {
      charsBeforeAbort -= event.delta.length;
      if (charsBeforeAbort <= 0) setImmediate(run.abort);
    }
    if (event.type === "approval") {
      const approved = saved.toolResults.some(({ callId }) => callId === event.approval.callId);
      if (wasStopped && !approved && !left.answer?.length) setImmediate(run.abort);
      else decisions.push(runtime.decide(event.approval.id, { approved }).catch(run.abort));
    }
  });
  const result = await run.result;
  await Promise.all(decisions);
  return { result, toolResults };
}

function answerOf({ outcome, text, reasoning, toolCalls, usage, retryAfterSeconds }: SavedCall): ScriptedAnswer {
  const fail = outcome === "ok" || outcome === "aborted" ? undefined : outcome;
  return {
    ...(text && { text }),
    ...(toolCalls.length > 0 && { toolCalls }),
    reasoning,
    usage,
    fail,
    retryAfterSeconds,
  };
}

function summaryOf(
  { status, error, text }: SavedRun["result"],
  calls: readonly Pick<SavedCall, "purpose" | "provider" | "model" | "outcome">[],
  tools: readonly { name: string; isError: boolean }[],
): RunSummary {
  return {
    status,
    ...(error && { error }),
    text,
    calls: calls
      .filter(({ purpose, outcome }) => purpose === "answer" && outcome !== "aborted")
      .map(({ provider, model, outcome }) => `${provider}/${model}: ${outcome}`),
    tools: tools.map(({ name, isError }) => `${name}: ${isError ? "failed" : "ok"}`).sort(),
  };
}
