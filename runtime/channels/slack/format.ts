import { type Dialect, escapeAngles, escapeLightly, toMarkup, wrapLightly } from "../markup.ts";
import type { Format } from "../split.ts";

/** Every mention is written in angle brackets, even inside code, so escaping them leaves no way to ping. */
const mrkdwn: Dialect = {
  escape: (text, marks) => escapeLightly(escapeAngles(text), marks),
  needsSpaces: true,
  wrap(mark, inner) {
    if (mark.kind !== "link") return wrapLightly(mark, inner);
    const href = escapeAngles(mark.href);
    return inner === href ? `<${href}>` : `<${href}|${inner.replaceAll("\n", " ")}>`;
  },
};

const LIMIT = 4000;

export const slackFormat: Format = {
  maxChars: LIMIT,
  render: (spans) => toMarkup(spans, mrkdwn),
  // In bytes, which is within the limit however Slack counts a character.
  fullness: (message) => Buffer.byteLength(message) / LIMIT,
};
