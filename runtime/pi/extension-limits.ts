// pi waits for an extension's handlers for as long as they like. Here one that takes too long counts as having thrown.
import { timeout } from "../async/timeout.ts";
import { messageOf, ReactorError } from "../config/error.ts";

type Handler = (...args: unknown[]) => Promise<unknown>;

/** The events whose handlers have a say. The others only watch. */
const DECIDING = new Set([
  "before_agent_start",
  "context",
  "context_with_system",
  "before_provider_headers",
  "before_provider_request",
  "tool_call",
  "tool_result",
]);

/** Takes the place of an extension's map of handlers, so that those it adds later are limited too. */
export function limitHandlers(
  { path, handlers }: { path: string; handlers: ReadonlyMap<string, Handler[]> },
  timeoutMs: number,
): Map<string, Handler[]> {
  const limited = new WeakSet<Handler>();
  const limit = (event: string, handler: Handler): Handler => {
    if (limited.has(handler)) return handler;
    const call: Handler = async (...args) => handler(...args);
    const timed: Handler = (...args) => timeout(call(...args), { ms: timeoutMs });
    const made = event === "input" ? refusing(timed, path) : DECIDING.has(event) ? timed : watcher(call, timeoutMs);
    limited.add(made);
    return made;
  };
  return new (class extends Map<string, Handler[]> {
    override set(event: string, list: Handler[]): this {
      return super.set(
        event,
        list.map((handler) => limit(event, handler)),
      );
    }
  })(handlers);
}

/** pi would pass the message on unchecked. It hands back as it is whatever says "handled", and asks no later hook. */
function refusing(handler: Handler, path: string): Handler {
  return (...args) =>
    handler(...args).catch((cause) => {
      const message = `The extension ${path} failed in input, so the message was refused: ${messageOf(cause)}`;
      return { action: "handled", refusal: new ReactorError("rejected", message, { cause }) };
    });
}

/** Misses the events that come while it is overdue, or each delta would wait out the limit. What it returns is dropped. */
function watcher(handler: Handler, timeoutMs: number): Handler {
  let overdue = 0;
  return async (...args) => {
    if (overdue > 0) return;
    const work = handler(...args);
    await timeout(work, { ms: timeoutMs }).catch((error) => {
      overdue++;
      void Promise.allSettled([work]).then(() => overdue--);
      throw error;
    });
  };
}
