import { type Incoming, UNKNOWN_QUOTE } from "../incoming.ts";
import { contentOf, type FileAccess, isForward, isPaste, type SlackMessage } from "./content.ts";
import type { Thread } from "./lookups.ts";

/** The fields that we read of a `message` or `app_mention` event. */
interface SlackEvent extends SlackMessage {
  readonly type: string;
  readonly subtype?: string;
  readonly channel: string;
  readonly channel_type?: string;
  readonly user?: string;
  readonly bot_id?: string;
  readonly ts: string;
  readonly thread_ts?: string;
  readonly parent_user_id?: string;
  readonly edited?: object;
}

/** What comes over the socket: an event, or the press of a button. */
export interface Payload {
  readonly type?: string;
  readonly team_id?: string;
  readonly event?: SlackEvent;
  readonly team?: { readonly id: string };
  readonly user?: { readonly id: string };
  readonly channel?: { readonly id: string };
  readonly message?: { readonly thread_ts?: string };
  readonly actions?: readonly { readonly value?: string; readonly action_ts: string }[];
}

interface Workspace extends FileAccess {
  readonly botUserId: string;
  nameOf(userId: string): Promise<string | undefined>;
  threadOf(channel: string, ts: string, botUserId: string): Promise<Thread>;
}

/** The other subtypes are edits, deletions and notices. */
const WRITTEN_BY_HAND = new Set([undefined, "file_share", "thread_broadcast", "me_message"]);
/** Slack cuts a long paste at a break shortly before 4,000 characters. */
const SHORTEST_PIECE = 3000;

export async function readPayload(payload: Payload, workspace: Workspace): Promise<Incoming | undefined> {
  const { type, event, user, channel, message, actions: [action] = [] } = payload;
  const teamId = payload.team_id ?? payload.team?.id;
  if (type === "block_actions" && user && channel && action?.value) {
    const { opener, ...origin } = await originOf(user.id, { ...message, channel: channel.id }, workspace);
    return { id: `press-${action.action_ts}`, ...origin, teamId, text: action.value, mentioned: true, pressed: true };
  }
  const heard = event && (await readEvent(event, workspace));
  return heard && { ...heard, teamId };
}

async function readEvent(event: SlackEvent, workspace: Workspace): Promise<Incoming | undefined> {
  const { botUserId } = workspace;
  const { type, user, text = "", attachments = [] } = event;
  if (type !== "message" && type !== "app_mention") return;
  if (!user || user === botUserId || user === "USLACKBOT" || event.bot_id) return;
  if (event.edited || !WRITTEN_BY_HAND.has(event.subtype)) return;

  const mention = `<@${botUserId}(\\|[^>]*)?>`;
  const addressed = text.replace(new RegExp(`^${mention}[,:]?`), "").trim() || text;
  const origin = await originOf(user, event, workspace);
  return {
    id: event.ts,
    ...origin,
    mentioned: new RegExp(mention).test(text) || event.parent_user_id === botUserId || origin.parentChat !== undefined,
    ...contentOf({ ...event, text: addressed, attachments: attachments.filter(isPaste) }, workspace),
    quotes: attachments.filter((extra) => !isPaste(extra)).map((extra) => contentOf(extra, workspace)),
    ...(attachments.some(isForward) && { forwarded: true }),
    mayContinue: text.length >= SHORTEST_PIECE,
  };
}

type Place = Pick<SlackEvent, "channel" | "channel_type" | "thread_ts">;

async function originOf(senderId: string, { channel, channel_type, thread_ts }: Place, workspace: Workspace) {
  const isDirect = channel_type === "im" || channel.startsWith("D");
  const chat = { channel: "slack", to: channel, ...(!isDirect && { groupId: channel }) };
  const [senderName, thread] = await Promise.all([
    workspace.nameOf(senderId),
    thread_ts ? workspace.threadOf(channel, thread_ts, workspace.botUserId) : undefined,
  ]);
  return {
    chat: { ...chat, ...(thread_ts && { threadId: thread_ts }) },
    parentChat: thread?.openedByBot ? chat : undefined,
    senderId,
    senderName,
    opener: thread && (thread.first ? contentOf(thread.first, workspace) : UNKNOWN_QUOTE),
  };
}
