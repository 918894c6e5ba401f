// A request's body in the parts that a person asks about, whatever the provider's format, and how two requests differ.
import type { RequestChange, RequestPart } from "./inspector/protocol.ts";

type Fields = Record<string, unknown>;

const SYSTEM_FIELDS = ["system", "instructions", "systemInstruction"];
const MESSAGE_FIELDS = ["messages", "input", "contents"];
const TOOL_FIELDS = ["tools", "toolConfig"];
/** These move along with the end of the conversation, and are no part of what is cached. */
const CACHE_MARKERS = ["cache_control", "cachePoint"];
const BASE64 = /^(data:[^,]*,)?[A-Za-z0-9+/]{1000}/;
/** Providers count a picture by its pixels. This is about what a photo comes to. */
const ATTACHMENT_TOKENS = 1_000;
const EXCERPT_CHARS = { before: 40, after: 120 };

const oneLine = (text: string) => text.replaceAll("\n", "↵").toWellFormed();
const isFields = (value: unknown): value is Fields => value instanceof Object;

/** In the order in which providers cache them: tools, the system prompt, messages. The other fields come first. */
export function partsOf(body: string): RequestPart[] {
  const rest: Fields = JSON.parse(body, (name, value) => (CACHE_MARKERS.includes(name) ? undefined : value));
  const take = (names: readonly string[]) =>
    names.flatMap((name) => {
      const value = rest[name];
      delete rest[name];
      return value ?? [];
    });
  const tools = take(TOOL_FIELDS).flatMap(toolsIn);
  const system = take(SYSTEM_FIELDS).filter((block) => textOf(block) !== "");
  return [
    ...tools.map((tool) => part("tool", nameOf(tool), jsonOf(tool), jsonOf(tool, 2))),
    ...system.map((block) => part("system", "system", textOf(block))),
    ...take(MESSAGE_FIELDS).map(messagePart),
  ].toSpliced(0, 0, { ...part("settings", "settings", jsonOf(rest, 2)), tokens: 0 });
}

/** The first part that is not as it was. From there on, nothing can be read from a prompt cache. */
export function changeOf(earlier: readonly RequestPart[], parts: readonly RequestPart[]): RequestChange {
  const isSame = (index: number) =>
    earlier[index]?.name === parts[index]?.name && earlier[index]?.text === parts[index]?.text;
  const differing = earlier.findIndex((_, index) => index > 0 && !isSame(index));
  const kept = differing < 0 ? earlier.length : differing;
  const keptTokens = tokensOf(parts.slice(0, kept));
  const [was, is] = [earlier, parts].map(([settings]): Fields => JSON.parse(settings?.text ?? "{}")) as [
    Fields,
    Fields,
  ];
  const settings = Object.keys({ ...was, ...is }).filter((name) => jsonOf(was[name]) !== jsonOf(is[name]));
  if (differing < 0) return { kept, keptTokens, settings };

  const [before = "", after = ""] = [earlier[kept]?.text, parts[kept]?.text];
  let at = 0;
  while (at < before.length && before[at] === after[at]) at += 1;
  const lead = `${at > EXCERPT_CHARS.before ? "…" : ""}${oneLine(before.slice(Math.max(0, at - EXCERPT_CHARS.before), at))}`;
  const excerpt = (text: string) =>
    `${oneLine(text.slice(at, at + EXCERPT_CHARS.after))}${text.length > at + EXCERPT_CHARS.after ? "…" : ""}`;
  const { kind, name } = (parts[kept] ?? earlier[kept]) as RequestPart;
  const place = parts.slice(0, kept).filter((other) => other.kind === kind).length + 1;
  const part =
    kind === "system" ? "the system prompt" : kind === "tool" ? `the tool ${name}` : `message ${place} (${name})`;
  return { kept, keptTokens, settings, broken: { part, lead, before: excerpt(before), after: excerpt(after) } };
}

/** A change in words. */
export function describeChange({ kept, keptTokens, settings, broken }: RequestChange, parts: readonly RequestPart[]) {
  const tokens = `about ${keptTokens.toLocaleString("en")} of ${tokensOf(parts).toLocaleString("en")} tokens`;
  const added = parts.length - kept;
  const news = broken
    ? `The prompt cache breaks at ${broken.part}, which changed. Only ${tokens} come before that.`
    : added > 0
      ? `It only adds to the last request: ${tokens} are as they were.`
      : "The prompt is the same as in the last request.";
  return settings.length > 0 ? `${news} Settings that changed: ${settings.join(", ")}.` : news;
}

export const tokensOf = (parts: readonly RequestPart[]) => parts.reduce((sum, { tokens }) => sum + tokens, 0);

/** At four bytes a token. */
function part(kind: RequestPart["kind"], name: string, sent: string, text = sent): RequestPart {
  const attachments = sent.match(/\[\d+ characters of base64]/g)?.length ?? 0;
  return { kind, name, text, tokens: Math.ceil(Buffer.byteLength(sent) / 4) + attachments * ATTACHMENT_TOKENS };
}

function messagePart(message: unknown): RequestPart {
  const { role, type, content, parts, ...rest } = isFields(message) ? message : ({ content: message } as Fields);
  const name = String(role ?? type ?? "user");
  const text = [content ?? parts, rest].map(textOf).filter(Boolean).join("\n");
  return part(name === "system" || name === "developer" ? "system" : "message", name, text);
}

/** Gemini and Bedrock list their tools one level down. */
function toolsIn(value: unknown): unknown[] {
  const inner = isFields(value) && (value.functionDeclarations ?? value.tools);
  return Array.isArray(inner) ? inner : [value];
}

function nameOf(tool: unknown): string {
  if (!isFields(tool)) return "tool";
  const inner = tool.function ?? tool.toolSpec;
  return inner ? nameOf(inner) : String(tool.name ?? tool.type ?? Object.keys(tool));
}

/** Text as it reads, and any other block as JSON. */
function textOf(content: unknown): string {
  if (!isFields(content)) return String(content ?? "");
  if (Array.isArray(content)) return content.map(textOf).filter(Boolean).join("\n");
  if (typeof content.text === "string" || content.parts) return textOf(content.text ?? content.parts);
  return Object.keys(content).length > 0 ? jsonOf(content) : "";
}

function jsonOf(value: unknown, indent?: number): string {
  const shorten = (name: string, field: unknown) =>
    typeof field === "string" && BASE64.test(field) && !/signature|encrypted/i.test(name)
      ? `[${field.length} characters of base64]`
      : field;
  return JSON.stringify(value, shorten, indent);
}
