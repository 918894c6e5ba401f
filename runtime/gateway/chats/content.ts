// From what a person sent to what `send` takes: the words, what they quote, and the attachments downloaded.
import { retry } from "../../async/retry.ts";
import { timeout } from "../../async/timeout.ts";
import { MAX_FILE_BYTES, MAX_FILES, MAX_TOTAL_BYTES } from "../../attachments/limits.ts";
import type { InboundFile, InboundImage, InboundMessage } from "../../channels/channel.ts";
import { hasCode, messageOf } from "../../config/error.ts";
import type { TranscriptionSettings } from "../../config/transcription.ts";
import { isPassing } from "./connections.ts";
import type { Audio, Transcribe } from "./transcription.ts";

const DOWNLOAD = { firstMs: 500, maxMs: 2000, factor: 4, tries: 3, when: isPassing };
const MB = 1024 * 1024;

interface Reading {
  readonly maxMb?: number;
  readonly transcribe?: Transcribe;
  readonly audio?: TranscriptionSettings;
  report(text: string): void;
}

interface Content {
  readonly prompt: string;
  readonly images?: InboundImage[];
  readonly files: Audio[];
  /** What did not come through, in sentences for the sender. The prompt tells the model the same. */
  readonly losses: string[];
}

/** A name as Markdown that shows just that name. */
export const literal = (name: string) =>
  `\`${name
    .slice(0, 100)
    .toWellFormed()
    .replace(/[`\p{Cc}]/gu, " ")}\``;

/** The words are worth an answer even if all that came with them is lost. */
export async function contentOf(text: string, message: InboundMessage, reading: Reading): Promise<Content> {
  const maxBytes = Math.min(MAX_FILE_BYTES, (reading.maxMb ?? Infinity) * MB);
  const tooLarge = `it is over the limit of ${maxBytes / MB} MB`;
  const lines = [quoteOf(message), text];
  const losses = (message.unreadable ?? []).map((name) => `I cannot read ${literal(name)}.`);
  const files: Audio[] = [];
  let room = MAX_TOTAL_BYTES;

  function lose(what: string, why: string, fault?: unknown): undefined {
    if (fault) reading.report(`${message.chat.channel}: ${messageOf(fault)}`);
    lines.push(`[attachment not shown: ${what}, since ${why}]`);
    losses.push(`I did not get ${what}: ${why}.`);
  }

  async function download({ name, mimeType, load }: InboundFile): Promise<Audio | undefined> {
    if (files.length === MAX_FILES) return lose(literal(name), `a message can carry ${MAX_FILES} files`);
    try {
      const data = await retry(load, DOWNLOAD);
      if (data.length > maxBytes) return lose(literal(name), tooLarge);
      if (data.length > room)
        return lose(literal(name), `a message's files can have ${MAX_TOTAL_BYTES / MB} MB in all`);
      room -= data.length;
      return { name, mimeType, data };
    } catch (error) {
      if (hasCode(error, "too_large")) return lose(literal(name), tooLarge);
      return lose(literal(name), "it could not be downloaded", error);
    }
  }

  /** What is heard is never a command: it is put after a line of ours. */
  async function listen(file: InboundFile, transcribe: Transcribe): Promise<void> {
    const audio = await download(file);
    const { maxBytes: most = Infinity, timeoutSeconds = 60 } = reading.audio ?? {};
    if (!audio) return;
    if (audio.data.length > most) return lose("the voice message", "it is too long");
    const signal = AbortSignal.timeout(timeoutSeconds * 1000);
    try {
      const heard = (await timeout(Promise.try(transcribe, audio, signal), { signal })).trim();
      if (!heard) return lose("the voice message", "no words could be heard in it");
      const isOthers = file.quoted || message.forwarded;
      lines.push(isOthers ? `[Quoting a voice message: ${JSON.stringify(heard)}]` : `[Transcript:]\n${heard}`);
    } catch (error) {
      lose("the voice message", "it could not be transcribed", `A voice note was not transcribed: ${messageOf(error)}`);
    }
  }

  const loaded = await (message.loadImages && retry(message.loadImages, DOWNLOAD))?.catch((error) =>
    lose("an image", "it could not be downloaded", error),
  );
  const images = loaded?.filter(
    ({ data }) => Buffer.byteLength(data, "base64") <= maxBytes || lose("an image", tooLarge),
  );
  for (const file of message.files ?? []) {
    if (!file.voice) files.push(...[await download(file)].filter((got) => got !== undefined));
    else if (reading.transcribe) await listen(file, reading.transcribe);
    else lose("the voice message", "I am not set up to hear them");
  }
  return { prompt: lines.filter(Boolean).join("\n"), images, files, losses };
}

/** As a JSON string, so that another person's words cannot pass for the sender's. */
function quoteOf({ quoted, forwarded }: InboundMessage): string | undefined {
  return quoted && `[Quoting a ${forwarded ? "forwarded " : ""}message: ${JSON.stringify(quoted)}]`;
}
