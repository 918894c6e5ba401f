import type { Mark, Span } from "./markdown.ts";

/** How one platform writes text and styles. */
export interface Dialect {
  escape(text: string, marks: readonly Mark[]): string;
  wrap(mark: Mark, inner: string): string;
  /** Its markers count only at the edge of a word, and it finds no such edge in scripts that use no spaces. */
  readonly needsSpaces?: boolean;
}

export const ZERO_WIDTH_SPACE = "\u200b";

const MARKED = new Set<string | undefined>(["bold", "italic", "strike", "code"]);
/** Chinese, Japanese, Korean and Thai, with their punctuation. */
const UNSPACED = String.raw`[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{scx=Hang}\p{sc=Thai}\u3001-\u303f\uff01-\uffef]`;
const STARTS_UNSPACED = new RegExp(`^${UNSPACED}`, "u");
const ENDS_UNSPACED = new RegExp(`${UNSPACED}$`, "u");

export function toMarkup(spans: readonly Span[], dialect: Dialect, depth = 0): string {
  const groups: Span[][] = [];
  for (const span of spans) {
    const group = groups.at(-1);
    if (group && group[0]?.marks[depth] === span.marks[depth]) group.push(span);
    else groups.push([span]);
  }
  const written = groups.map((group) => {
    const marks = group[0]?.marks ?? [];
    const mark = marks[depth];
    if (mark) return dialect.wrap(mark, toMarkup(group, dialect, depth + 1));
    return dialect.escape(group.map(({ text }) => text).join(""), marks);
  });
  const isStyled = (index: number) => MARKED.has(groups[index]?.[0]?.marks[depth]?.kind);
  const needsSpace = (before = "", after: string, index: number) =>
    (isStyled(index) && ENDS_UNSPACED.test(before.slice(-2)) && /^\S/.test(after)) ||
    (isStyled(index - 1) && STARTS_UNSPACED.test(after) && /\S/.test(before.slice(-1)));
  return written
    .map((text, index) => (dialect.needsSpaces && needsSpace(written[index - 1], text, index) ? ` ${text}` : text))
    .join("");
}

export function escapeAngles(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

export function unescapeAngles(text: string): string {
  return text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
}

/** A link where its label cannot hide the target. */
export function spellOut(label: string, href: string): string {
  return label === href ? label : `${label} (${href})`;
}

/** Markers such as `*` count only within a line, and only next to text. */
export function surround(marker: string, inner: string): string {
  return inner.replace(/\S(?:.*\S)?/g, (line) => marker + line + marker);
}

/** These platforms have no longer fence, so backticks that would open or close one are kept apart. */
export function partBackticks(text: string, runs = /`{3,}/g): string {
  return text.replace(runs, (ticks) => [...ticks].join(ZERO_WIDTH_SPACE));
}

export function fence(code: string, language = ""): string {
  return `\`\`\`${language}\n${partBackticks(code)}\n\`\`\``;
}

export function quote(inner: string): string {
  return `> ${inner.replaceAll("\n", "\n> ")}`;
}

/** Slack and WhatsApp cannot escape a backtick, so outside a block each is kept from joining the next. */
export function escapeLightly(text: string, marks: readonly Mark[]): string {
  return marks[0]?.kind === "block" ? text : text.replaceAll("`", `\`${ZERO_WIDTH_SPACE}`);
}

/** The styles that Slack and WhatsApp write alike. */
export function wrapLightly(mark: Exclude<Mark, { kind: "link" }>, inner: string): string {
  if (mark.kind === "block") return fence(inner);
  if (mark.kind === "quote") return quote(inner);
  if (mark.kind === "code" && inner.includes("`")) return inner;
  return surround({ bold: "*", italic: "_", strike: "~", code: "`" }[mark.kind], inner);
}
