// Only the terminal's own sixteen colours, so that light and dark schemes both work.
import type { EditorTheme, MarkdownTheme, SelectListTheme } from "@earendil-works/pi-tui";
import { painter } from "../paint.ts";

export const bold = painter("bold");
export const dim = painter("dim");
export const accent = painter("cyan");
export const good = painter("green");
export const caution = painter("yellow");
export const bad = painter("red");

export const listTheme: SelectListTheme = {
  selectedPrefix: accent,
  selectedText: accent,
  description: dim,
  scrollInfo: dim,
  noMatch: () => dim("  Nothing matches."),
};

export const editorTheme: EditorTheme = { borderColor: dim, selectList: listTheme };

export const markdownTheme: MarkdownTheme = {
  heading: bold,
  link: accent,
  linkUrl: dim,
  code: accent,
  codeBlock: (text) => text,
  codeBlockBorder: dim,
  quote: dim,
  quoteBorder: dim,
  hr: dim,
  // pi-tui tells a nested list by its cyan bullet.
  listBullet: accent,
  bold,
  italic: painter("italic"),
  strikethrough: painter("strikethrough"),
  underline: painter("underline"),
};
