import { visibleReply } from "../../streams/visible-text.ts";
import { ReactorError } from "../config/error.ts";
import type { Entry } from "../stores/transcript.ts";
import type { Conversation } from "./conversation.ts";
import { isPrompt, modelMessage, textOf } from "./entry-message.ts";

/** One message of a chat, as its user saw it. */
export interface HistoryItem {
  /** The transcript entry's id, for `before` and `branch`. */
  readonly id: string;
  readonly role: "user" | "assistant";
  readonly text: string;
  readonly mediaUrls?: readonly string[];
  /** The names of the files that came with a user's message. */
  readonly files?: readonly string[];
  /** Milliseconds since 1970. */
  readonly timestamp: number;
  readonly runId?: string;
}

export interface HistoryPage {
  readonly before?: string | undefined;
  readonly limit: number;
}

export function checkedPage({ before, limit = Number.POSITIVE_INFINITY }: Partial<HistoryPage>): HistoryPage {
  if (limit >= 0 && Math.floor(limit) === limit) return { before, limit };
  throw new ReactorError("invalid_argument", `The history limit must be a whole number, 0 or more, not ${limit}.`);
}

export function notOnBranch(id: string | undefined): ReactorError {
  return new ReactorError("unknown_entry", `There is no entry "${id}" on this branch. Use an id from history().`);
}

/** The last `limit` items of a branch before the entry `before`, oldest first. */
export function historyOf(branch: readonly Entry[], { before, limit }: HistoryPage): HistoryItem[] {
  const end = before === undefined ? branch.length : branch.findIndex(({ id }) => id === before);
  if (end < 0) throw notOnBranch(before);
  const heartbeats = new Set<string>();
  for (const entry of branch) noteHeartbeat(entry, heartbeats);
  const items: HistoryItem[] = [];
  for (let place = end - 1; place >= 0 && items.length < limit; place--) {
    const item = itemOf(branch[place] as Entry, heartbeats);
    if (item) items.push(item);
  }
  return items.reverse();
}

/** The latest items, if what a compaction has left of the branch is enough to tell them. */
export function latestOf({ entries, compaction }: Conversation, limit: number): HistoryItem[] | undefined {
  const items = historyOf(entries, { limit });
  if (!compaction) return items;
  if (items.length < limit) return undefined;
  // The prompt that makes a run a heartbeat may have been let go, so no item may depend on it.
  const ids = new Set(items.map(({ id }) => id));
  const runs = new Set(items.flatMap(({ runId }) => runId ?? []));
  return entries.every((entry) => !ids.has(entry.id) || itemOf(entry, runs)) ? items : undefined;
}

/** Adds the run's id if `entry` is the prompt of a heartbeat. */
export function noteHeartbeat(entry: Entry, heartbeats: Set<string>): void {
  if (isPrompt(entry) && entry.run?.trigger === "heartbeat") heartbeats.add(entry.run.id);
}

export function itemOf(entry: Entry, heartbeats: ReadonlySet<string>): HistoryItem | undefined {
  const message = modelMessage(entry);
  if (entry.type !== "message" || !message) return undefined;
  const { id, run } = entry;
  const common = { id, timestamp: Date.parse(entry.timestamp), ...(run && { runId: run.id }) };
  if (entry.message.role === "user") {
    const byUser = (run?.trigger ?? "user") === "user";
    const said = run?.files
      ? { text: textOf(message.content.slice(0, 1)), files: run.files }
      : { text: textOf(message.content) };
    return byUser ? { ...common, role: "user", ...said } : undefined;
  }
  if (entry.message.role !== "assistant") return undefined;
  if (run?.partial && entry.message.content.length === 0) return undefined;
  // The stored content, since `message` has `shown` in the place of the text that names the media.
  const own = modelMessage({ ...entry, run: run && { ...run, shown: undefined } });
  const reply = visibleReply(textOf(own?.content ?? []), { heartbeat: run !== undefined && heartbeats.has(run.id) });
  const text = run?.shown ?? reply.text;
  // A path that the model named may be any file of the host's. Only the mark says that one was sent.
  const mediaUrls = run?.media ?? reply.mediaUrls?.filter((url) => /^https?:\/\//i.test(url));
  if (!text.trim() && !mediaUrls?.length) return undefined;
  return { ...common, role: "assistant", text, ...(mediaUrls?.length && { mediaUrls }) };
}
