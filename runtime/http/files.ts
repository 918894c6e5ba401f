// Files on their way from a client to a run, and from a reply to a client.
import { basename } from "node:path";
import { isRemote, loadMedium, mimeTypeOf } from "../channels/media.ts";
import type { AttachedFile } from "../stores/run.ts";
import type { AnswerPart } from "./answer-event.ts";
import { Refusal } from "./refusal.ts";

/** In base64 it still fits the 10 MB that AG-UI's client takes in one event. */
const MAX_INLINE_BYTES = 5 * 2 ** 20;
const MAX_RESPONSE_BYTES = 20 * 2 ** 20;

export function fileOf(data: string, mimeType: string | undefined, name?: string | null): AttachedFile {
  const [, kind = "file", ending = "bin"] = /^(\w+)\/(\w+)/.exec(mimeType ?? "") ?? [];
  return { name: name || `${kind}.${ending}`, data, mimeType };
}

/** No address is fetched: a sender could have the server reach what they cannot. */
export function fileAt(url: string, name?: string | null): AttachedFile {
  const [head, mimeType] = /^data:([^,;]{0,200})[^,]{0,200};base64,/i.exec(url) ?? [];
  if (head) return fileOf(url.slice(head.length), mimeType || undefined, name);
  throw new Refusal("invalid_file", "Send a file's content, as a data: URL in base64. Web addresses are not fetched.");
}

/** Returns a function that makes parts of one response's media. A local file goes as its content, never its path. */
export function mediaSender(): (source: string) => Promise<AnswerPart> {
  let room = MAX_RESPONSE_BYTES;
  return async (source) => {
    if (isRemote(source)) {
      const name = basename(URL.parse(source)?.pathname ?? "") || "file";
      return { type: "file", name, mimeType: mimeTypeOf(name), url: source };
    }
    try {
      const limits = { maxBytes: Math.min(room, MAX_INLINE_BYTES), allowPrivate: false, asVoice: false };
      const { name, mimeType, data } = await loadMedium(source, limits);
      room -= data.length;
      return { type: "file", name, mimeType, url: `data:${mimeType};base64,${Buffer.from(data).toString("base64")}` };
    } catch {
      return { type: "notice", code: "unsent_file", text: `${basename(source)} is too large to show here, or gone.` };
    }
  };
}
