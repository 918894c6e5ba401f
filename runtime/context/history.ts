import { visibleReply } from "../../streams/visible-text.ts";
import { ReactorError } from "../config/error.ts";
import type { Entry, RunMark } from "../stores/transcript.ts";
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
  /** For a user's message: as they were given to `send`. */
  readonly messageId?: string;
  readonly senderId?: string;
  readonly senderName?: string;
  /** As it was given to `append`. */
  readonly author?: string;
  /** Only on request. One that waited for approval while the conversation went on stands again where it was made. */
  readonly toolCalls?: readonly HistoryCall[];
}

interface HistoryCall {
  readonly id: string;
  readonly name: string;
  readonly args: unknown;
  /** The text of its result, once it has one. */
  readonly result?: string;
  readonly isError?: boolean;
}

export interface HistoryPage {
  readonly before?: string | undefined;
  readonly limit: number;
  /** Adds each message's tool calls, and the messages that have nothing else. */
  readonly toolCalls?: boolean | undefined;
}

export function checkedPage({
  before,
  limit = Number.POSITIVE_INFINITY,
  toolCalls,
}: Partial<HistoryPage>): HistoryPage {
  if (limit >= 0 && Math.floor(limit) === limit) return { before, limit, toolCalls };
  throw new ReactorError("invalid_argument", `The history limit must be a whole number, 0 or more, not ${limit}.`);
}

export function notOnBranch(id: string | undefined): ReactorError {
  return new ReactorError("unknown_entry", `There is no entry "${id}" on this branch. Use an id from history().`);
}

/** The last `limit` items of a branch before the entry `before`, oldest first. */
export function historyOf(branch: readonly Entry[], { before, limit, toolCalls }: HistoryPage): HistoryItem[] {
  const end = before === undefined ? branch.length : branch.findIndex(({ id }) => id === before);
  if (end < 0) throw notOnBranch(before);
  const heartbeats = new Set<string>();
  for (const entry of branch) noteHeartbeat(entry, heartbeats);
  const items: HistoryItem[] = [];
  const read = itemReader(heartbeats, toolCalls);
  for (let place = end - 1; place >= 0 && items.length < limit; place--) {
    const item = read(branch[place] as Entry);
    if (item) items.push(item);
  }
  return items.reverse();
}

/** The latest items, if what a compaction has left of the branch is enough to tell them. */
export function latestOf({ entries, compaction }: Conversation, page: HistoryPage): HistoryItem[] | undefined {
  const items = historyOf(entries, page);
  if (!compaction) return items;
  if (items.length < page.limit) return undefined;
  // The prompt that makes a run a heartbeat may have been let go, so no item may depend on it.
  const ids = new Set(items.map(({ id }) => id));
  const runs = new Set(items.flatMap(({ runId }) => runId ?? []));
  return entries.every((entry) => !ids.has(entry.id) || itemReader(runs, page.toolCalls)(entry)) ? items : undefined;
}

/** Adds the run's id if `entry` is the prompt of a heartbeat. */
export function noteHeartbeat(entry: Entry, heartbeats: Set<string>): void {
  if (isPrompt(entry) && entry.run?.trigger === "heartbeat") heartbeats.add(entry.run.id);
}

/** Makes items of entries that are given latest first, so that a call's result comes before the call. */
export function itemReader(heartbeats: ReadonlySet<string>, withCalls = false) {
  const results = new Map<string, Pick<HistoryCall, "result" | "isError">>();
  return (entry: Entry): HistoryItem | undefined => {
    const message = withCalls && entry.type === "message" && !entry.run?.standIn ? modelMessage(entry) : undefined;
    if (message?.role === "toolResult") {
      results.set(message.toolCallId, { result: textOf(message.content), isError: message.isError });
    }
    if (message?.role !== "assistant") return itemOf(entry, heartbeats);
    const calls = message.content.filter((part) => part.type === "toolCall");
    const toolCalls = calls.map(({ id, name, arguments: args }) => ({ id, name, args, ...results.get(id) }));
    results.clear();
    return itemOf(entry, heartbeats, toolCalls.length > 0 ? toolCalls : undefined);
  };
}

function itemOf(entry: Entry, heartbeats: ReadonlySet<string>, toolCalls?: HistoryCall[]): HistoryItem | undefined {
  const message = modelMessage(entry);
  if (entry.type !== "message" || !message) return undefined;
  const { id, run } = entry;
  const common = { id, timestamp: Date.parse(entry.timestamp), ...(run && sourceOf(run)) };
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
  if (!text.trim() && !mediaUrls?.length && !toolCalls) return undefined;
  return {
    ...common,
    role: "assistant",
    text,
    ...(mediaUrls?.length && { mediaUrls }),
    ...(toolCalls && { toolCalls }),
  };
}

function sourceOf({ id, appended, author, messageId, sender, senderId }: RunMark): Partial<HistoryItem> {
  if (appended) return author === undefined ? {} : { author };
  const senderName = sender === senderId ? undefined : sender;
  return {
    runId: id,
    ...(messageId && { messageId }),
    ...(senderId && { senderId }),
    ...(senderName && { senderName }),
  };
}
