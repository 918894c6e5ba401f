// pi waits for an extension's handlers for as long as they like. Here one that takes too long counts as having thrown.
import { timeout } from "../async/timeout.ts";

type Handler = (...args: unknown[]) => Promise<unknown>;

/** The events whose handlers have a say. The others only watch, from one queue that pi drains before `tool_call`. */
const DECIDING = new Set([
  "input",
  "before_agent_start",
  "context",
  "before_provider_request",
  "tool_call",
  "tool_result",
]);

/** Takes the place of an extension's map of handlers, so that those it adds later are limited too. */
export function limitHandlers(handlers: ReadonlyMap<string, Handler[]>, timeoutMs: number): Map<string, Handler[]> {
  const limited = new WeakSet<Handler>();
  const limit = (event: string, handler: Handler): Handler => {
    if (limited.has(handler)) return handler;
    const call: Handler = async (...args) => handler(...args);
    const made: Handler = DECIDING.has(event)
      ? (...args) => timeout(call(...args), { ms: timeoutMs })
      : watcher(call, timeoutMs);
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

/**
 * Misses the events that come while it is overdue, or each delta would wait out the limit. What it returns is dropped:
 * pi would change a message in place after it has been sent and stored.
 */
function watcher(handler: Handler, timeoutMs: number): Handler {
  let isBusy = false;
  return async (...args) => {
    if (isBusy) return;
    isBusy = true;
    const work = handler(...args).finally(() => {
      isBusy = false;
    });
    await timeout(work, { ms: timeoutMs });
  };
}
