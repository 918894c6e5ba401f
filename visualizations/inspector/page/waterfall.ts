// Folds a session's events into runs, and each run into spans of time.
import type { Entry } from "../protocol.ts";
import { describe, type Tone, toneOfStatus, type Usage, usageOf } from "./describe.ts";
import { joined } from "./format.ts";
import type { Step } from "./story.ts";

export interface Span {
  /** The step that began it, and the one that a click goes to: its end, where that tells what went wrong. */
  readonly index: number;
  target: number;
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
  usage: Usage;
  trigger?: string;
  ending?: Pick<Step<"ended">, "at" | "status" | "error">;
}

/** States whose time no other event accounts for. */
const WAITS: Readonly<Record<string, { title: string; tone: Tone }>> = {
  preparing: { title: "Preparing", tone: "quiet" },
  backingOff: { title: "Backing off", tone: "warn" },
};

const CALLS: Readonly<Record<string, string>> = { answer: "Attempt", summary: "Summary", image: "Image" };
const DELIVERY = "Delivery";

export function runsOf(steps: readonly Entry[]): RunSpans[] {
  const folds = new Map<string, Fold>();
  for (const [index, step] of steps.entries()) {
    if (step.type === "restarted") for (const fold of folds.values()) fold.cutOff(step.at);
    else if (step.runId) {
      const fold = folds.get(step.runId) ?? new Fold(step);
      folds.set(step.runId, fold);
      fold.add(step, index);
    }
  }
  return [...folds.values()].map((fold) => fold.finish());
}

class Fold {
  readonly #run: RunSpans;
  readonly #open = new Map<string, Span>();
  /** By place, what stands for a reply that was never offered to a callback of the host's in this process. */
  readonly #replies = new Map<number, Span>();
  readonly #offered = new Set<number>();

  constructor({ runId, at }: Entry) {
    this.#run = { id: runId, start: at, spans: [], usage: { input: 0, output: 0, cached: 0, cost: 0 } };
  }

  add(step: Entry, index: number): void {
    const run = this.#run;
    const moment = { index, target: index, start: step.at };
    const open = (slot: string, title: string, tone: Tone, detail = "") => {
      const span = { ...moment, title, tone, detail };
      run.spans.push(span);
      this.#open.set(slot, span);
    };
    const close = (slot: string, change: Partial<Span> = {}) => {
      Object.assign(this.#open.get(slot) ?? {}, { end: step.at }, change, change.tone === "bad" && { target: index });
      this.#open.delete(slot);
    };

    switch (step.type) {
      case "queued":
        run.trigger = step.trigger;
        run.ending = undefined;
        close("approval");
        open("queue", "Queue", "quiet");
        break;
      case "started":
        run.ending = undefined;
        for (const slot of ["queue", "approval"]) close(slot);
        break;
      case "state": {
        close("wait");
        const wait = WAITS[step.state];
        if (wait) open("wait", wait.title, wait.tone);
        break;
      }
      case "call_start": {
        const detail = joined(step.model, step.profileId, step.thinkLevel !== "off" && step.thinkLevel);
        open("call", CALLS[step.purpose] ?? step.purpose, "busy", detail);
        break;
      }
      case "call_end": {
        run.usage = sum(run.usage, step);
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
      case "approval":
        close(`tool ${step.callId}`, { outcome: "needs approval" });
        if (!this.#open.has("approval")) open("approval", "Approval", "warn", step.name);
        break;
      case "compaction_start":
        open("compaction", "Compaction", "warn", step.reason);
        break;
      case "compaction_end":
        close("compaction", { outcome: describe(step).detail });
        break;
      case "notice":
        run.spans.push({ ...describe(step), ...moment, end: step.at, isMoment: true });
        break;
      case "reply": {
        const place = step.place ?? this.#replies.size;
        const span = { ...moment, title: DELIVERY, detail: `reply ${place + 1}`, end: step.at, isMoment: true };
        this.#replies.set(place, { ...span, tone: "good" });
        break;
      }
      case "transition":
        if (step.state === "delivery.offering") open("delivery", DELIVERY, "busy", "with the host");
        break;
      case "offered":
        this.#offered.add(step.place);
        close("delivery", { tone: describe(step).tone, detail: `reply ${step.place + 1}`, outcome: step.error });
        break;
      case "ended":
        // A reply may be offered again after its run has ended.
        for (const slot of [...this.#open.keys()]) if (slot !== "delivery") close(slot);
        for (const span of step.undelivered ? [...this.#replies.values()].slice(-step.undelivered) : []) {
          Object.assign(span, { tone: "bad", outcome: "not delivered", target: index });
        }
        run.ending = step;
        break;
    }
  }

  /** Its process is gone. A run that waits for approval needs none. */
  cutOff(at: number): void {
    if (this.#open.has("approval")) return;
    for (const span of this.#open.values()) Object.assign(span, { end: at, tone: "bad", outcome: "cut off" });
    this.#open.clear();
    this.#run.ending ??= { at, status: "cut off" };
  }

  /** Delivery goes on beside everything else, and reads best at the end. */
  finish(): RunSpans {
    // While one is with the host, it and those behind it are not yet delivered.
    const unoffered = [...this.#replies].filter(([place]) => !this.#offered.has(place)).map(([, span]) => span);
    const spans = [...this.#run.spans, ...(this.#open.has("delivery") ? [] : unoffered)];
    return { ...this.#run, spans: spans.sort((a, b) => Number(a.title === DELIVERY) - Number(b.title === DELIVERY)) };
  }
}

function sum(a: Usage, b: Usage): Usage {
  return {
    input: a.input + b.input,
    output: a.output + b.output,
    cached: a.cached + b.cached,
    cacheWritten: (a.cacheWritten ?? 0) + (b.cacheWritten ?? 0),
    cost: a.cost === undefined || b.cost === undefined ? undefined : a.cost + b.cost,
  };
}
