// Folds a session's events into runs, and each run into spans of time.
import type { Entry } from "../protocol.ts";
import { describe, type Tone, toneOfStatus, usageOf } from "./describe.ts";
import { count, joined } from "./format.ts";

export interface Span {
  /** The step that began it. */
  readonly index: number;
  readonly title: string;
  readonly start: number;
  /** Left out while it lasts. */
  end?: number;
  tone: Tone;
  detail: string;
  /** What came of it: tokens and cost, or a reason. */
  outcome?: string;
  readonly isMoment?: boolean;
}

export interface RunSpans {
  readonly id: string;
  readonly start: number;
  readonly spans: Span[];
  readonly usage: Record<"input" | "output" | "cached", number> & { cost?: number };
  trigger?: string;
  ending?: Entry & { type: "ended" };
}

/** States whose time no other event accounts for. */
const WAITS: Readonly<Record<string, { title: string; tone: Tone }>> = {
  preparing: { title: "Preparing", tone: "quiet" },
  backingOff: { title: "Backing off", tone: "warn" },
};

const DELIVERY = "Delivery";

export function runsOf(steps: readonly Entry[]): RunSpans[] {
  const folds = new Map<string, Fold>();
  for (const [index, step] of steps.entries()) {
    if (!step.runId) continue;
    const fold = folds.get(step.runId) ?? new Fold(step);
    folds.set(step.runId, fold);
    fold.add(step, index);
  }
  // Delivery goes on beside everything else, and reads best at the end.
  const isDelivery = (span: Span) => Number(span.title === DELIVERY);
  return [...folds.values()].map(({ run }) => ({
    ...run,
    spans: run.spans.sort((a, b) => isDelivery(a) - isDelivery(b)),
  }));
}

class Fold {
  readonly run: RunSpans;
  readonly #open = new Map<string, Span>();
  #replies = 0;

  constructor({ runId, at }: Entry) {
    this.run = { id: runId, start: at, spans: [], usage: { input: 0, output: 0, cached: 0, cost: 0 } };
  }

  add(step: Entry, index: number): void {
    const { run } = this;
    const open = (slot: string, title: string, tone: Tone, detail = "") => {
      const span = { index, title, tone, detail, start: step.at };
      run.spans.push(span);
      this.#open.set(slot, span);
      return span;
    };
    const close = (slot: string, change: Partial<Span> = {}) => {
      Object.assign(this.#open.get(slot) ?? {}, { end: step.at }, change);
      this.#open.delete(slot);
    };
    const delivery = () => this.#open.get("delivery") ?? open("delivery", DELIVERY, "quiet", "nothing to send");

    switch (step.type) {
      case "queued":
        run.trigger = step.trigger;
        run.ending = undefined;
        open("queue", "Queue", "quiet");
        break;
      case "started":
        close("queue");
        break;
      case "state": {
        close("wait");
        const wait = WAITS[step.state];
        if (wait) open("wait", wait.title, wait.tone);
        if (step.state === "delivering") delivery();
        if (step.state === "recording") close("delivery");
        break;
      }
      case "call_start": {
        const title = step.purpose === "answer" ? "Attempt" : step.purpose === "summary" ? "Summary" : "Image";
        open("call", title, "busy", joined(step.model, step.profileId, step.thinkLevel !== "off" && step.thinkLevel));
        break;
      }
      case "call_end": {
        for (const part of ["input", "output", "cached"] as const) run.usage[part] += step[part];
        const { cost } = run.usage;
        run.usage.cost = cost === undefined || step.cost === undefined ? undefined : cost + step.cost;
        const failed = step.outcome !== "ok";
        const outcome = joined(failed && step.outcome, step.status?.toString(), usageOf(step));
        close("call", { outcome, tone: failed ? toneOfStatus(step.outcome) : "busy" });
        break;
      }
      case "tool_start":
        open(`tool ${step.callId}`, step.name, "tool", describe(step).detail);
        break;
      case "tool_end":
        close(`tool ${step.callId}`, step.isError ? { tone: "bad", outcome: describe(step).detail } : {});
        break;
      case "compaction_start":
        open("compaction", "Compaction", "warn", step.reason);
        break;
      case "compaction_end":
        close("compaction", { outcome: describe(step).detail });
        break;
      case "notice":
        run.spans.push({ ...describe(step), index, start: step.at, end: step.at, isMoment: true });
        break;
      case "reply":
        Object.assign(delivery(), { tone: "good", detail: count(++this.#replies, "reply", "replies") });
        break;
      case "ended":
        for (const slot of [...this.#open.keys()]) close(slot);
        run.ending = step;
        break;
    }
  }
}
