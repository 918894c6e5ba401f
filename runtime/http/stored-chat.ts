// A chat's history as front ends show it: each user's message, and each run's answer as one message.
import type { HistoryItem } from "../context/history.ts";
import type { Approval } from "../stores/run.ts";
import type { AnswerEvent, AnswerPart } from "./answer-event.ts";
import { AnswerView, NOTHING } from "./answer-view.ts";
import type { Chat } from "./chat.ts";
import { mediaSender } from "./files.ts";
import { clientIdOf } from "./message-ids.ts";

export type StoredMessage =
  | { readonly role: "user"; readonly id: string; readonly text: string; readonly files: readonly string[] }
  | { readonly role: "assistant"; readonly id: string; readonly events: readonly AnswerEvent[] };

/** An answer's id is its run's, so that the stream of a run takes the place of what was loaded of it. */
export async function storedChat(chat: Chat): Promise<StoredMessage[]> {
  const [history, approvals] = await Promise.all([chat.history(), chat.approvals()]);
  const waiting = Map.groupBy(approvals, ({ runId }) => runId);
  const groups = Map.groupBy(history, (item) => (item.role === "assistant" && item.runId) || item.id);
  const media = mediaSender();
  // The latest first, since there is room for only so many files.
  const messages = await Array.fromAsync([...groups].reverse(), async ([id, items]): Promise<StoredMessage> => {
    const [item] = items;
    if (item?.role === "user") return { role: "user", id: clientIdOf(item), text: item.text, files: item.files ?? [] };
    const view = new AnswerView(chat.exchange, NOTHING);
    return { role: "assistant", id, events: await storedAnswer(chat, view, items, waiting.get(id) ?? [], media) };
  });
  return messages.reverse();
}

export async function storedAnswer(
  chat: Chat,
  view: AnswerView,
  items: readonly HistoryItem[],
  waiting: readonly Approval[],
  media: (source: string) => Promise<AnswerPart>,
): Promise<AnswerEvent[]> {
  const parts = view.stored(items);
  if (waiting.length > 0) return [...parts, ...view.waiting(await chat.decidable(waiting))];
  const files = await Array.fromAsync(
    items.flatMap(({ mediaUrls = [] }) => mediaUrls),
    media,
  );
  return [...parts, ...files, { type: "answered" }];
}
