// What a Slack message holds, as words and attachments.
import { type Attachment, download } from "../attachments.ts";
import { refusal } from "../calls.ts";
import { type Content, note, tableOf, toLines } from "../incoming.ts";
import { spellOut, unescapeAngles } from "../markup.ts";

/** A block, or any part of one. */
interface Block {
  readonly type?: string;
  readonly text?: string | Block;
  readonly title?: string | Block;
  readonly url?: string;
  readonly name?: string;
  readonly value?: string | number;
  readonly user_id?: string;
  readonly channel_id?: string;
  readonly image_url?: string;
  readonly alt_text?: string;
  readonly elements?: readonly Block[];
  readonly fields?: readonly Block[];
  readonly rows?: readonly (readonly (Block | null)[])[];
}

interface File {
  readonly name?: string;
  readonly mimetype?: string;
  readonly subtype?: string;
  readonly size?: number;
  readonly url_private?: string;
}

export interface SlackMessage {
  readonly text?: string;
  readonly blocks?: readonly Block[];
  readonly files?: readonly File[];
  readonly attachments?: readonly Extra[];
}

/** What Slack calls an attachment: a forwarded message, a pasted table, a link's preview or another app's card. */
interface Extra extends SlackMessage {
  readonly is_share?: boolean;
  readonly is_msg_unfurl?: boolean;
  readonly author_name?: string;
  readonly pretext?: string;
  readonly title?: string;
  readonly title_link?: string;
  readonly from_url?: string;
  readonly fallback?: string;
  readonly fields?: readonly { readonly title?: string; readonly value?: string }[];
  readonly message_blocks?: readonly { readonly message?: SlackMessage }[];
}

export interface FileAccess {
  readonly botToken: string;
  readonly apiRoot: string;
}

export const isForward = ({ is_share, is_msg_unfurl }: Extra) => Boolean(is_share || is_msg_unfurl);

/** Slack puts a table that someone pastes among the attachments, where all else is other people's. */
export const isPaste = (extra: Extra) =>
  !isForward(extra) && !extra.from_url && Boolean(extra.blocks?.every(({ type }) => type === "table"));

export function contentOf(message: Extra, access: FileAccess): Content {
  const { author_name, pretext, title, title_link, fields = [], files = [], attachments = [] } = message;
  const blocks = message.blocks ?? message.message_blocks?.flatMap((each) => each.message?.blocks ?? []) ?? [];
  const text = asTyped(message.text ?? "");
  // `text` repeats what was typed, and for an app's message it is often one of the blocks.
  const laidOut = blocks.filter(({ type }) => !text || type !== "rich_text").map(blockText);
  const extras = attachments.map((extra) => contentOf(extra, access));
  const words = toLines(
    pretext && asTyped(pretext),
    title && spellOut(title, title_link ?? title),
    text,
    ...laidOut.filter((block) => block !== text),
    ...fields.map(({ title, value = "" }) => `${title}: ${asTyped(value)}`),
    ...extras.map((extra) => extra.text),
  );
  return {
    text: toLines(author_name && `From ${author_name}:`, words || message.fallback),
    attachments: [...files.map((file) => attach(file, access)), ...extras.flatMap((extra) => extra.attachments ?? [])],
  };
}

function blockText(block: string | Block | null | undefined): string {
  if (!block || typeof block === "string") return block ?? "";
  const { type, text, url, elements = [], fields = [] } = block;
  if (block.rows) return tableOf(block.rows.map((row) => row.map(blockText)));
  if (type === "rich_text_section") return elements.map(blockText).join("");
  if (type === "mrkdwn") return asTyped(blockText(text));
  if (type === "emoji") return `:${block.name}:`;
  if (type === "user") return `<@${block.user_id}>`;
  if (type === "channel") return `<#${block.channel_id}>`;
  if (type === "image") return note("image", block.alt_text, block.image_url);
  if (url) return spellOut(blockText(text) || url, url);
  return toLines(...[block.title, text ?? block.value?.toString(), ...fields, ...elements].map(blockText));
}

function asTyped(text: string): string {
  const link = /<((?:https?|mailto|tel):[^|<>]*)(?:\|([^<>]*))?>/g;
  // Slack makes a link of a bare `example.com`.
  const typed = (_: string, url: string, label = url) =>
    url.replace(/^\w+:(\/\/)?/, "") === label ? label : spellOut(label, url);
  return unescapeAngles(text.replace(link, typed));
}

function attach({ name = "file", mimetype, subtype, size, url_private: url }: File, access: FileAccess): Attachment {
  // A shared file may live anywhere, and the token is for Slack alone.
  if (!url || !isSlack(url, access.apiRoot)) return { name };
  const fetchFile = async () => {
    const file = await download(url, access.apiRoot, access.botToken);
    const isSignIn = file.contentType.startsWith("text/html") && !/html?$/i.test(name) && mimetype !== "text/html";
    if (isSignIn) throw refusal("Slack gave its sign-in page in place of a file. Does the app have files:read?");
    return file;
  };
  return { name, mimeType: mimetype, size, voice: subtype === "slack_audio", download: fetchFile };
}

function isSlack(url: string, apiRoot: string): boolean {
  if (!URL.canParse(url)) return false;
  const { origin } = new URL(url);
  return origin === new URL(apiRoot).origin || /^https:\/\/files\.slack(-gov)?\.com$/.test(origin);
}
