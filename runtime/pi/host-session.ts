import type { AgentSessionEvent } from "@earendil-works/pi-coding-agent";
import type { AgentEvent } from "../../streams/agent-event.ts";
import { toAgentEvent, watchForUnstreamedText } from "./events.ts";

/** As much of a pi `AgentSession` as is needed to follow it. */
export interface PiSessionLike {
  subscribe(listener: (event: never) => void): () => void;
  readonly agent?: { subscribe(listener: (event: never) => Promise<void> | void): () => void };
}

/**
 * Follows a session that the host made. pi waits for its agent's listeners but not for the session's, so all but
 * compaction is taken from the agent: that is what lets replies be flushed before a tool runs.
 */
export function followPiSession(
  session: PiSessionLike,
  on: { prompt(): void; event(event: AgentEvent): Promise<void> | undefined },
): () => void {
  const unstreamedText = watchForUnstreamedText();
  const listen = (event: AgentSessionEvent) => {
    const text = unstreamedText(event);
    if (text) void on.event(text);
    if (event.type === "message_start" && event.message.role === "user") on.prompt();
    const translated = toAgentEvent(event);
    // Nothing carries on past the output limit in such a session, so the message is as whole as it will get.
    const cut = translated?.type === "message_end" && translated.ending === "length";
    return translated && on.event(cut ? { type: "message_end", ending: "stop" } : translated);
  };
  const stopAgent = session.agent?.subscribe(listen);
  const stopSession = session.subscribe((event: AgentSessionEvent) => {
    // The host's pi may be an older one, which says `auto_compaction_start` and `auto_compaction_end`.
    const type = event.type.replace(/^auto_compaction_/, "compaction_");
    if (type.startsWith("compaction_")) void listen({ ...event, type } as AgentSessionEvent);
    else if (!stopAgent) void listen(event);
  });
  return () => {
    stopAgent?.();
    // pi skips a listener if another is removed while it is calling them.
    queueMicrotask(stopSession);
  };
}
