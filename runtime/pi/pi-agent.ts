// All that a session asks of pi's agent.
import { Agent } from "@mariozechner/pi-agent-core";
import type { PiSessionOptions } from "./agent-session.ts";
import { type AttemptPort, runAttempt } from "./attempt.ts";
import type { ExtensionHooks } from "./extension-hooks.ts";
import { SentHistory } from "./wire/sent-history.ts";

export interface PiAgent {
  /** Undefined if no extension is configured. */
  readonly hooks?: ExtensionHooks;
  attempt(port: AttemptPort, signal: AbortSignal): Promise<void>;
}

/**
 * pi's session is an agent plus what we do ourselves, plus extensions. Only for those is it made: loading
 * pi-coding-agent adds about half to the time of a start.
 */
export async function openPiAgent(options: PiSessionOptions): Promise<PiAgent> {
  const { agent, hooks } =
    options.extensions.length > 0
      ? await (await import("./agent-session.ts")).openPiSession(options)
      : { agent: new Agent({ convertToLlm: () => [] }), hooks: undefined };
  return { hooks, attempt: runAttempt.bind(undefined, { agent, hooks, history: new SentHistory() }) };
}
