import type { Entry } from "../protocol.ts";
import { toneOfStatus, usageOf } from "./describe.ts";
import { byId, emptyState, h, onPick, setChildren, withData } from "./dom.ts";
import { clock, count, duration, joined } from "./format.ts";
import type { Story } from "./story.ts";
import { type RunSpans, runsOf, type Span } from "./waterfall.ts";

const MAX_RUNS = 20;

/** A waterfall for each run, the newest first. What lies past the cursor is dimmed. */
export function runsView(seek: (index: number) => void) {
  const view = byId("runs");
  let folded: { steps?: readonly Entry[]; runs: RunSpans[] } = { runs: [] };
  let revealed: string | undefined;
  onPick(view, "step", (step) => seek(Number(step)));

  return (story: Story | undefined, now: number, canSave: boolean): void => {
    const { steps, cursor = -1, isTruncated } = story ?? {};
    if (folded.steps !== steps) folded = { steps, runs: runsOf(steps ?? []) };
    const { runs } = folded;
    const currentId = story?.currentRun()[0]?.runId;
    const current = runs.findIndex(({ id }) => id === currentId);
    const first = Math.max(0, Math.min(story?.isFollowing ? runs.length : current, runs.length - MAX_RUNS));
    const shown = runs.slice(first, first + MAX_RUNS).reverse();
    const later = runs.length - first - shown.length;
    const cards = shown.map((run) => drawRun(run, cursor, now, canSave));
    if (runs.length === 0 && !isTruncated)
      cards.push(emptyState("No runs yet", "Each message becomes a run, and its time is laid out here."));
    const notes = [
      later > 0 && `Step forward in the timeline for ${count(later, "later run")}.`,
      first > 0 && `Step back in the timeline for ${count(first, "earlier run")}.`,
      isTruncated && "The oldest events were dropped to save memory, so earlier runs are missing or in part.",
    ].filter(Boolean);
    setChildren(view, [h("p.note", notes.join(" ")), ...cards]);
    const paused = story?.isFollowing ? undefined : runs[current];
    if (paused && paused.id !== revealed)
      view.children[shown.indexOf(paused) + 1]?.scrollIntoView({ block: "nearest" });
    revealed = paused?.id;
  };
}

export const saveButton = (runId: string) => withData(h("button.small", "Save as test"), { save: runId });

function drawRun(run: RunSpans, cursor: number, now: number, canSave: boolean): HTMLElement {
  const { id, start, spans, usage, trigger, ending } = run;
  const end = spans.reduce((latest, span) => Math.max(latest, span.end ?? now), ending?.at ?? now);
  const share = (ms: number) => `${(100 * ms) / Math.max(1, end - start)}%`;
  const drawSpan = (span: Span) => {
    const length = (span.end ?? end) - span.start;
    const bar = h(span.isMoment ? "i.moment" : "i.bar");
    bar.style.setProperty("--start", share(span.start - start));
    bar.style.setProperty("--length", share(length));
    const row = h(
      `button.span.${span.tone}${span.index > cursor ? ".ahead" : ""}`,
      h("span.title", span.title),
      h("span.detail", h("span.what", span.detail), span.outcome ? h("span.outcome", span.outcome) : undefined),
      h("span.track", bar),
      h("span.length", span.isMoment ? "" : duration(length)),
    );
    return withData(row, { step: span.target });
  };
  return h(
    "article.card",
    h(
      "header",
      h(`span.pill.${ending ? toneOfStatus(ending.status) : "busy"}`, ending?.status ?? "under way"),
      h("h3", joined(clock(start), trigger)),
      h("code.note", id.slice(0, 8)),
      h("span.total", joined(usageOf(usage), duration((ending?.at ?? now) - start))),
      canSave && ending && saveButton(id),
    ),
    ending?.error ? h("p.problem", ending.error) : undefined,
    h("div.spans", ...spans.map(drawSpan)),
  );
}
