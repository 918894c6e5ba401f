// Runs that are over before the host gets hold of them.
import type { Run } from "../../api.ts";
import type { RunRequest, RunResult } from "../../stores/run.ts";
import type { SessionAddress } from "../../stores/stores.ts";
import { originOf } from "../run/request.ts";
import { failureOf, resultOf } from "../run/result.ts";
import type { EventBus } from "./event-bus.ts";
import { RunFeed } from "./run-feed.ts";

export function endedRun(result: RunResult, bus: EventBus): Run {
  const feed = new RunFeed(result, bus, () => {});
  feed.quiet = true;
  feed.accepted.resolve();
  for (const reply of result.payloads) feed.replies.add(reply);
  feed.end(result);
  return feed.run;
}

/** Nothing of it was stored: `accepted` rejects, and the result says why. */
export function refusedRun(request: RunRequest, { agentId, key }: SessionAddress, bus: EventBus, error: unknown): Run {
  const feed = new RunFeed(originOf(agentId, key, request), bus, () => {});
  feed.accepted.reject(error);
  feed.end(resultOf(feed.origin, { ending: failureOf(error), startedAt: request.receivedAt }));
  return feed.run;
}
