import type { Entry } from "../protocol.ts";
import { toneOfStatus, usageOf } from "./describe.ts";
import { byId, emptyState, h, setChildren } from "./dom.ts";
import { clock, count, duration, joined } from "./format.ts";
import type { Story } from "./story.ts";
import { type RunSpans, runsOf, type Span } from "./waterfall.ts";

const MAX_RUNS = 20;

/** A waterfall for each run, the newest first. What lies past the cursor is dimmed. */
export function runsView(seek: (index: number) => void) {
  const view = byId("runs");
  let folded: { steps?: readonly Entry[]; runs: RunSpans[] } = { runs: [] };
  let revealed: string | undefined;
  view.addEventListener("click", ({ target }) => {
    const step = (target as Element).closest<HTMLElement>("[data-step]")?.dataset.step;
    if (step) seek(Number(step));
  });

  return (story: Story | undefined, now: number): void => {
    const { steps, cursor = -1 } = story ?? {};
    if (folded.steps !== steps) folded = { steps, runs: runsOf(steps ?? []) };
    const { runs } = folded;
    const current = runs.findIndex(({ id }) => id === steps?.[cursor]?.runId);
    const first = Math.max(0, Math.min(current, runs.length - MAX_RUNS));
    const shown = runs.slice(first, first + MAX_RUNS).reverse();
    const cards = shown.map((run) => drawRun(run, cursor, now));
    if (runs.length === 0)
      cards.push(emptyState("No runs yet", "Each message becomes a run, and its time is laid out here."));
    if (first > 0) cards.push(h("p.note", `Step back in the timeline for ${count(first, "earlier run")}.`));

    const focused = view.querySelector<HTMLElement>(":focus")?.dataset.step;
    setChildren(view, cards);
    if (focused) view.querySelector<HTMLElement>(`[data-step="${focused}"]`)?.focus({ preventScroll: true });
    const paused = story?.isFollowing ? undefined : runs[current];
    if (paused && paused.id !== revealed) view.children[shown.indexOf(paused)]?.scrollIntoView({ block: "nearest" });
    revealed = paused?.id;
  };
}

function drawRun({ id, start, spans, usage, trigger, ending }: RunSpans, cursor: number, now: number): HTMLElement {
  const end = ending?.at ?? now;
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
    row.dataset.step = String(span.index);
    return row;
  };
  return h(
    "article.card",
    h(
      "header",
      h(`span.pill.${ending ? toneOfStatus(ending.status) : "busy"}`, ending?.status ?? "under way"),
      h("h3", joined(clock(start), trigger)),
      h("code.note", id.slice(0, 8)),
      h("span.total", joined(usageOf(usage), duration(end - start))),
    ),
    ending?.error ? h("p.problem", ending.error) : undefined,
    h("div.spans", ...spans.map(drawSpan)),
  );
}
