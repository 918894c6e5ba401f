// What a file says, whatever its name and type claim.
import { isUtf8 } from "node:buffer";
import { execFile } from "node:child_process";
import { extname, join } from "node:path";
import { promisify } from "node:util";
import { KeyedMutex } from "../async/keyed-mutex.ts";
import { isBinary, markedEncoding } from "../tools/text-page.ts";
import type { PdfResult } from "./pdf-reader.ts";

const PDF_READER = join(import.meta.dirname, `pdf-reader${extname(import.meta.filename)}`);
const PDF_TIME_LIMIT_MS = 30_000;
const PDFS_AT_ONCE = 3;

export type FileText = PdfResult & { readonly caveat?: string };

export const TOO_COSTLY = "it takes too much time or memory to read";

export const isPdf = (bytes: Buffer) => /^\s*%PDF-/.test(bytes.toString("latin1", 0, 1024));

const readers = new KeyedMutex<number>();

export async function textOfFile(bytes: Buffer, maxChars: number, signal: AbortSignal): Promise<FileText> {
  if (bytes.length === 0) return { fault: "it is empty" };
  if (isPdf(bytes)) {
    const free = Array.from({ length: PDFS_AT_ONCE }, (_, slot) => slot).find((slot) => !readers.isLocked(slot));
    return readers.run(free ?? bytes.length % PDFS_AT_ONCE, () => textOfPdf(bytes, maxChars, signal));
  }
  const encoding = markedEncoding(bytes) ?? (isUtf8(bytes) ? "utf-8" : undefined);
  const hasControls = () => bytes.subarray(0, 8192).some((byte) => byte < 9);
  if (isBinary(bytes) || (!encoding && hasControls())) return { fault: "it is neither text nor a PDF" };
  // Excel and Notepad save in the computer's own code page.
  const text = new TextDecoder(encoding ?? "windows-1252").decode(bytes);
  const caveat = encoding ? undefined : "It is not UTF-8 and was read as Windows-1252, so some letters may be wrong.";
  return { text: text.slice(0, maxChars), isWhole: text.length <= maxChars, caveat };
}

async function textOfPdf(bytes: Buffer, maxChars: number, signal: AbortSignal): Promise<FileText> {
  signal.throwIfAborted();
  const limits = { timeout: PDF_TIME_LIMIT_MS, killSignal: "SIGKILL", maxBuffer: maxChars * 6 + 100, signal } as const;
  const reading = promisify(execFile)(process.execPath, [PDF_READER, String(maxChars)], { ...limits, env: {} });
  reading.child.stdin?.on("error", () => {}).end(bytes);
  try {
    const result: PdfResult = JSON.parse((await reading).stdout);
    return "text" in result && !result.text ? { fault: "it has no text in it, as with a scan" } : result;
  } catch {
    signal.throwIfAborted();
    return { fault: TOO_COSTLY };
  }
}
