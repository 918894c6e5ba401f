// The files given to `send`, on their way into the inbox.
import { ReactorError } from "../config/error.ts";
import type { AttachedFile } from "../stores/run.ts";
import { MAX_FILE_BYTES, MAX_FILES, MAX_TOTAL_BYTES } from "./limits.ts";

const MB = 1024 * 1024;
const MAX_NAME_CHARS = 1000;

/** Copies of the files, in base64. Throws, before anything is stored, for those that no run could carry. */
export function checkedFiles(files: readonly AttachedFile[]): AttachedFile[] {
  const refuse = (why: string) => new ReactorError("invalid_file", why);
  if (!Array.isArray(files)) throw refuse("files must be an array of { name, data, mimeType }.");
  if (files.length > MAX_FILES) throw refuse(`A message can carry ${MAX_FILES} files; this has ${files.length}.`);
  let total = 0;
  return files.map((file: Partial<AttachedFile> | null, index) => {
    const { name, data, mimeType } = file ?? {};
    const at = `files[${index}]`;
    if (typeof name !== "string" || name.length > MAX_NAME_CHARS) {
      throw refuse(`${at}.name must be a string of up to ${MAX_NAME_CHARS} characters.`);
    }
    if (typeof (mimeType ?? "") !== "string") throw refuse(`${at}.mimeType must be a string.`);
    const isText = typeof data === "string";
    if (!isText && !(data instanceof Uint8Array)) throw refuse(`${at}.data must be base64 or a Uint8Array.`);
    const size = Buffer.byteLength(data, "base64");
    total += size;
    if (size > MAX_FILE_BYTES) throw refuse(`${at} is over the limit of ${MAX_FILE_BYTES / MB} MB.`);
    if (total > MAX_TOTAL_BYTES) throw refuse(`The files are over the limit of ${MAX_TOTAL_BYTES / MB} MB in all.`);
    // Node would skip what is not base64, and make nonsense of a text or a URL.
    if (isText && /[^\w+/=\r\n-]/.test(data)) throw refuse(`${at}.data must be base64, not text, a URL or a path.`);
    return { name, mimeType: mimeType?.slice(0, 100), data: isText ? data : bytesOf({ data }).toString("base64") };
  });
}

export function bytesOf({ data }: Pick<AttachedFile, "data">): Buffer {
  return typeof data === "string"
    ? Buffer.from(data, "base64")
    : Buffer.from(data.buffer, data.byteOffset, data.length);
}
