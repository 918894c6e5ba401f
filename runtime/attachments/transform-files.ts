// A host that masks messages must mask what their files say too, before a file is on any disk.
import { ReactorError } from "../config/error.ts";
import { imageHeader } from "../sandbox/image-header.ts";
import type { AttachedFile } from "../stores/run.ts";
import { bytesOf } from "./check-files.ts";
import { isPdf, TOO_COSTLY, textOfFile } from "./file-text.ts";
import { MAX_FILE_BYTES } from "./limits.ts";

/** The file as it is if `transform` leaves its text alone, and otherwise the new text in its place. */
export async function transformFile(
  file: AttachedFile,
  transform: (text: string) => Promise<string>,
  signal: AbortSignal = new AbortController().signal,
): Promise<AttachedFile> {
  const bytes = bytesOf(file);
  if (imageHeader(bytes)) return file;
  const content = await textOfFile(bytes, MAX_FILE_BYTES, signal);
  // What was not read here might yet be read later, and would then pass unseen.
  if ("fault" in content ? content.fault === TOO_COSTLY : !content.isWhole) {
    throw new ReactorError("invalid_file", `The file ${JSON.stringify(file.name)} is too long to be checked whole.`);
  }
  if ("fault" in content) return file;
  const text = await transform(content.text);
  if (text === content.text) return file;
  return {
    ...file,
    ...(isPdf(bytes) && { name: `${file.name}.txt`, mimeType: "text/plain" }),
    data: Buffer.from(text),
  };
}
