// Markdown as a flat list of styled text. Unlike markup, it can be cut anywhere and both halves stay well formed.
import MarkdownIt, { type Token } from "markdown-it";
import cjkFriendly from "markdown-it-cjk-friendly";

export type Mark =
  | { readonly kind: "bold" | "italic" | "strike" | "code" | "quote" }
  | { readonly kind: "block"; readonly language: string }
  | { readonly kind: "link"; readonly href: string; readonly bare: boolean };

export interface Span {
  readonly text: string;
  /** Outermost first, and no kind twice. Neighbours inside one element share the very same mark. */
  readonly marks: readonly Mark[];
}

// A reference and its definition may land in different replies, so both stay text.
const parser = new MarkdownIt({ linkify: true }).disable("reference").use(cjkFriendly);
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
parser.normalizeLinkText = (url) => url;

/** Other targets mean something to a platform: Slack reads `!channel` as a call to everyone. */
const WEB_LINK = /^(https?:\/\/|mailto:)\S{1,1000}$/i;
const WIDEST_PADDED_CELL = 40;
const STYLES = { strong: "bold", em: "italic", s: "strike", heading: "bold", blockquote: "quote" } as const;

export function parseMarkdown(markdown: string): Span[] {
  const { spans } = new Flattener(parser.parse(markdown, {}));
  // An answer such as `#` is markup around nothing, yet it is the answer.
  return spans.some(({ text }) => text.trim()) ? spans : [{ text: markdown.trim(), marks: [] }];
}

class Flattener {
  readonly spans: Span[] = [];
  /** Elements that are open. One that adds no style holds its place as undefined. */
  private readonly open: (Mark | undefined)[] = [];
  /** Line breaks owed before the next text. */
  private gap = "";
  private bullet = "";
  private listDepth = 0;
  private unlinkedTarget = "";
  private table?: string[][];

  constructor(tokens: readonly Token[]) {
    for (const token of tokens) this.read(token);
  }

  private read(token: Token) {
    const style = STYLES[token.type.replace(/_(open|close)$/, "") as keyof typeof STYLES];
    if (style && token.nesting > 0) this.enter({ kind: style });
    else if (style) this.open.pop();

    switch (token.type) {
      case "inline":
        if (this.table) this.table.at(-1)?.push(plainText(token));
        else for (const child of token.children ?? []) this.read(child);
        return;
      case "text":
        return this.write(token.content);
      case "softbreak":
      case "hardbreak":
        return this.write("\n");
      case "code_inline": {
        // Telegram allows no style around code, so only a quote or a link outlasts it.
        const kept = this.marks().filter(({ kind }) => kind === "quote" || kind === "link");
        return this.write(token.content, kept.at(-1)?.kind === "link" ? this.marks() : [...kept, { kind: "code" }]);
      }
      case "link_open":
        return this.openLink(String(token.attrGet("href")), token.info === "auto");
      case "link_close":
        return this.closeLink();
      case "image":
        this.openLink(String(token.attrGet("src")), false);
        this.write(token.content);
        return this.closeLink();
      case "fence":
      case "code_block":
        return this.writeBlock(token.content.replace(/\n$/, ""), /^[\w#+.-]{0,32}/.exec(token.info.trim())?.[0]);
      case "hr":
        this.write("———");
        return this.breakLine("\n\n");
      case "bullet_list_open":
      case "ordered_list_open":
        this.listDepth++;
        return this.flushBullet();
      case "list_item_open":
        this.bullet = `${"  ".repeat(this.listDepth - 1)}${token.info ? `${token.info}.` : "•"} `;
        return;
      case "list_item_close":
        return this.flushBullet();
      case "bullet_list_close":
      case "ordered_list_close":
        return this.breakLine(--this.listDepth ? "\n" : "\n\n");
      case "paragraph_close":
      case "heading_close":
        return this.breakLine(token.hidden ? "\n" : "\n\n");
      case "tr_open":
        this.table ??= [];
        this.table.push([]);
        return;
      case "table_close":
        this.writeBlock(alignColumns(this.table ?? []));
        this.table = undefined;
    }
  }

  private marks() {
    return this.open.filter((mark) => mark !== undefined);
  }

  private enter(mark: Mark) {
    this.open.push(this.open.some((outer) => outer?.kind === mark.kind) ? undefined : mark);
  }

  private openLink(href: string, bare: boolean) {
    if (WEB_LINK.test(href)) return this.enter({ kind: "link", href, bare });
    this.open.push(undefined);
    this.unlinkedTarget = bare ? "" : href;
  }

  private closeLink() {
    const mark = this.open.at(-1);
    if (mark?.kind === "link" && !this.spans.at(-1)?.marks.includes(mark)) this.write(mark.href);
    this.open.pop();
    if (this.unlinkedTarget) this.write(` (${this.unlinkedTarget})`);
    this.unlinkedTarget = "";
  }

  private writeBlock(text: string, language = "") {
    this.flushBullet();
    if (text.trim()) this.write(text, [{ kind: "block", language }]);
    this.breakLine("\n\n");
  }

  /** Gives a line of its own to the bullet of an item that does not start with text. */
  private flushBullet() {
    if (!this.bullet) return;
    const bullet = this.bullet.trimEnd();
    this.bullet = "";
    this.write(bullet);
    this.breakLine("\n");
  }

  private breakLine(gap: string) {
    if (gap.length > this.gap.length) this.gap = gap;
  }

  private write(text: string, marks: readonly Mark[] = this.marks()) {
    if (!text) return;
    const last = this.spans.at(-1);
    if (last && this.gap) this.spans.push({ text: this.gap, marks: marks.filter((mark) => last.marks.includes(mark)) });
    if (this.bullet) this.spans.push({ text: this.bullet, marks: marks.filter(({ kind }) => kind === "quote") });
    this.spans.push({ text, marks });
    this.gap = this.bullet = "";
  }
}

function plainText(cell: Token): string {
  const { spans } = new Flattener([cell]);
  const texts = spans.map(({ text, marks }, index) => {
    const link = marks.find((mark) => mark.kind === "link");
    return link && !link.bare && !spans[index + 1]?.marks.includes(link) ? `${text} (${link.href})` : text;
  });
  return texts.join("");
}

/** No platform here draws tables, so they become columns in a fixed-width block. */
function alignColumns(rows: readonly string[][]): string {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((widest, row) => Math.max(widest, Math.min(row[column]?.length ?? 0, WIDEST_PADDED_CELL)), 0),
  );
  const line = (row: string[]) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(" | ");
  const lines = rows.map((row) => line(row).trimEnd());
  return lines.toSpliced(1, 0, widths.map((width) => "-".repeat(width)).join("-|-")).join("\n");
}
