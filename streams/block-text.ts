import type { Draft } from "./draft.ts";
import { BEFORE_TEXT, closingLine, continuesFence, type Fence, readLine } from "./line.ts";

/**
 * The draft up to `end` as a message of its own. A chat reads it without the blocks around it, so each line is read
 * a second time in that way, and the fences are made to open and close where they do in the whole text.
 */
export function blockText(draft: Draft, end: number): string {
  const { margin, reopening } = draft;
  const body = draft.text.slice(margin, end);
  if (reopening === "" && !body.includes("```") && !body.includes("~~~")) return body;

  const block = new Alone();
  const [opening, prefix = ""] = reopening.split("\n");
  if (opening) block.open(opening, draft.reopenedFence);
  for (const { start, end: rowEnd, line } of draft.allRows()) {
    if (start > end) break;
    const text = draft.text.slice(Math.max(start, margin), Math.min(rowEnd, end));
    if (start === 0 && draft.beginsMidLine) block.addCode(prefix + text);
    else if (continuesFence(line)) block.addCode(text, line.kind === "close");
    else if (line.kind === "open") block.open(text, line.fence);
    else block.addProse(text, line.kind === "indented");
  }
  block.close();
  return block.lines.join("\n");
}

/** A block's lines, read with nothing before them. */
class Alone {
  readonly lines: string[] = [];
  private last = BEFORE_TEXT;
  /** The open fence as it is in the whole text. */
  private original: Fence | undefined;

  /** Deep in a list whose start is in another block, a fence is indented too far to count, and moves to the left. */
  open(text: string, original: Fence | undefined): void {
    this.close();
    this.original = original;
    const opens = readLine(this.last, text).kind === "open";
    this.add(opens ? text : text.trimStart().replace(/^[^`~]+/, (markers) => markers.replace(/\s+/g, " ")));
  }

  addCode(text: string, closes = false): void {
    const { fence } = this.last;
    const from = this.original?.prefix;
    const line = fence && from !== undefined && from !== fence.prefix ? fence.prefix + afterPrefix(text, from) : text;
    if (closes && fence && readLine(this.last, line).kind !== "close") this.close();
    else this.add(line);
  }

  addProse(text: string, isIndentedCode: boolean): void {
    this.close();
    this.add(!isIndentedCode && readLine(this.last, text).kind === "indented" ? text.trimStart() : text);
  }

  close(): void {
    if (this.last.fence) this.add(closingLine(this.last.fence));
    this.original = undefined;
  }

  private add(text: string): void {
    this.lines.push(text);
    this.last = readLine(this.last, text);
  }
}

/** Takes off as much of a fence's prefix as the line has. */
function afterPrefix(text: string, prefix: string): string {
  let at = 0;
  for (let column = 0; column < prefix.length; column++) {
    if (text[at] === "\t") column += 3 - (column % 4);
    else if (text[at] !== prefix[column]) continue;
    at++;
  }
  return text.slice(at);
}
