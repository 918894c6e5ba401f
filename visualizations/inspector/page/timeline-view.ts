import type { Entry } from "../protocol.ts";
import { describe } from "./describe.ts";
import { byId, emptyState, h, setChildren, setText } from "./dom.ts";
import { clock, joined, number } from "./format.ts";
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
  const seek = (index: number) => player.move((story) => story.seek(index));
  const list = new VirtualList(byId("step-list"), { rowHeight: 26, draw, pick: seek });
  const scrubber = byId<HTMLInputElement>("scrubber");
  scrubber.addEventListener("input", () => seek(scrubber.valueAsNumber));
  let revealed: Entry | undefined;
  new ResizeObserver(() => list.reveal(scrubber.valueAsNumber)).observe(byId("step-list"));

  return (story: Story | undefined, isRecording: boolean): void => {
    const { steps = [], cursor = -1, isFollowing = true } = story ?? {};
    const step = steps[cursor];
    list.show(steps, cursor);
    if (step !== revealed) list.reveal(cursor);
    revealed = step;

    Object.assign(scrubber, { max: Math.max(0, steps.length - 1), value: cursor, disabled: !step });
    const disable = (id: string, disabled: boolean) => byId(id).setAttribute("aria-disabled", String(disabled));
    disable("back", cursor <= 0);
    disable("forward", cursor >= steps.length - 1);
    for (const id of ["play", "follow", "save"]) disable(id, !step);
    byId("play").ariaPressed = String(player.isPlaying);
    byId("follow").ariaPressed = String(isFollowing && !isRecording && story !== undefined);
    setText(byId("follow"), isRecording ? "End" : "Live");
    const position = step && `${number(cursor + 1)} of ${number(steps.length)}`;
    setText(byId("position"), joined(position, story?.isTruncated && "older ones dropped"));

    const hint = "Events are kept from the moment that the inspector starts.";
    setChildren(byId("no-steps"), step ? [] : [emptyState("No events yet", hint)]);
    byId("step").hidden = !step;
    if (!step) return;
    const { title, detail, body } = describe(step);
    setText(byId("step-title"), title);
    setText(byId("step-time"), preciseClock(step.at));
    setText(byId("step-body"), body || detail);
  };
}
