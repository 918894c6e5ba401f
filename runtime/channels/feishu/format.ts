import type { Span } from "../markdown.ts";
import { ZERO_WIDTH_SPACE } from "../markup.ts";
import type { Format } from "../split.ts";

const STYLES: Readonly<Record<string, string>> = { bold: "bold", italic: "italic", strike: "lineThrough" };

/** A request may be 30 KB, and holds the post as JSON within JSON. */
const MAX_BYTES = 29_000;

/** A rich-text post: lines of elements. Text in them is data, where in an `md` element it would be markup. */
function toPost(spans: readonly Span[]): string {
  const lines: object[][] = [[]];
  for (const { text, marks } of spans) {
    const [outer] = marks;
    if (outer?.kind === "block") {
      const language = outer.language.toUpperCase() || undefined;
      lines.at(-1)?.push({ tag: "code_block", language, text });
      continue;
    }
    const link = marks.find((mark) => mark.kind === "link");
    const style = marks.flatMap(({ kind }) => STYLES[kind] ?? []);
    const shown = marks.at(-1)?.kind === "code" ? `\`${text}\`` : text;
    // `<at user_id="all">` calls everyone in Feishu's other formats, so it is not left whole in this one either.
    const harmless = shown.replace(/<(?=at\b)/gi, `<${ZERO_WIDTH_SPACE}`);
    for (const [index, piece] of harmless.split("\n").entries()) {
      if (index > 0) lines.push([]);
      const line = lines.at(-1);
      if (!line || !piece) continue;
      if (line.length === 0 && outer?.kind === "quote") line.push({ tag: "text", text: "> " });
      line.push({
        ...(link ? { tag: "a", href: link.href } : { tag: "text" }),
        text: piece,
        ...(style[0] && { style }),
      });
    }
  }
  const content = lines.map((line) => (line.length > 0 ? line : [{ tag: "text", text: "" }]));
  return JSON.stringify({ zh_cn: { content } });
}

export const feishuFormat: Format = {
  maxChars: MAX_BYTES,
  render: toPost,
  fullness: (post) => Buffer.byteLength(JSON.stringify(post)) / MAX_BYTES,
};
