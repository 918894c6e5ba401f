// The things that a conversation shows. All text from outside passes through `printable` here.
import { stripVTControlCharacters } from "node:util";
import { Markdown, truncateToWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { shorten } from "../../streams/graphemes.ts";
import { plural } from "../figures.ts";
import { printable, printableLine } from "../printable.ts";
import { accent, bad, bold, caution, dim, good, markdownTheme } from "./theme.ts";

const MAX_OUTPUT_LINES = 20;
const MAX_OUTPUT_CHARS = 4000;

export type Entry =
  | {
      readonly kind: "user" | "steering" | "answer" | "unfinished" | "note" | "notice" | "error" | "approval";
      readonly text: string;
    }
  | { readonly kind: "reasoning"; readonly text: string }
  | { readonly kind: "tool"; readonly text: string; readonly output?: string; readonly isError?: boolean };

/** Steps of the work stand close together. Everything else is set off by an empty line. */
export function isStep({ kind }: Entry): boolean {
  return kind === "reasoning" || kind === "tool" || kind === "notice";
}

export function renderEntry(entry: Entry, width: number, unfolded: boolean): string[] {
  const { text } = entry;
  switch (entry.kind) {
    case "user":
      return hanging(accent("›"), text, width, bold);
    case "steering":
      return hanging(dim("›"), `${text} (waiting)`, width, dim);
    case "answer":
      return markdown(text, width);
    case "unfinished":
    case "note":
      return hanging(" ", text, width, dim);
    case "notice":
      return hanging(caution("!"), text, width, caution);
    case "approval":
      return hanging(caution("?"), text, width, (line) => line);
    case "error":
      return hanging(bad("✗"), text, width, bad);
    case "reasoning":
      if (unfolded) return [dim("▾ Reasoning"), ...hanging(" ", text.trim(), width, dim)];
      return [dim(truncateToWidth(`▸ Reasoning: ${printableLine(text.slice(0, 2 * width)).trim()}`, width, "…"))];
    case "tool": {
      const mark = entry.output === undefined ? caution("•") : entry.isError ? bad("✗") : good("✓");
      if (!unfolded) return [`${mark} ${dim(truncateToWidth(printableLine(text), width - 2, "…"))}`];
      return [...hanging(mark, text, width, dim), ...(entry.output ? hanging(" ", entry.output, width, dim) : [])];
    }
  }
}

/** The start of a tool's output, which is all that is kept for the screen. */
export function excerpt(output: string): string {
  const lines = stripVTControlCharacters(output).trimEnd().split("\n");
  const shown = shorten(lines.slice(0, MAX_OUTPUT_LINES).join("\n"), MAX_OUTPUT_CHARS);
  const more = lines.length - MAX_OUTPUT_LINES;
  return more > 0 ? `${shown}\n… ${plural(more, "more line")}` : shown;
}

function hanging(mark: string, text: string, width: number, style: (text: string) => string): string[] {
  const lines = wrapTextWithAnsi(printable(text).replaceAll("\t", "   "), width - 2);
  return lines.map((line, index) => `${index === 0 ? mark : " "} ${style(line)}`);
}

function markdown(text: string, width: number): string[] {
  try {
    const lines = new Markdown(printable(text), 0, 0, markdownTheme).render(width - 2);
    return lines.map((line) => `  ${line.trimEnd()}`);
  } catch {
    // Quotes or lists nested thousands deep overflow the parser's stack.
    return hanging(" ", text, width, (line) => line);
  }
}
