// Writes a page as Markdown or plain text, in one pass.
import type { Page, PageElement, PageNode } from "./page-reader.ts";

const PARAGRAPHS = /^(p|h[1-6]|blockquote|pre|table|dl|figure|hr|section|article|header|footer|main|nav|aside|form)$/;
const LINES = /^(div|br|li|ul|ol|tr|td|th|dt|dd|caption|figcaption|summary|details|option|address)$/;
const EMPHASIS = new Map(Object.entries({ b: "**", strong: "**", i: "*", em: "*", code: "`", del: "~~", s: "~~" }));
const MAX_URL_CHARS = 1000;
/** A long base address would otherwise multiply the size of a page that is all links. */
const MAX_LINKS = 5000;
const MAX_INDENT_CHARS = 16;

export function pageText(page: Page, url: string, markdown: boolean): string {
  const base = webAddress(page.base ?? url, url);
  const parts: string[] = [];
  let indent = "";
  let inRow = false;
  let links = 0;
  // Breaks, spaces and opening marks are owed until there is text to write, so empty elements leave nothing.
  let owed = { breaks: 0, space: false, marks: "", indent };

  function write(text: string) {
    if (owed.breaks && parts.length) parts.push("\n".repeat(owed.breaks));
    if (owed.breaks || !parts.length) parts.push((owed.marks ? owed.indent : indent).slice(0, MAX_INDENT_CHARS));
    else if (owed.space) parts.push(" ");
    parts.push(owed.marks + text);
    owed = { breaks: 0, space: false, marks: "", indent };
  }

  function lineBreak(count: number) {
    if (inRow) owed.space = true;
    else owed.breaks = Math.max(owed.breaks, count);
  }

  function marked(open: string, close: string, children: readonly PageNode[], hanging = "") {
    const before = { marks: owed.marks, indent, written: parts.length };
    if (!owed.marks) owed.indent = indent;
    owed.marks += open;
    indent += hanging;
    children.forEach(visit);
    indent = before.indent;
    if (parts.length === before.written) owed.marks = before.marks;
    else parts.push(close);
  }

  function words(text: string) {
    const collapsed = text.replace(/\s+/g, " ");
    owed.space ||= collapsed.startsWith(" ");
    if (collapsed.trim()) write(inRow ? collapsed.trim().replaceAll("|", "\\|") : collapsed.trim());
    owed.space ||= collapsed.endsWith(" ");
  }

  function list({ tag, value, children }: PageElement) {
    let number = Number.parseInt(value ?? "", 10) || 1;
    for (const item of children) {
      if (typeof item === "string" || item.tag !== "li") visit(item);
      else {
        const bullet = tag === "ol" ? `${number++}. ` : "- ";
        lineBreak(1);
        marked(bullet, "", item.children, " ".repeat(bullet.length));
      }
    }
  }

  function row(cells: readonly PageElement[]) {
    for (const cell of cells) {
      write("|");
      inRow = true;
      owed.space = true;
      cell.children.forEach(visit);
      inRow = false;
      owed.space = true;
    }
    write("|");
    if (markdown && cells.every(({ tag }) => tag === "th")) parts.push(`\n|${" --- |".repeat(cells.length)}`);
  }

  function preformatted(element: PageElement) {
    const code = textOf(element)
      .replace(/^\r?\n/, "")
      .trimEnd();
    const longest = (code.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
    const fence = "`".repeat(longest + 1);
    if (code) write(markdown ? `${fence}\n${code}\n${fence}` : code);
  }

  function element(node: PageElement) {
    const { tag, value, children } = node;
    if (tag === "pre") return preformatted(node);
    if (tag === "ul" || tag === "ol") return list(node);
    if (tag === "sup") return marked("^", "", children);
    if (tag === "tr") {
      const cells = children.filter((child) => typeof child !== "string");
      // A row with one cell, or with a table in it, is only there for layout.
      if (cells.length > 1 && !cells.some(holdsTable)) return row(cells);
    }
    if (!markdown) return children.forEach(visit);
    if (/^h[1-6]$/.test(tag)) return marked(`${"#".repeat(Number(tag[1]))} `, "", children);
    if (tag === "blockquote") return marked("> ", "", children, "> ");
    const isLink = (tag === "a" || tag === "img") && value && !value.startsWith("#");
    const target = isLink && links++ < MAX_LINKS && webAddress(value, base);
    if (target) return marked(tag === "a" ? "[" : "![", `](${target})`, children);
    const mark = EMPHASIS.get(tag);
    return mark ? marked(mark, mark, children) : children.forEach(visit);
  }

  function visit(node: PageNode): void {
    if (typeof node === "string") words(node);
    else {
      const breaks = PARAGRAPHS.test(node.tag) ? 2 : LINES.test(node.tag) ? 1 : 0;
      if (breaks) lineBreak(breaks);
      element(node);
      if (breaks) lineBreak(breaks);
    }
  }

  if (page.title.trim()) visit({ tag: "p", children: ["Title: ", page.title] });
  visit(page.content);
  return parts.join("");
}

function textOf(node: PageNode): string {
  if (typeof node === "string") return node;
  return node.tag === "br" ? "\n" : node.children.map(textOf).join("");
}

function holdsTable(node: PageNode): boolean {
  return typeof node !== "string" && (node.tag === "table" || node.tag === "tr" || node.children.some(holdsTable));
}

function webAddress(link: string, base: string | undefined): string | undefined {
  const href = URL.canParse(link, base) ? new URL(link, base).href : "";
  return /^(https?|mailto):/.test(href) && href.length <= MAX_URL_CHARS ? href : undefined;
}
