import { ABORTED, type Ending } from "../../machines/ending.ts";
import type { RunRequest } from "../stores/run.ts";
import type { Inbox } from "../stores/stores.ts";
import type { Bindings } from "./driver.ts";
import { resultOf } from "./result.ts";
import type { RunFeed } from "./run-feed.ts";

interface Parked {
  readonly request: RunRequest;
  readonly feed: RunFeed;
  /** The agent is looked up afresh, as its options may change during the wait. */
  readonly bindings: Omit<Bindings, "agent">;
  /** It waits for no approval, only for the backlog to be loaded. */
  readonly awaitsResume?: boolean;
}

/** What this process keeps of a session's runs that have no actor: only the `Run` that their host may hold. */
export class ParkedRuns extends Map<string, Parked> {
  readonly #inbox: Inbox;

  constructor(inbox: Inbox) {
    super();
    this.#inbox = inbox;
  }

  get awaitApproval(): boolean {
    return this.values().some(({ awaitsResume }) => !awaitsResume);
  }

  /** Ends those that another process has run to their end, or erased. */
  async endThoseGone(): Promise<void> {
    for (const [id, { feed }] of [...this]) {
      const stored = await this.#inbox.get(id);
      if ((stored && !stored.result) || !this.has(id)) continue;
      feed.quiet = true;
      for (const reply of stored?.replies.slice(feed.replies.values.length) ?? []) feed.replies.add(reply);
      this.#end(id, ABORTED, stored?.result);
    }
  }

  endAll(ending: Ending): void {
    for (const id of [...this.keys()]) this.#end(id, ending);
  }

  #end(id: string, ending: Ending, result?: Parameters<RunFeed["end"]>[0]): void {
    const { feed, request } = this.get(id) as Parked;
    this.delete(id);
    feed.end(result ?? resultOf(feed.origin, { ending, startedAt: request.receivedAt, replies: feed.replies.values }));
  }
}
