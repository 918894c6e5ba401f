// All that a session asks of pi's agent.
import { Agent } from "@earendil-works/pi-agent-core";
import type { PiSessionOptions } from "./agent-session.ts";
import { type AttemptPort, runAttempt } from "./attempt.ts";
import type { ExtensionHooks } from "./extension-hooks.ts";
import { toPiModel } from "./outgoing-call.ts";
import { SentHistory } from "./wire/sent-history.ts";

export interface PiAgent {
  /** Undefined if no extension is configured. */
  readonly hooks?: ExtensionHooks;
  attempt(port: AttemptPort, signal: AbortSignal): Promise<void>;
}

/** pi-coding-agent is loaded only for extensions: it would double the time of a start. */
export async function openPiAgent(options: PiSessionOptions): Promise<PiAgent> {
  const agent = new Agent({
    convertToLlm: () => [],
    streamFn: idle,
    initialState: { model: toPiModel(options.model) },
  });
  const hooks =
    options.extensions.length > 0
      ? await (await import("./agent-session.ts")).openExtensions(agent, options)
      : undefined;
  return { hooks, attempt: runAttempt.bind(undefined, { agent, hooks, history: new SentHistory() }) };
}

function idle(): never {
  throw new Error("A model is called only within an attempt.");
}
