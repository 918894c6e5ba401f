// The latest requests to models, each compared with the one before it in its session.
import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import { changeOf, describeChange, partsOf, tokensOf } from "../request-parts.ts";
import type { SessionHistory } from "./history.ts";
import type { InspectedRequest } from "./inspected-runtime.ts";
import type { Fact, RequestChange, ShownRequest } from "./protocol.ts";

const MAX_CHARS = 64_000_000;

interface Kept extends Pick<ShownRequest, "url" | "headers" | "body"> {
  readonly session: SessionHistory;
  readonly change?: RequestChange;
}

export class SentRequests {
  readonly #byId = new LRUCache<string, Kept>({ maxSize: MAX_CHARS, sizeCalculation: ({ body }) => body.length });
  /** The id of each session's last request for an answer. One for a summary has nothing in common with any other. */
  readonly #last = new WeakMap<SessionHistory, string>();

  add(session: SessionHistory, { url, headers, body, purpose }: InspectedRequest): Fact {
    const id = randomUUID();
    const earlier = purpose === "answer" ? this.#byId.peek(this.#last.get(session) ?? "") : undefined;
    const parts = partsOf(body);
    const change = earlier && changeOf(partsOf(earlier.body), parts);
    this.#byId.set(id, { session, url, headers, body, change });
    if (purpose === "answer") this.#last.set(session, id);
    return { type: "request", id, tokens: tokensOf(parts), brokenAt: change?.broken?.part };
  }

  show(session: SessionHistory | undefined, id: string): ShownRequest {
    const kept = this.#byId.get(id);
    if (!kept || kept.session !== session) throw new Error("This request is no longer kept.");
    const { url, headers, body, change } = kept;
    const parts = partsOf(body);
    return { url, headers, body, parts, change, news: change && describeChange(change, parts) };
  }
}
