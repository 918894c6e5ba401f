// Whatever a tool does, it harms only its own call.
import { inspect } from "node:util";
import type { Origin } from "../stores/run.ts";
import { fitArguments } from "./arguments.ts";
import type { FileTools } from "./files.ts";
import type { Schema } from "./schema.ts";
import type { BuiltinTool, Tool, ToolResult, ToolScope } from "./tool.ts";
import { asResult, asUpdate, clip } from "./tool-result.ts";

const MAX_ERROR_CHARS = 40_000;

/** A tool as pi gets it. Its `execute` always settles, and promptly on abort. */
export interface ReadyTool extends Tool<unknown, ToolScope> {
  /** pi runs it before it checks the arguments. */
  prepareArguments(args: unknown): unknown;
  execute(...call: Parameters<Tool<unknown, ToolScope>["execute"]>): Promise<ToolResult>;
}

export interface OwnTool<Params = unknown> extends BuiltinTool<Params> {
  /** It has a time limit of its own, and gets the run's signal, which outlives the call. */
  readonly untimed?: boolean;
}

/** `false`, or a reason for the model, refuses the call. */
export type Approve = (
  call: { readonly name: string; readonly params: unknown; readonly origin: Origin },
  signal: AbortSignal,
) => boolean | string | undefined | Promise<boolean | string | undefined>;

interface GuardOptions {
  readonly timeoutSeconds: number;
  readonly approve?: Approve;
  readonly fileTools: FileTools;
}

/** `offered` is the schema that the model sees. Calls are held to the tool's own. */
export function guard(tool: OwnTool, offered: Schema, { timeoutSeconds, approve, fileTools }: GuardOptions): ReadyTool {
  const { name, description } = tool;
  const prepareArguments = (args: unknown) => fitArguments(tool.prepareArguments?.(args) ?? args, offered);

  async function askHost(params: unknown, origin: Origin, signal: AbortSignal) {
    const verdict = await unlessAborted(signal, () => approve?.({ name, params, origin }, signal));
    if (verdict === true || verdict === undefined) return;
    throw new Error(`The host refused this call${typeof verdict === "string" && verdict ? `: ${verdict}` : "."}`);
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
      await askHost(params, scope.origin, runSignal);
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

  return { name, description, parameters: offered, prepareArguments, execute };
}

/** Starts nothing after an abort, and waits for nothing after one. */
function unlessAborted<T>(signal: AbortSignal, start: () => T | Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const abort = () => reject(signal.reason);
    signal.addEventListener("abort", abort, { once: true });
    (async () => start())()
      .finally(() => signal.removeEventListener("abort", abort))
      .then(resolve, reject);
  });
}

function wordsOf(thrown: unknown): string {
  const message = (thrown as Partial<Error> | null | undefined)?.message ?? thrown;
  return (typeof message === "string" ? message : inspect(message)) || "The tool failed.";
}
