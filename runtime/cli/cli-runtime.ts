// What every command that runs sessions adds to its runtime: the log, and the inspector if it is asked for.
import { once } from "node:events";
import { merge, Subject } from "rxjs";
import type { Runtime, RuntimeOptions } from "../api.ts";
import { createRuntimeWith } from "../create-runtime.ts";
import { logToFile } from "../diagnostics/log.ts";
import { logFileOf } from "../diagnostics/log-file.ts";
import type { RuntimeEvent } from "../diagnostics/runtime-event.ts";
import type { BuiltinTool } from "../tools/tool.ts";
import { printNote } from "./output.ts";

/** The flags of every command that runs sessions. */
export interface RuntimeFlags {
  readonly config?: string;
  readonly stateDir?: string;
  /** A port, or `true` for any that is free. */
  readonly inspect?: boolean | number;
}

export interface Observation {
  readonly inspectorUrl?: string;
  /** Logs something that the runtime does not know of, such as a channel's failure. */
  warn(text: string): void;
  /** Call it after the runtime has closed, so that the last runs are seen to their end. */
  close(): Promise<void>;
}

export type ObservedRuntime = Runtime & Pick<Observation, "inspectorUrl">;

/** A runtime that is observed until it is closed. */
export async function openRuntime(
  flags: RuntimeFlags,
  options: RuntimeOptions = {},
  builtins: readonly BuiltinTool[] = [],
): Promise<ObservedRuntime> {
  const runtime = await createRuntimeWith({ config: flags.config, stateDir: flags.stateDir, ...options }, builtins);
  try {
    const { inspectorUrl, close } = await observe(runtime, flags);
    return { ...runtime, inspectorUrl, close: (deadline) => runtime.close(deadline).finally(close) };
  } catch (error) {
    await runtime.close();
    throw error;
  }
}

export async function observe(runtime: Runtime, { inspect }: Pick<RuntimeFlags, "inspect">): Promise<Observation> {
  const { config, stateDir } = runtime;
  const inspector = inspect ? await inspectorFor(runtime, inspect) : undefined;
  const notes = new Subject<RuntimeEvent>();
  // A runtime writes its own events to a configured file.
  const lifecycle$ = config.logging.file ? notes : merge(runtime.lifecycle$, notes);
  const log = logToFile(
    { lifecycle$, redact: (text) => runtime.redact(text) },
    logFileOf(config, stateDir),
    config.logging,
  );
  return {
    inspectorUrl: inspector?.url,
    warn: (text) => notes.next({ type: "notice", notice: { kind: "warning", text }, at: Date.now() }),
    async close() {
      log.unsubscribe();
      await inspector?.close();
    },
  };
}

async function inspectorFor(runtime: Runtime, port: true | number) {
  const { startInspector } = await import("../../visualizations/inspector/index.ts");
  const inspector = await startInspector(runtime, port === true ? {} : { port });
  printNote(`Inspector: ${inspector.url}`);
  return inspector;
}

/** Keeps a command that has done its work from ending while there is an inspector to look at. */
export async function stayForInspector({ inspectorUrl }: ObservedRuntime, stopped: AbortSignal): Promise<void> {
  if (inspectorUrl === undefined || stopped.aborted) return;
  printNote(`The inspector stays up until Ctrl-C: ${inspectorUrl}`);
  await once(stopped, "abort");
}

/** Prints the warnings that concern no one run, and so reach no run's `notices$`. */
export function printWarnings(runtime: Runtime): void {
  runtime.lifecycle$.subscribe((event) => event.type === "notice" && !event.runId && printNote(event.notice.text));
}
