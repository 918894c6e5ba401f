// The delivery chart with its actors, as one process and a cluster's caller both run it.
import { type DeliveryContext, type DeliveryEvent, deliveryMachine } from "../../../machines/delivery/chart.ts";
import { timeout } from "../../async/timeout.ts";
import { messageOf, ReactorError } from "../../config/error.ts";
import { boundTo, type Step, task } from "../task.ts";

/** The two ends of one run's delivery: the host's callbacks, and the store. */
export interface DeliveryEnds {
  /** Rejects if another process may have offered that reply. Gives nothing where there is no cause to doubt. */
  checkLease?(seq: number): Promise<void> | undefined;
  onBlockReply(seq: number): unknown;
  onResult(): unknown;
  /** `sync` is set when no later write is sure to sync this one. */
  confirm(count: number, options: { sync: boolean }): Promise<void>;
  settle(): Promise<void>;
  warn(text: string): void;
}

/** A store that is only slow must not keep a reply back for ever. */
const MAX_CHECKS = 3;

type DeliveryStep = Step<DeliveryContext, DeliveryEvent>;

async function offer(ends: DeliveryEnds, { context, signal }: DeliveryStep): Promise<DeliveryEvent> {
  // The process may stand still during the check too.
  for (let checks = 0; checks < MAX_CHECKS; checks++) {
    const checking = ends.checkLease?.(context.taken);
    if (!checking) break;
    await checking;
    signal.throwIfAborted();
  }
  await callHost("onBlockReply", () => ends.onBlockReply(context.taken), signal);
  return { type: "reply.taken" };
}

async function confirm(ends: DeliveryEnds, { context: { taken, stored } }: DeliveryStep): Promise<DeliveryEvent> {
  await ends.confirm(taken, { sync: taken < stored });
  return { type: "replies.confirmed", count: taken };
}

async function report(ends: DeliveryEnds, { signal }: DeliveryStep): Promise<DeliveryEvent> {
  await callHost("onResult", () => ends.onResult(), signal);
  return { type: "result.taken" };
}

async function settle(ends: DeliveryEnds, _step: DeliveryStep): Promise<DeliveryEvent> {
  await ends.settle();
  return { type: "run.settled" };
}

async function callHost(name: string, callback: () => unknown, signal: AbortSignal): Promise<void> {
  try {
    await timeout(Promise.try(callback), { signal });
  } catch (error) {
    throw new ReactorError("delivery", `${name} failed: ${messageOf(error).replace(/\.?$/, ".")}`);
  }
}

export function deliveryLogic(chart = deliveryMachine) {
  return chart.provide({
    actors: { offer: task(offer), confirm: task(confirm), report: task(report), settle: task(settle) },
    actions: { warn: (args, { message }) => boundTo<DeliveryEnds>(args).warn(message) },
  });
}
