// Whatever a tool returns becomes a result that can be stored, cloned and sent.
import { fitImage, type ResizeImage } from "../sandbox/images.ts";
import type { ImagePart, TextPart } from "../stores/transcript.ts";
import type { ToolResult } from "./tool.ts";

const MAX_TEXT_CHARS = 100_000;
const MAX_JSON_CHARS = 1_000_000;
const MAX_IMAGES = 8;

/** Keeps the start and the end. The copy lets go of the long string, which a slice would hold on to. */
export function clip(text: string, maxChars = MAX_TEXT_CHARS): string {
  if (text.length <= maxChars) return text;
  const head = text.slice(0, maxChars * 0.75).replace(/\p{Surrogate}$/u, "");
  const tail = text.slice(-maxChars * 0.25).replace(/^\p{Surrogate}/u, "");
  const cut = text.length - head.length - tail.length;
  return Buffer.from(`${head}\n[Truncated: ${cut} characters left out.]\n${tail}`).toString();
}

/** Data is shown as JSON, whatever its fields are called. Only a list of text and image parts makes a result. */
export function fromData(value: unknown): ToolResult {
  const content = fieldOf(value, "content");
  if (Array.isArray(content) && content.length > 0 && content.every(isPart)) return value as ToolResult;
  return { content: [{ type: "text", text: textOf([{ type: "text", text: value }]) }] };
}

/** A progress report: text only. */
export function asUpdate(value: unknown): ToolResult {
  return { content: [{ type: "text", text: textOf(partsOf(value)) }], details: detailsOf(value) };
}

/** Throws for a result marked `isError`, which pi would take for a success. */
export async function asResult(value: unknown, resize: ResizeImage): Promise<ToolResult> {
  const parts = partsOf(value);
  const text = textOf(parts);
  if (fieldOf(value, "isError") === true) throw new Error(text || "The tool failed.");

  const images = parts.filter(isImage);
  const fitted = await Promise.all(images.slice(0, MAX_IMAGES).map(({ data }) => fitImage(data, resize)));
  const content: (TextPart | ImagePart)[] = text.trim() ? [{ type: "text", text }, ...fitted] : fitted;
  if (images.length > MAX_IMAGES)
    content.push({ type: "text", text: `[${images.length - MAX_IMAGES} more images left out.]` });
  // Providers refuse an empty result.
  if (content.length === 0) content.push({ type: "text", text: "(no output)" });
  return { content, details: detailsOf(value) };
}

function fieldOf(value: unknown, name: string): unknown {
  return typeof value === "object" && value !== null ? (value as Record<string, unknown>)[name] : undefined;
}

/** Plain data may have a field named `content` too, and must not lose its other fields to that. */
function partsOf(value: unknown): readonly unknown[] {
  const content = fieldOf(value, "content");
  if (content === undefined) return [value];
  const parts = [content].flat();
  const isResult =
    Object.keys(value as object).every((key) => /^(content|details|isError|terminate)$/.test(key)) ||
    (parts.length > 0 && parts.every(isPart));
  return isResult ? parts : [value];
}

function isPart(part: unknown): boolean {
  return fieldOf(part, "type") === "text" || isImage(part);
}

function isImage(part: unknown): part is ImagePart {
  return fieldOf(part, "type") === "image" && typeof fieldOf(part, "data") === "string";
}

function textOf(parts: readonly unknown[]): string {
  const texts = parts
    .filter((part) => !isImage(part))
    .map((part) => (fieldOf(part, "type") === "text" ? fieldOf(part, "text") : part) ?? "")
    .map((part) => (typeof part === "string" ? part : (toJson(part) ?? "[A value that is too large or is not JSON.]")));
  return texts.length === 1 ? clip(texts[0] ?? "") : clip(texts.map((text) => clip(text)).join("\n"));
}

function detailsOf(value: unknown): unknown {
  const json = toJson(fieldOf(value, "details"));
  return json === undefined ? undefined : JSON.parse(json);
}

/** Undefined for what is circular or too large. It gives up as soon as it knows. */
function toJson(value: unknown): string | undefined {
  if (isHugeBuffer(value)) return undefined;
  let chars = 0;
  try {
    return JSON.stringify(value, (key, item: unknown) => {
      chars += key.length + (typeof item === "string" ? item.length : 4);
      if (chars > MAX_JSON_CHARS || holdsHugeBuffer(item)) throw new RangeError("too large");
      return typeof item === "bigint" ? String(item) : item;
    });
  } catch {
    return undefined;
  }
}

/** A Buffer becomes an array of numbers before a replacer sees it, so it must be caught from its parent. */
function holdsHugeBuffer(item: unknown): boolean {
  if (typeof item !== "object" || item === null) return false;
  return Object.values(item).some(isHugeBuffer);
}

function isHugeBuffer(value: unknown): boolean {
  return ArrayBuffer.isView(value) && value.byteLength > MAX_JSON_CHARS;
}
