// What every command that runs sessions adds to its runtime: the log, and the inspector if it is asked for.
import { once } from "node:events";
import { merge, Subject } from "rxjs";
import type { Inspector, InspectorOptions } from "../../visualizations/inspector/index.ts";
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
  readonly playground?: InspectorOptions["playground"];
}

export interface Observation {
  /** Logs something that the runtime does not know of, such as a channel's failure. */
  warn(text: string): void;
  /** Call it after the runtime has closed, so that the last runs are seen to their end. */
  close(): void;
}

export type ObservedRuntime = Runtime & { readonly inspectorUrl?: string };

/** The inspector that the flags ask for, if they do. It stays the same for all the runtimes that a command makes. */
export class CliInspector {
  readonly #flags: RuntimeFlags;
  #inspector?: Inspector;

  constructor(flags: RuntimeFlags) {
    this.#flags = flags;
  }

  get url(): string | undefined {
    return this.#inspector?.url;
  }

  async follow(runtime: Runtime): Promise<void> {
    const { inspect, playground } = this.#flags;
    if (this.#inspector || !inspect) return this.#inspector?.follow(runtime);
    const { startInspector } = await import("../../visualizations/inspector/index.ts");
    this.#inspector = await startInspector(runtime, {
      port: inspect === true ? 0 : inspect,
      requests: true,
      playground,
    });
    printNote(`Inspector: ${this.#inspector.url}`);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#inspector?.close();
  }
}

/** A runtime that is observed until it is closed. */
export async function openRuntime(
  flags: RuntimeFlags,
  options: RuntimeOptions = {},
  builtins: readonly BuiltinTool[] = [],
): Promise<ObservedRuntime> {
  const runtime = await createRuntimeWith({ config: flags.config, stateDir: flags.stateDir, ...options }, builtins);
  try {
    const inspector = new CliInspector(flags);
    const observation = await observe(runtime, inspector);
    const close = () => {
      observation.close();
      return inspector[Symbol.asyncDispose]();
    };
    return { ...runtime, inspectorUrl: inspector.url, close: (deadline) => runtime.close(deadline).finally(close) };
  } catch (error) {
    await runtime.close();
    throw error;
  }
}

export async function observe(runtime: Runtime, inspector: CliInspector): Promise<Observation> {
  const { config, stateDir } = runtime;
  await inspector.follow(runtime);
  const notes = new Subject<RuntimeEvent>();
  // A runtime writes its own events to a configured file.
  const lifecycle$ = config.logging.file ? notes : merge(runtime.lifecycle$, notes);
  const log = logToFile(
    { lifecycle$, redact: (text) => runtime.redact(text) },
    logFileOf(config, stateDir),
    config.logging,
  );
  return {
    warn: (text) => notes.next({ type: "notice", notice: { kind: "warning", text }, at: Date.now() }),
    close: () => log.unsubscribe(),
  };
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
