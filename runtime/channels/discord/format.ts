import { type Dialect, fence, partBackticks, quote, surround, toMarkup, ZERO_WIDTH_SPACE } from "../markup.ts";
import type { Format } from "../split.ts";

/** What Discord would take for markup. An underscore inside a word is not, and custom emoji have them. */
const SPECIAL = /[\\*~`]|(?<![a-z\d])_|_(?![a-z\d])|\](?=\()|^(?:>|#|-#)/gim;

const markdown: Dialect = {
  escape(text, marks) {
    const literal = marks.some(
      (mark) => mark.kind === "code" || mark.kind === "block" || ("bare" in mark && mark.bare),
    );
    return literal ? text : text.replace(SPECIAL, (char) => `\\${char}${char === "`" ? ZERO_WIDTH_SPACE : ""}`);
  },
  wrap(mark, inner) {
    switch (mark.kind) {
      case "block":
        return fence(inner, mark.language);
      case "quote":
        return quote(inner);
      case "code":
        if (!inner.includes("`")) return `\`${inner}\``;
        // Next to another span's backtick, two would make a fence.
        return ["", `\`\` ${partBackticks(inner, /`{2,}/g)} \`\``, ""].join(ZERO_WIDTH_SPACE);
      case "link":
        if (mark.bare) return inner.replaceAll("`", "%60");
        // Discord does not mask a link whose label is itself an address.
        if (/https?:\/\//.test(inner)) return inner === mark.href ? inner : `${inner} (<${mark.href}>)`;
        return `[${inner}](<${mark.href}>)`;
      default:
        return surround({ bold: "**", italic: "*", strike: "~~" }[mark.kind], inner);
    }
  },
};

export const discordFormat: Format = { maxChars: 2000, render: (spans) => toMarkup(spans, markdown) };
