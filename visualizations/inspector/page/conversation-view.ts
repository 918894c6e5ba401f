// The chat as it stands, with the model calls and tools behind each answer. A call opens its request.
import type { Conversation, Entry } from "../protocol.ts";
import { ask } from "./commands.ts";
import { describe, toneOfStatus, usageOf } from "./describe.ts";
import { byId, emptyState, h, keepAtEnd, setChildren, withData } from "./dom.ts";
import { clock, joined } from "./format.ts";
import { saveButton } from "./runs-view.ts";
import type { Step, Story } from "./story.ts";
import { type Turn, turnsOf } from "./turns.ts";

const MAX_TURNS = 100;

/** `canAsk` is false for a recording, and for an inspector that records no requests. */
export function conversationView(changed: () => void) {
  const view = byId("turns");
  let stored: { story?: Story; seq?: number; conversation?: Conversation; problem?: string } = {};
  let drawn: unknown[] = [];
  let isAsking = false;

  async function refresh(story: Story, seq: number | undefined): Promise<void> {
    isAsking = true;
    const answer = await ask({ type: "conversation", session: story.session }).then(
      (conversation) => ({ conversation }),
      (error) => ({ conversation: stored.story === story ? stored.conversation : undefined, problem: error.message }),
    );
    stored = { story, seq, ...answer };
    isAsking = false;
    changed();
  }

  return (story: Story | undefined, canAsk: boolean): void => {
    const seq = story?.steps.findLast(({ type }) => type !== "deltas")?.seq;
    if (story && canAsk && !isAsking && (story !== stored.story || seq !== stored.seq)) void refresh(story, seq);
    const inputs = [story, seq, stored, canAsk];
    if (inputs.every((input, index) => input === drawn[index])) return;
    if (story !== drawn[0]) view.replaceChildren();
    drawn = inputs;

    const { conversation, problem } = stored.story === story ? stored : {};
    const turns = turnsOf(conversation, story?.steps ?? []);
    const notes = [
      problem,
      !canAsk && "Users' messages and the requests show only live, and with startInspector's option requests: true.",
      (conversation?.isCut || turns.length > MAX_TURNS) && "Earlier messages are not shown.",
    ].flatMap((note) => (note ? h("p.note", note) : []));
    const empty = emptyState("Nothing has been said", "Messages appear here, with what the model was sent for each.");
    const cards = turns.slice(-MAX_TURNS).map((turn) => drawTurn(turn, canAsk));
    keepAtEnd(view, () => setChildren(view, cards.length > 0 ? [...notes, ...cards] : [empty]));
  };
}

/** Recorded events say more than stored answers, so they take their place if they cover the whole run. */
function drawTurn({ at, runId, messages, steps, error }: Turn, canAsk: boolean): HTMLElement {
  const isWhole = steps.some(({ type }) => type === "queued");
  const bubbles = messages.flatMap(({ role, text }) =>
    role === "user" || !isWhole ? h(`div.bubble.${role}`, text) : [],
  );
  const rows = steps.flatMap((step, index) =>
    step.type === "reply" && !isWhole ? [] : drawStep(step, steps, index, canAsk),
  );
  const ending = steps.findLast((step) => step.type === "ended");
  const why = ending?.error ?? error;
  return h(
    "article.turn",
    h("header", h("time.note", clock(at)), canAsk && isWhole && ending && runId ? saveButton(runId) : undefined),
    ...bubbles,
    ...rows,
    why ? h("p.event.bad", h("strong", "Run failed"), h("span", why)) : undefined,
  );
}

function drawStep(step: Entry, steps: readonly Entry[], index: number, canAsk: boolean): HTMLElement[] {
  if (step.type === "reply") return [h("div.bubble", step.text, ...step.extras.map((extra) => h("small", extra)))];
  if (step.type === "call_start") return [drawCall(step, steps.slice(index + 1), canAsk)];
  const isTold = ["tool_start", "tool_end", "approval", "notice"].includes(step.type);
  const { title, detail, tone } = describe(step);
  return isTold || (tone === "bad" && step.type === "offered")
    ? [h(`p.event.${tone}`, h("strong", title), h("span", detail))]
    : [];
}

function drawCall(start: Step<"call_start">, later: readonly Entry[], canAsk: boolean): HTMLElement {
  const next = later.findIndex(({ type }) => type === "call_start");
  const own = next < 0 ? later : later.slice(0, next);
  const end = own.find((step) => step.type === "call_end");
  const request = canAsk ? own.findLast((step) => step.type === "request") : undefined;
  const hasFailed = end && end.outcome !== "ok";
  const row = h(
    `${request ? "button" : "p"}.event.call.${hasFailed ? toneOfStatus(end.outcome) : "busy"}`,
    h("strong", describe(start).title),
    h("span", joined(start.model, end && (hasFailed ? describe(end).detail : usageOf(end)))),
    request?.brokenAt && h("span.pill.warn", "cache broken"),
    request && h("span.link", "Request"),
  );
  return request ? withData(row, { request: request.id }) : row;
}
