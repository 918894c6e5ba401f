import { type Dialect, escapeLightly, spellOut, toMarkup, wrapLightly } from "../markup.ts";
import type { Format } from "../split.ts";

/** WhatsApp has no masked links. */
const dialect: Dialect = {
  escape: escapeLightly,
  needsSpaces: true,
  wrap(mark, inner) {
    if (mark.kind !== "link") return wrapLightly(mark, inner);
    return mark.bare ? inner : spellOut(inner, mark.href);
  },
};

export const whatsappFormat: Format = { maxChars: 4096, render: (spans) => toMarkup(spans, dialect) };
