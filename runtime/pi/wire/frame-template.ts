// The frames of a stream differ only in their text. Once one is understood, the others need not be parsed.

/** What stands before and after the text: `data: {"delta":{"content":"` and `"}}`. */
export type FrameTemplate = readonly [before: string, after: string];

/** Anything that would end a JSON string, or have to be unescaped. */
const NOT_PLAIN = /["\\\p{Cc}]/u;

/** Undefined unless it is certain where in `frame` the `text` stands. */
export function templateOf(frame: string, text: string): FrameTemplate | undefined {
  const quoted = JSON.stringify(text);
  const start = frame.indexOf(quoted);
  if (start === -1 || start !== frame.lastIndexOf(quoted)) return undefined;
  const [before, after] = [frame.slice(0, start + 1), frame.slice(start + quoted.length - 1)];
  // With an escape elsewhere, the text may stand there in another spelling.
  return /": ?"$/.test(before.slice(-4)) && !(before + after).includes("\\") ? [before, after] : undefined;
}

/** Undefined if the frame differs from the template in anything but its text. */
export function textBy([before, after]: FrameTemplate, frame: string): string | undefined {
  // Comparing slices is quicker than `startsWith` and `endsWith`.
  if (frame.slice(0, before.length) !== before || frame.slice(-after.length) !== after) return undefined;
  const text = frame.slice(before.length, -after.length);
  if (!NOT_PLAIN.test(text)) return text;
  try {
    return JSON.parse(`"${text}"`);
  } catch {
    return undefined;
  }
}
