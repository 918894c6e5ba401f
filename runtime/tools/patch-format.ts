// The patch format that OpenAI's models are trained to write:
//
//   *** Begin Patch
//   *** Update File: src/app.py
//   @@ def greet():
//   -    print("hi")
//   +    print("hello")
//   *** End Patch
import { lineEnding, plainSigns } from "./text-files.ts";

interface Hunk {
  /** The `@@` lines: each is sought after the one before, and the hunk after the last. */
  readonly anchors: string[];
  readonly lines: { readonly mark: string; readonly text: string }[];
  atEnd: boolean;
}

export type FileChange =
  | { readonly kind: "Add"; readonly path: string; text: string }
  | { readonly kind: "Delete"; readonly path: string }
  | { readonly kind: "Update"; readonly path: string; moveTo?: string; readonly hunks: Hunk[] };

export function parsePatch(patch: string): FileChange[] {
  const lines = patch.split(/\r?\n/);
  const begin = lines.findIndex((line) => line.trim() === "*** Begin Patch");
  const end = lines.findLastIndex((line) => line.trim() === "*** End Patch");
  if (begin === -1 || end < begin) throw new Error('A patch runs from "*** Begin Patch" to "*** End Patch".');

  const changes: FileChange[] = [];
  for (let at = begin + 1; at < end; at++) {
    const line = lines[at] ?? "";
    const [, kind, path = ""] = /^\*\*\* (Add|Delete|Update) File: +([^ ].*)$/.exec(line.trimEnd()) ?? [];
    if (kind === "Add") changes.push({ kind, path, text: "" });
    else if (kind === "Delete") changes.push({ kind, path });
    else if (kind === "Update") changes.push({ kind, path, hunks: [] });
    else if (line === "" && /^(\*\*\* |@@)/.test(lines[at + 1] ?? "")) continue;
    else if (!takeLine(changes.at(-1), line)) {
      throw new Error(`Line ${at + 1} of the patch is neither a header nor marked with "+", "-" or a space: ${line}`);
    }
  }
  if (changes.length === 0) throw new Error("The patch changes no file.");
  return changes;
}

function takeLine(change: FileChange | undefined, line: string): boolean {
  if (change?.kind === "Add" && /^(\+|$)/.test(line)) {
    change.text += `${line.slice(1)}\n`;
    return true;
  }
  if (change?.kind !== "Update") return line === "";
  if (line.startsWith("*** Move to: ")) {
    change.moveTo = line.slice("*** Move to: ".length).trim();
    return true;
  }

  let hunk = change.hunks.at(-1);
  if (!hunk || (line.startsWith("@@") && hunk.lines.length > 0)) {
    hunk = { anchors: [], lines: [], atEnd: false };
    change.hunks.push(hunk);
  }
  if (line.startsWith("@@")) {
    // A unified diff's line numbers say nothing here.
    const anchor = line.replace(/^@@( -[\d,]+ \+[\d,]+ @@.*)?/, "").trim();
    if (anchor) hunk.anchors.push(anchor);
  } else if (line.trim() === "*** End of File") hunk.atEnd = true;
  else if (/^([ +-]|$)/.test(line)) hunk.lines.push({ mark: line[0] ?? " ", text: line.slice(1) });
  else return line.startsWith("\\ No newline");
  return true;
}

/** The search is synchronous, and quadratic at worst. */
const MAX_COMPARISONS = 20_000_000;

/** From exact to lenient. Lines of context are kept as the file has them, so leniency changes nothing by itself. */
const READINGS: readonly ((line: string) => string)[] = [
  (line) => line.replace(/\r?\n$/, ""),
  (line) => line.trimEnd(),
  (line) => line.trim(),
  (line) => plainSigns(line).trim(),
];

export function applyHunks(original: string, hunks: readonly Hunk[], path: string): string {
  const mark = original.startsWith("\uFEFF") ? "\uFEFF" : "";
  const body = original.slice(mark.length);
  const ending = lineEnding(body);
  const unterminated = body !== "" && !body.endsWith("\n");
  const lines: string[] = (unterminated ? body + ending : body).match(/[^\n]*\n/g) ?? [];
  const views: string[][] = [];
  let comparisons = 0;

  function seek(sought: readonly string[], from: number, atEnd = false): number {
    const last = lines.length - sought.length;
    for (const [index, read] of READINGS.entries()) {
      views[index] ??= lines.map(read);
      const seen = views[index];
      const wanted = sought.map(read);
      for (let at = atEnd ? Math.max(from, last) : from; at <= last; at++) {
        const differing = wanted.findIndex((line, offset) => seen[at + offset] !== line);
        if (differing === -1) return at;
        comparisons += differing + 1;
        if (comparisons > MAX_COMPARISONS) throw new Error(`${path} is too large and repetitive for this patch.`);
      }
    }
    return -1;
  }

  /** An anchor may be only the start of its line: `class Shop` for `class Shop(Base):`. */
  function seekAnchor(anchor: string, from: number): number {
    const at = seek([anchor], from);
    const begins = (line: string) => line.startsWith(anchor) && !/\w/.test(line.charAt(anchor.length));
    return at !== -1 ? at : lines.findIndex((line, index) => index >= from && begins(line.trimStart()));
  }

  let text = mark;
  let copied = 0;
  for (const hunk of hunks) {
    const missing = (sought: readonly string[]) => new Error(`These lines are not in ${path}:\n${sought.join("\n")}`);
    let from = copied;
    for (const anchor of hunk.anchors) {
      const at = seekAnchor(anchor, from);
      // Models name the same function again for a second hunk inside it.
      if (at !== -1) from = at + 1;
      else if (seekAnchor(anchor, 0) === -1) throw missing([anchor]);
    }
    const old = hunk.lines.filter((line) => line.mark !== "+").map((line) => line.text);
    const appends = old.length === 0 && (hunk.atEnd || hunk.anchors.length === 0);
    let at = appends ? lines.length : seek(old, from, hunk.atEnd);
    // They also repeat the anchor as the first line of context.
    if (at === -1 && from > copied) at = seek(old, from - 1, hunk.atEnd);
    // And they take the file's last line break for the start of one more line.
    const endsBlank =
      old.length > 1 && old.at(-1) === "" && hunk.lines.findLast(({ mark }) => mark !== "+")?.mark === " ";
    if (at === -1 && endsBlank) at = seek(old.slice(0, -1), from, true);
    if (at === -1) throw missing(old);

    text += lines.slice(copied, at).join("");
    for (const line of hunk.lines) {
      if (line.mark === "+") text += line.text + ending;
      else if (line.mark === " ") text += lines[at++] ?? "";
      else at++;
    }
    copied = at;
  }
  text += lines.slice(copied).join("");
  return unterminated ? text.replace(/\r?\n$/, "") : text;
}
