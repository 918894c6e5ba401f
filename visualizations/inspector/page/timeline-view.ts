import type { Entry } from "../protocol.ts";
import { describe } from "./describe.ts";
import { byId, emptyState, h, keepAtEnd, setChildren, setText, withData } from "./dom.ts";
import { clock, number } from "./format.ts";
import type { Player } from "./player.ts";
import type { Story } from "./story.ts";
import { VirtualList } from "./virtual-list.ts";

const preciseClock = (at: number) => `${clock(at)}.${String(at % 1_000).padStart(3, "0")}`;

function draw(step: Entry): HTMLElement {
  const { title, detail, tone } = describe(step);
  return h(
    `div.step.${tone}.is-${step.type}`,
    h("time", clock(step.at)),
    h("i.dot"),
    h("span.title", title),
    h("span.detail", detail),
  );
}

/** A session's events in order, the controls that move through them, and the whole of the one at the cursor. */
export function timelineView(player: Player) {
  const box = byId("step-list");
  /** The steps that are listed, with their places in the story. */
  let rows: { step: Entry; index: number }[] = [];
  let revealed: { story?: Story; moves?: number } = {};
  const seek = (row: number) => player.move((story) => story.seek(rows[row]?.index ?? story.cursor));
  const list = new VirtualList<(typeof rows)[number]>(box, {
    rowHeight: 26,
    draw: ({ step }) => draw(step),
    pick: seek,
  });
  const scrubber = byId<HTMLInputElement>("scrubber");
  scrubber.addEventListener("input", () => seek(scrubber.valueAsNumber));
  new ResizeObserver(() => list.reveal(scrubber.valueAsNumber)).observe(box);
  const everyTransition = byId<HTMLInputElement>("every-transition");
  everyTransition.addEventListener("change", () => {
    player.stopsAtTransitions = everyTransition.checked;
    revealed = {};
    player.stop();
  });

  return (story: Story | undefined, isRecording: boolean, canAsk: boolean): void => {
    const { steps = [], isFollowing = true } = story ?? {};
    rows = steps.flatMap((step, index) => (player.stopsAt(step) ? { step, index } : []));
    const cursor = rows.findLastIndex(({ index }) => index <= (story?.cursor ?? -1));
    const step = rows[cursor]?.step;
    // While it follows, a reader who has scrolled up is left there.
    if (isFollowing) keepAtEnd(box, () => list.show(rows, cursor));
    else list.show(rows, cursor);
    if (story !== revealed.story || player.moves !== revealed.moves) list.reveal(cursor);
    revealed = { story, moves: player.moves };

    Object.assign(scrubber, { max: Math.max(0, rows.length - 1), value: cursor, disabled: !step });
    const disable = (id: string, disabled: boolean) => byId(id).setAttribute("aria-disabled", String(disabled));
    disable("back", cursor <= 0);
    disable("forward", cursor >= rows.length - 1);
    for (const id of ["play", "follow", "save"]) disable(id, !step);
    byId("play").ariaPressed = String(player.isPlaying);
    byId("follow").ariaPressed = String(isFollowing && !isRecording && story !== undefined);
    setText(byId("follow"), isRecording ? "End" : "Live");
    const position = step && `${number(cursor + 1)} of ${number(rows.length)}`;
    setText(byId("position"), position ?? "");
    byId("dropped").hidden = !step || !story?.isTruncated;

    const empty = story?.isTruncated
      ? emptyState("No events are left", "They were dropped to make room for those of other sessions.")
      : emptyState("No events yet", "Events are kept from the moment that the inspector starts.");
    setChildren(byId("no-steps"), step ? [] : [empty]);
    byId("step").hidden = !step;
    if (!step) return;
    const { title, detail, body } = describe(step);
    const request = canAsk && step.type === "request" ? step.id : "";
    withData(byId("step-request"), { request }).hidden = !request;
    setText(byId("step-title"), title);
    setText(byId("step-time"), preciseClock(step.at));
    // A state is explained by the transition that led to it.
    const cause =
      step.type === "state" &&
      steps.slice(0, rows[cursor]?.index).findLast(({ type, runId }) => type === "transition" && runId === step.runId);
    setText(byId("step-body"), (cause ? describe(cause).body : body) || detail);
  };
}
