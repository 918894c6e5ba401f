// Where a compaction divides the history into what is summarised and what is kept word for word.
import type { Entry } from "../stores/transcript.ts";
import type { CarryOver } from "./carry-over.ts";
import { isPrompt, type ModelMessage, textOf } from "./entry-message.ts";

export interface Item {
  readonly entry: Entry;
  readonly message: ModelMessage;
  /** The size of this message and all after it. */
  readonly tokensToEnd: number;
}

export interface KeepBudget {
  /** Whole turns are kept up to this many tokens. */
  readonly recent: number;
  /** This many finished turns are kept even beyond `recent`. */
  readonly turns: number;
  /** The limit on both. Only the message being answered and the latest tool round can pass it. */
  readonly most: number;
}

/** The place of the first item to keep. It is never between a call and its result. */
export function findCut(items: readonly Item[], budget: KeepBudget): number {
  const sizeFrom = (place: number) => items[place]?.tokensToEnd ?? 0;
  const turns = turnStarts(items);
  const preserved = budget.turns + (isOpen(items) ? 1 : 0);
  const whole = turns.find((place, turn) => {
    const isRecent = turns.length - turn <= Math.max(1, preserved);
    return sizeFrom(place) <= (isRecent ? budget.most : Math.min(budget.recent, budget.most));
  });
  if (whole !== undefined) return whole;

  // The last turn alone is too long. Its request moves into the summary, where it still takes room.
  const lastTurn = turns.at(-1) ?? -1;
  const request = isOpen(items) && lastTurn >= 0 ? sizeFrom(lastTurn) - sizeFrom(lastTurn + 1) : 0;
  const room = Math.min(budget.recent, budget.most - request);
  const rounds = [...items.keys()].filter((place) => place > lastTurn && items[place]?.message.role === "assistant");
  // Cutting before the first round of an open turn would only move the request.
  if (request > 0 && rounds.length < 2) return lastTurn;
  return rounds.find((place) => sizeFrom(place) <= room) ?? rounds.at(-1) ?? Math.max(0, lastTurn);
}

/** The places of the prompts, but for one that a result of an earlier call still follows. */
export function turnStarts(items: readonly Item[]): number[] {
  const starts: number[] = [];
  let lastAssistant = -1;
  items.forEach(({ entry, message }, place) => {
    if (isPrompt(entry)) starts.push(place);
    if (message.role === "assistant") lastAssistant = place;
    if (message.role !== "toolResult" || lastAssistant < 0 || !callsTools(items[lastAssistant])) return;
    while ((starts.at(-1) ?? -1) > lastAssistant) starts.pop();
  });
  return starts;
}

/** What a history limit leaves: the last turn and `limit` before it. Prompts in a row are one turn, as in a request. */
export function lastTurns(items: readonly Item[], limit = 0): readonly Item[] {
  if (limit === 0) return items;
  const starts = turnStarts(items).filter((place) => items[place - 1]?.message.role !== "user");
  return items.slice(starts.at(-limit - 1) ?? 0);
}

/**
 * The messages being answered that fall before the cut: the last prompt, and the prompt of the run under way
 * if the last one only steered it.
 */
export function requestBefore(
  items: readonly Item[],
  cut: number,
  earlier: CarryOver["request"],
): CarryOver["request"] {
  if (!isOpen(items)) return undefined;
  const opened = items.findLastIndex(isAnswer) + 1;
  const open = items.slice(opened);
  const last = open.findLast(({ entry }) => isPrompt(entry));
  const working = runIdOf(open.findLast(({ message }) => message.role === "assistant"));
  const prompts = items
    .slice(opened, cut)
    .filter((item) => isPrompt(item.entry) && (item === last || (working !== undefined && runIdOf(item) === working)));
  const stillOpen = earlier && opened === 0 && (!last || (working !== undefined && earlier.runIds.includes(working)));
  const requests = prompts.map((item) => ({
    runIds: [runIdOf(item) ?? []].flat(),
    text: textOf(item.message.content),
  }));
  const all = stillOpen ? [earlier, ...requests] : requests;
  if (all.length === 0) return undefined;
  return { runIds: all.flatMap(({ runIds }) => runIds), text: all.map(({ text }) => text).join("\n\n") };
}

/** Whether the last turn still waits for its answer. */
function isOpen(items: readonly Item[]): boolean {
  return !isAnswer(items.findLast(({ entry, message }) => message.role === "assistant" || isPrompt(entry)));
}

function isAnswer(item: Item | undefined): boolean {
  return item?.message.role === "assistant" && !callsTools(item);
}

function callsTools(item: Item | undefined): boolean {
  return item?.message.content.some((part) => part.type === "toolCall") ?? false;
}

function runIdOf(item: Item | undefined): string | undefined {
  return item?.entry.type === "message" ? item.entry.run?.id : undefined;
}
