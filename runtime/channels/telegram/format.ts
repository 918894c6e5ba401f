import { type Dialect, escapeAngles, spellOut, toMarkup, unescapeAngles } from "../markup.ts";
import type { Format } from "../split.ts";

const TAGS = { bold: "b", italic: "i", strike: "s", code: "code", quote: "blockquote" };
/** Telegram drops the entities after these, and with them the targets of links. */
const MAX_ENTITIES = 100;
/** Telegram drops any other target without a word, such as `http://localhost:3000`. */
const LINKABLE = /^https?:\/\/[^/?#]*\w\.\w/i;

const html: Dialect = {
  escape: escapeAngles,
  wrap(mark, inner) {
    if (mark.kind === "link") {
      const href = escapeAngles(mark.href);
      if (LINKABLE.test(href)) return `<a href="${href}">${inner}</a>`;
      return mark.bare ? inner : spellOut(inner, href);
    }
    if (mark.kind !== "block") return `<${TAGS[mark.kind]}>${inner}</${TAGS[mark.kind]}>`;
    return `<pre>${mark.language ? `<code class="language-${mark.language}">${inner}</code>` : inner}</pre>`;
  },
};

export const telegramFormat: Format = {
  maxChars: 4096,
  render: (spans) => toMarkup(spans, html),
  fullness: (message) => (message.split("</").length - 1) / MAX_ENTITIES,
};

/** A message of `telegramFormat` as plain text, which is never longer. */
export function withoutMarkup(message: string): string {
  const unlinked = message.replace(/<a href="([^"]*)">(.*?)<\/a>/gs, (_, href, label) => spellOut(label, href));
  return unescapeAngles(unlinked.replace(/<[^>]*>/g, ""));
}
