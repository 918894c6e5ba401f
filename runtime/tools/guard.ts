// Whatever a tool does, it harms only its own call.
import { inspect } from "node:util";
import { timeout } from "../async/timeout.ts";
import type { Origin } from "../stores/run.ts";
import { fitArguments } from "./arguments.ts";
import type { FileTools } from "./files.ts";
import type { Schema } from "./schema.ts";
import type { BuiltinTool, Tool, ToolCall, ToolResult, ToolScope } from "./tool.ts";
import { asResult, asUpdate, clip } from "./tool-result.ts";

const MAX_ERROR_CHARS = 40_000;

/** A tool as pi gets it. Its `execute` always settles, and promptly on abort. */
export interface ReadyTool extends Omit<Tool<unknown, ToolScope>, "needsApproval"> {
  readonly endsRun: boolean;
  /** pi runs it before it checks the arguments. */
  prepareArguments(args: unknown): unknown;
  execute(...call: Parameters<Tool<unknown, ToolScope>["execute"]>): Promise<ToolResult>;
}

export interface OwnTool<Params = unknown> extends Omit<BuiltinTool<Params>, "execute"> {
  readonly needsApproval?: Tool<unknown>["needsApproval"];
  execute(...call: Parameters<BuiltinTool<Params>["execute"]>): unknown;
  /** It has a time limit of its own, and gets the run's signal, which outlives the call. */
  readonly untimed?: boolean;
}

/** Only `true` allows the call. A string is the reason that the model is given. */
export type Approve = (
  call: { readonly callId: string; readonly name: string; readonly params: unknown; readonly origin: Origin },
  signal: AbortSignal,
) => boolean | string | undefined | Promise<boolean | string | undefined>;

interface GuardOptions {
  readonly timeoutSeconds: number;
  readonly approve?: Approve;
  /** A policy lists the tool under `ask`. */
  readonly alwaysAsks: boolean;
  readonly fileTools: FileTools;
}

/** `offered` is the schema that the model sees. Calls are held to the tool's own. */
export function guard(tool: OwnTool, offered: Schema, options: GuardOptions): ReadyTool {
  const { timeoutSeconds, approve, alwaysAsks, fileTools } = options;
  const { name, description, endsRun = false } = tool;
  const prepareArguments = (args: unknown) => fitArguments(tool.prepareArguments?.(args) ?? args, offered);

  async function askHost(callId: string, params: unknown, origin: Origin, signal: AbortSignal) {
    if (!approve) return signal.throwIfAborted();
    const verdict = await unlessAborted(signal, () => approve({ callId, name, params, origin }, signal));
    if (verdict === true) return;
    throw new Error(`The host refused this call${typeof verdict === "string" && verdict ? `: ${verdict}` : "."}`);
  }

  async function needsApproval(args: unknown, call: ToolCall): Promise<boolean> {
    const { needsApproval: rule = false } = tool;
    if (rule === false && !alwaysAsks) return false;
    try {
      const answer = unlessAborted(call.signal, () => (typeof rule === "function" ? rule(args, call) : rule));
      const verdict: unknown = await timeout(answer, { ms: timeoutSeconds * 1000, ref: true });
      if (typeof verdict !== "boolean") throw new Error(`needsApproval gave ${inspect(verdict)}, not true or false.`);
      return verdict || alwaysAsks;
    } catch (error) {
      throw new Error(`The call was refused: ${clip(wordsOf(error), MAX_ERROR_CHARS)}`);
    }
  }

  const execute: ReadyTool["execute"] = async (id, params, runSignal, onUpdate, scope) => {
    const limit = new AbortController();
    const signal = tool.untimed ? runSignal : limit.signal;
    const passOnAbort = () => limit.abort(runSignal.reason);
    let timer: NodeJS.Timeout | undefined;
    let settled = false;

    const report = (partial: unknown) => {
      try {
        if (!settled) onUpdate(asUpdate(partial));
      } catch {
        // Tools report from timers and event handlers, where a throw would end the process.
      }
    };

    runSignal.addEventListener("abort", passOnAbort);
    try {
      fileTools.checkArguments(name, tool.parameters, params);
      await askHost(id, params, scope.origin, runSignal);
      const asks = () => needsApproval(params, { ...scope.origin, callId: id, signal: runSignal });
      if (scope.startCall) await scope.startCall({ id, name, params, needsApproval: asks });
      else if (await asks()) throw new Error("The call needs a person's approval, and here nobody can be asked.");
      if (!tool.untimed) {
        const expire = () => limit.abort(new Error(`${name} timed out after ${timeoutSeconds} s.`));
        timer = setTimeout(expire, timeoutSeconds * 1000);
      }
      return await unlessAborted(signal, async () =>
        asResult(await tool.execute(id, params, signal, report, scope), fileTools.resizeImage),
      );
    } catch (error) {
      throw new Error(runSignal.aborted ? "The call was aborted." : clip(wordsOf(error), MAX_ERROR_CHARS));
    } finally {
      settled = true;
      clearTimeout(timer);
      runSignal.removeEventListener("abort", passOnAbort);
    }
  };

  return { name, description, parameters: offered, endsRun, prepareArguments, execute };
}

/** Starts nothing after an abort, and waits for nothing after one. */
async function unlessAborted<T>(signal: AbortSignal, start: () => T | Promise<T>): Promise<T> {
  signal.throwIfAborted();
  return timeout(Promise.try(start), { signal });
}

function wordsOf(thrown: unknown): string {
  const message = (thrown as Partial<Error> | null | undefined)?.message ?? thrown;
  return (typeof message === "string" ? message : inspect(message)) || "The tool failed.";
}
