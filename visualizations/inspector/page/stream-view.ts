// The deltas of each model call as they came, beside the replies that were made of them.
import type { Entry } from "../protocol.ts";
import { toneOfStatus } from "./describe.ts";
import { byId, emptyState, h, keepAtEnd, setChildren } from "./dom.ts";
import { count, joined } from "./format.ts";
import type { Story } from "./story.ts";

interface Call {
  readonly title: string;
  readonly deltas: (Entry & { type: "deltas" })[];
  readonly replies: (Entry & { type: "reply" })[];
  outcome?: string;
}

export function streamView() {
  const view = byId("stream");
  let drawn: { steps?: readonly Entry[]; cursor?: number } | undefined;

  return (story: Story | undefined): void => {
    const { steps, cursor } = story ?? {};
    if (drawn && drawn.steps === steps && drawn.cursor === cursor) return;
    drawn = { steps, cursor };
    const cards = callsOf(story?.currentRun() ?? []).map(drawCall);
    const empty = emptyState(
      "No text in this run",
      "The model's deltas appear here, beside the replies that they become.",
    );
    keepAtEnd(view, () => setChildren(view, cards.length > 0 ? cards : [empty]));
  };
}

/** A reply is stored before it is told of, so it can follow the start of the next call. It goes with the last text. */
function callsOf(steps: readonly Entry[]): Call[] {
  const calls: Call[] = [{ title: "Earlier", deltas: [], replies: [] }];
  for (const step of steps) {
    const call = calls.at(-1) as Call;
    if (step.type === "call_start") calls.push({ title: joined(step.model, step.profileId), deltas: [], replies: [] });
    if (step.type === "call_end") call.outcome = step.outcome;
    if (step.type === "deltas") call.deltas.push(step);
    if (step.type === "reply") (calls.findLast(({ deltas }) => deltas.length > 0) ?? call).replies.push(step);
  }
  return calls.filter(({ deltas, replies }) => deltas.length + replies.length > 0);
}

function drawCall({ title, deltas, replies, outcome }: Call): HTMLElement {
  const raw = h("div.deltas");
  for (const [index, { kind, pieces }] of deltas.entries()) {
    if (kind !== deltas[index - 1]?.kind) raw.append(h(kind === "text" ? "p" : "p.thinking"));
    for (const piece of pieces) raw.lastElementChild?.append(h("span", piece));
  }
  const bubbles = replies.map(({ text, extras }) => h("div.bubble", text, ...extras.map((extra) => h("small", extra))));
  return h(
    "article.card",
    h("header", h(`span.pill.${outcome ? toneOfStatus(outcome) : "busy"}`, outcome ?? "streaming"), h("h3", title)),
    h(
      "div.sides",
      h("section", h("h4", count(raw.querySelectorAll("span").length, "raw delta")), raw),
      h(
        "section",
        h("h4", count(replies.length, "reply", "replies")),
        ...(bubbles.length > 0 ? bubbles : [h("p.note", "None of it has become a reply.")]),
      ),
    ),
  );
}
