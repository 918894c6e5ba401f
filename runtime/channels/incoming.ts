// A message as a platform's reader gives it, and how one or several of those become the message that a host hears.
import { type Attachment, isImage, lineFor, loadImage, toFile } from "./attachments.ts";
import type { InboundMessage } from "./channel.ts";

export interface Content {
  readonly text: string;
  readonly attachments?: readonly Attachment[];
}

type Envelope = Omit<InboundMessage, "text" | "quoted" | "loadImages" | "files" | "unreadable">;

/** Its own content is what the sender wrote and attached. */
export interface Incoming extends Envelope, Content {
  /** What others made: the message that it replies to or forwards, or the preview of a link. */
  readonly quotes?: readonly Content[];
  /** The message that its thread began with, which is quoted until the bot has been addressed there. */
  readonly opener?: Content;
  /** The pictures or files of one album share this. */
  readonly album?: string;
  /** The text is so long that the platform may have cut it here, and sent the rest as the next message. */
  readonly mayContinue?: boolean;
}

/** Stands for a quoted message that the platform would not give. */
export const UNKNOWN_QUOTE: Content = { text: "[an earlier message, which could not be fetched]" };

export const NOTHING: Content = { text: "" };

export const toLines = (...lines: readonly (string | false | undefined | null)[]) => lines.filter(Boolean).join("\n");

/** Something shared that is neither words nor a file, such as `[contact: Ada, +46700000000]`. */
export function note(kind: string, ...details: readonly (string | number | undefined | null)[]): string {
  const known = details.filter((detail) => detail || detail === 0).join(", ");
  return known ? `[${kind}: ${known}]` : `[${kind}]`;
}

export const tableOf = (rows: readonly (readonly string[])[]) => rows.map((row) => row.join(" | ")).join("\n");

/** A forward leaves the sender no words of their own, so nothing in it can pass for their command. */
export function asForward(content: Content, author?: string): Pick<Incoming, "text" | "quotes" | "forwarded"> {
  return {
    text: "",
    forwarded: true,
    quotes: [{ ...content, text: toLines(author && `From ${author}:`, content.text) }],
  };
}

/** Undefined if there is nothing in it. */
export function toMessage(pieces: readonly Incoming[], withOpener: boolean): InboundMessage | undefined {
  // The last piece gives the id. Under the first's, a piece that came too late to join would later pass for a repeat.
  const last = pieces.at(-1);
  if (!last) return;
  const { text: _, attachments, quotes: __, opener, album, mayContinue, ...envelope } = last;
  // Each piece of a reply names the same message, whereas each piece of a forward brings its own.
  const quoting = last.forwarded ? pieces : [pieces.find(({ quotes }) => quotes?.length)];
  const quotes = [...(withOpener && opener ? [opener] : []), ...quoting.flatMap((piece) => piece?.quotes ?? [])];

  const [own, others] = [attachmentsOf(pieces), attachmentsOf(quotes)];
  const images = [...others, ...own].filter(isImage);
  const files = [...filesOf(others).map((file) => ({ ...file, quoted: true })), ...filesOf(own)];
  const unreadable = (last.forwarded ? [...others, ...own] : own).flatMap(({ name, download }) =>
    download ? [] : name,
  );
  const [text, quoted] = [wordsOf(pieces), wordsOf(quotes)];
  if (!text && !quoted && images.length === 0) return;
  return {
    ...envelope,
    mentioned: pieces.some(({ mentioned }) => mentioned),
    text,
    ...(quoted && { quoted }),
    ...(images.length > 0 && { loadImages: () => Promise.all(images.map(loadImage)) }),
    ...(files.length > 0 && { files }),
    ...(unreadable.length > 0 && { unreadable }),
  };
}

const attachmentsOf = (contents: readonly Content[]) => contents.flatMap(({ attachments = [] }) => attachments);

const filesOf = (attachments: readonly Attachment[]) =>
  attachments.filter((attachment) => attachment.download && !isImage(attachment)).map(toFile);

const wordsOf = (contents: readonly Content[]) =>
  toLines(...contents.flatMap(({ text, attachments = [] }) => [text.trim(), ...attachments.map(lineFor)]));
