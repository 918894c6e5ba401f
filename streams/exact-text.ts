// Replies lose the white space at their cuts and gain fence lines. This notes the difference, and undoes it.
import type { Cut, Reply } from "./reply.ts";

const PARAGRAPH_BREAK = "\n\n";
/** All that a cut may add, drop or move: fence lines, indentation and quote marks. */
const LAYOUT = /([`~]{3}[^\n]*|[\s>]+|[`~])/;

/** The answer with its own white space and no cuts, from a run's replies. */
export function exactText(replies: readonly Reply[]): string {
  return replies.reduce((whole, reply) => whole + exactPiece(reply, whole === ""), "");
}

/** One reply's part of that. */
export function exactPiece({ text, cut }: Reply, isFirst: boolean): string {
  if (text === "") return "";
  let piece = isFirst ? "" : (cut?.gap ?? PARAGRAPH_BREAK);
  let from = 0;
  for (const [at, length, original] of cut?.edits ?? []) {
    piece += text.slice(from, at) + original;
    from = at + length;
  }
  return piece + text.slice(from);
}

/** `source` is the reply's part of the exact text, with the white space before it. Undefined for a plain paragraph. */
export function cutOf(text: string, source: string): Cut | undefined {
  const own = source.trimStart();
  const gap = source.slice(0, source.length - own.length);
  if (own !== text) return { gap, edits: editsBetween(text, own) };
  return gap === PARAGRAPH_BREAK ? undefined : { gap };
}

/** The words are the same in both, so the edits hold only layout. */
function editsBetween(text: string, source: string): NonNullable<Cut["edits"]> {
  const [ours, theirs] = [piecesOf(text), piecesOf(source)];
  const edits: [number, number, string][] = [];
  let at = 0;
  for (let index = 0; index < Math.max(ours.length, theirs.length); index++) {
    const [piece = "", original = ""] = [ours[index], theirs[index]];
    if (piece !== original) edits.push([at, piece.length, original]);
    at += piece.length;
  }
  return edits;
}

/** Layout and words in turn, beginning and ending with layout, which may be empty. */
function piecesOf(text: string): string[] {
  const pieces = [""];
  for (const [index, piece] of text.split(LAYOUT).entries()) {
    if (index % 2 === 1) pieces[pieces.length - 1] += piece;
    else if (piece !== "") pieces.push(piece, "");
  }
  return pieces;
}
