import { contentOf, download } from "../attachments.ts";
import type { InboundMessage } from "../channel.ts";
import { spellOut, unescapeAngles } from "../markup.ts";

/** The fields that we read of a `message` or `app_mention` event. */
export interface SlackEvent {
  readonly type: string;
  readonly subtype?: string;
  readonly channel: string;
  readonly channel_type?: string;
  readonly user?: string;
  readonly bot_id?: string;
  readonly text?: string;
  readonly ts: string;
  readonly thread_ts?: string;
  readonly parent_user_id?: string;
  readonly edited?: object;
  readonly files?: readonly { name?: string; mimetype?: string; url_private?: string }[];
}

interface Workspace {
  readonly botUserId: string;
  readonly botToken: string;
  readonly apiRoot: string;
  nameOf(userId: string): Promise<string | undefined>;
}

/** The other subtypes are edits, deletions and notices. */
const WRITTEN_BY_HAND = new Set([undefined, "file_share", "thread_broadcast", "me_message"]);

export async function readEvent(event: SlackEvent, workspace: Workspace): Promise<InboundMessage | undefined> {
  const { botUserId, botToken, apiRoot } = workspace;
  const { type, user, channel, thread_ts, text = "", files = [] } = event;
  if (type !== "message" && type !== "app_mention") return;
  if (!user || user === botUserId || user === "USLACKBOT" || event.bot_id) return;
  if (event.edited || !WRITTEN_BY_HAND.has(event.subtype)) return;

  const mention = `<@${botUserId}(\\|[^>]*)?>`;
  const attachments = files.map(({ name = "file", mimetype, url_private: url }) => ({
    name,
    mimeType: mimetype,
    // A shared file may live anywhere, and the token is for Slack alone.
    download: url && isSlack(url, apiRoot) ? () => download(url, apiRoot, botToken) : undefined,
  }));
  return {
    id: event.ts,
    chat: {
      channel: "slack",
      to: channel,
      ...(event.channel_type !== "im" && !channel.startsWith("D") && { groupId: channel }),
      ...(thread_ts && { threadId: thread_ts }),
    },
    senderId: user,
    senderName: await workspace.nameOf(user),
    mentioned: new RegExp(mention).test(text) || event.parent_user_id === botUserId,
    ...contentOf(asTyped(text.replace(new RegExp(`^${mention}[,:]?`), "").trim() || text), attachments),
  };
}

function isSlack(url: string, apiRoot: string): boolean {
  if (!URL.canParse(url)) return false;
  const { origin } = new URL(url);
  return origin === new URL(apiRoot).origin || /^https:\/\/files\.slack(-gov)?\.com$/.test(origin);
}

function asTyped(text: string): string {
  const link = /<((?:https?|mailto):[^|<>]*)(?:\|([^<>]*))?>/g;
  const typed = (_: string, url: string, label = url) => (url.endsWith(label) ? label : spellOut(label, url));
  return unescapeAngles(text.replace(link, typed));
}
