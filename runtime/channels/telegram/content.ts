// What a Telegram message holds, as words and attachments.
import type { Message, MessageEntity, PhotoSize, RichBlock, RichText } from "grammy/types";
import type { Attachment } from "../attachments.ts";
import { type Content, note, tableOf, toLines } from "../incoming.ts";
import { spellOut } from "../markup.ts";

export type DownloadOf = (fileId: string) => Attachment["download"];

/** A message, or what is known of one in another chat, or a block of a rich one. */
type Holder = Partial<Omit<Message, "chat">>;

/** Telegram names only some files. */
const FILE_NAMES = {
  document: "file",
  audio: "audio.mp3",
  voice: "voice.ogg",
  video: "video.mp4",
  video_note: "video.mp4",
};
const UNREADABLE = ["story", "paid_media", "giveaway", "giveaway_winners"] as const;

export function contentOf(message: Holder, downloadOf: DownloadOf): Content {
  const { text = message.caption ?? "", entities = message.caption_entities } = message;
  const attachments = attachmentsOf(message, downloadOf);

  function blockText(block: RichBlock): string {
    switch (block.type) {
      case "list":
        return toLines(
          ...block.items.map(({ label, has_checkbox, is_checked, blocks }) =>
            [has_checkbox ? checkbox(is_checked) : label, toLines(...blocks.map(blockText))].join(" "),
          ),
        );
      case "table":
        return toLines(
          richText(block.caption),
          tableOf(block.cells.map((row) => row.map(({ text }) => richText(text)))),
        );
      case "buttons":
        return block.buttons.map((button) => richText({ type: "button", button })).join(" ");
      case "mathematical_expression":
        return block.expression;
    }
    // The other kinds, and those to come, are made of these few parts.
    const { summary, text, blocks = [], caption, credit, voice_note, ...media } = block as BlockParts;
    attachments.push(...attachmentsOf({ ...media, voice: voice_note }, downloadOf));
    const [before, after] = [
      [summary, text],
      [caption?.text, caption?.credit ?? credit],
    ];
    return toLines(...before.map(richText), ...blocks.map(blockText), ...sharedIn(media), ...after.map(richText));
  }

  const rich = message.rich_message?.blocks.map(blockText) ?? [];
  const links = (message.reply_markup?.inline_keyboard.flat() ?? []).map(
    (button) => "url" in button && spellOut(button.text, button.url),
  );
  return { text: toLines(withLinks(text, entities), ...rich, ...sharedIn(message), ...links), attachments };
}

interface BlockParts extends Pick<Holder, "photo" | "animation" | "audio" | "document" | "video" | "location"> {
  readonly summary?: RichText;
  readonly text?: RichText;
  readonly credit?: RichText;
  readonly blocks?: RichBlock[];
  readonly caption?: { readonly text: RichText; readonly credit?: RichText };
  readonly voice_note?: Message["voice"];
}

function richText(text: RichText | undefined): string {
  if (typeof text !== "object") return text ?? "";
  if (Array.isArray(text)) return text.map(richText).join("");
  const node = text.type === "button" ? text.button : text;
  if ("url" in node) return spellOut(richText(node.text), node.url);
  if ("email_address" in node) return spellOut(richText(node.text), node.email_address);
  if ("phone_number" in node) return spellOut(richText(node.text), node.phone_number);
  if ("alternative_text" in node) return node.alternative_text;
  if ("expression" in node) return node.expression;
  return "text" in node ? richText(node.text) : "";
}

/** Writes each link's address after its words. */
export function withLinks(text: string, entities: readonly MessageEntity[] = []): string {
  const links = entities
    .flatMap((entity) => (entity.type === "text_link" ? { end: entity.offset + entity.length, url: entity.url } : []))
    .toSorted((a, b) => a.end - b.end);
  const linked = links.map(({ end, url }, index) => `${text.slice(links[index - 1]?.end, end)} (${url})`);
  return linked.join("") + text.slice(links.at(-1)?.end);
}

const checkbox = (done: unknown) => (done ? "[x]" : "[ ]");

function sharedIn({ location, venue, contact, poll, checklist, sticker, dice, game, invoice }: Holder) {
  const place = location ?? venue?.location;
  const tasks = checklist?.tasks.map(({ text, completion_date }) => `${checkbox(completion_date)} ${text}`) ?? [];
  return [
    place && note("location", venue?.title, venue?.address, place.latitude, place.longitude),
    contact && note("contact", fullName(contact), contact.phone_number, contact.vcard),
    poll && note("poll", poll.question, poll.description, ...poll.options.map(({ text }) => text)),
    checklist && note("checklist", checklist.title, ...tasks),
    sticker && note("sticker", sticker.emoji),
    dice && note("dice", dice.emoji, dice.value),
    game && note("game", game.title, game.description),
    invoice && note("invoice", invoice.title, invoice.description),
  ];
}

export const fullName = ({ first_name, last_name }: { first_name?: string; last_name?: string }) =>
  [first_name, last_name].filter(Boolean).join(" ");

function attachmentsOf(message: Holder, downloadOf: DownloadOf): Attachment[] {
  const attach = (
    file: Pick<PhotoSize, "file_id" | "file_size"> & { file_name?: string; mime_type?: string },
    name: string,
  ) => ({
    name: file.file_name ?? name,
    mimeType: file.mime_type,
    size: file.file_size,
    download: downloadOf(file.file_id),
  });
  const photo = message.photo?.at(-1);
  // A message gives an animation twice, the second time as a document.
  const media = { ...message, document: message.document ?? message.animation };
  const files = Object.entries(FILE_NAMES).flatMap(([kind, name]) => {
    const file = media[kind as keyof typeof FILE_NAMES];
    return file ? { ...attach(file, name), voice: kind === "voice" } : [];
  });
  const unreadable = UNREADABLE.filter((kind) => message[kind]).map((kind) => ({ name: kind.replace("_", " ") }));
  return [...(photo ? [attach(photo, "photo.jpg")] : []), ...files, ...unreadable];
}
