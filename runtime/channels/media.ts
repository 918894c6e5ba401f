// What replies attach.
import { basename, extname } from "node:path";
import { fetchPublic } from "../net/public-fetch.ts";
import { readPinned } from "../sandbox/pinned-files.ts";

export interface Medium {
  readonly name: string;
  readonly mimeType: string;
  readonly data: Buffer;
  /** How to show it. Every platform takes any medium as a `file`. */
  readonly kind: "image" | "video" | "audio" | "voice" | "file";
}

const TYPES: Readonly<Record<string, string>> = {
  ".png": "image/png",
  ".jpg": "image/jpeg",
  ".jpeg": "image/jpeg",
  ".gif": "image/gif",
  ".webp": "image/webp",
  ".mp4": "video/mp4",
  ".ogg": "audio/ogg",
  ".oga": "audio/ogg",
  ".opus": "audio/ogg",
  ".mp3": "audio/mpeg",
  ".m4a": "audio/mp4",
  ".aac": "audio/aac",
  ".pdf": "application/pdf",
  ".txt": "text/plain",
  ".doc": "application/msword",
  ".xls": "application/vnd.ms-excel",
  ".ppt": "application/vnd.ms-powerpoint",
  ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
  ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
  ".pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
};

export const mimeTypeOf = (name: string) => TYPES[extname(name).toLowerCase()] ?? "application/octet-stream";

export const isRemote = (source: string) => /^https?:\/\//i.test(source);

/** `source` is a web address, or a real host path: a link in it may have been planted since the path was vetted. */
export async function loadMedium(
  source: string,
  options: { maxBytes: number; allowPrivate: boolean; asVoice: boolean },
): Promise<Medium> {
  const { data, path, served } = isRemote(source)
    ? await fetchRemote(source, options)
    : { data: await readPinned(source, options.maxBytes), path: source, served: undefined };
  if (data.length === 0) throw new Error("The file is empty.");

  // The name goes into a multipart header.
  const stem = basename(path).replace(/[\p{Cc}"\\;]/gu, "_") || "file";
  const known = Object.entries(TYPES).find(([, type]) => type === served);
  const mimeType = known?.[1] ?? mimeTypeOf(stem);
  const kind = (["image", "video", "audio"] as const).find((family) => mimeType.startsWith(family)) ?? "file";
  const name = extname(stem) ? stem : stem + (known?.[0] ?? "");
  return { name, mimeType, data, kind: kind === "audio" && options.asVoice ? "voice" : kind };
}

async function fetchRemote(url: string, { maxBytes, allowPrivate }: { maxBytes: number; allowPrivate: boolean }) {
  const { status, contentType, body } = await fetchPublic(url, { maxBytes, allowPrivate, timeoutMs: 20_000 });
  if (status !== 200) throw new Error(`The server answered with status ${status}.`);
  return { data: body, path: new URL(url).pathname, served: contentType.split(";")[0]?.trim().toLowerCase() };
}

/** The length of a voice note in Ogg Opus, whose last page counts its samples at 48 kHz. Undefined for all else. */
export function opusSeconds({ kind, data }: Medium): number | undefined {
  const page = data.lastIndexOf("OggS\0");
  if (kind !== "voice" || !data.subarray(0, 64).includes("OpusHead") || page < 0 || page + 14 > data.length) return;
  return Math.max(0, Number(data.readBigInt64LE(page + 6))) / 48_000;
}
