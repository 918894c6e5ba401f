// What the commands print. Models' and users' text goes through here, so it never steers the terminal.

import { escapedJson } from "../../streams/escaped-json.ts";
import type { Reply } from "../../streams/reply.ts";
import { paint } from "../../visualizations/paint.ts";
import { printable, printableLine } from "../../visualizations/printable.ts";

export function printReply({ text, mediaUrls = [] }: Reply): void {
  const lines = [text, ...mediaUrls.map((url) => `MEDIA:${url}`)].filter(Boolean);
  process.stdout.write(`${printable(lines.join("\n"))}\n`);
}

/** One line. `JSON.stringify` leaves the C1 control characters as they are. */
export function printJson(value: unknown): void {
  process.stdout.write(`${escapedJson(value, /\p{Cc}/gu)}\n`);
}

export function printNote(text: string): void {
  process.stderr.write(`${paint("dim", printableLine(text), process.stderr)}\n`);
}

export function printError(text: string): void {
  process.stderr.write(`${paint("red", "error:", process.stderr)} ${printable(text)}\n`);
}

/** `2027-01-31 23:59:59`, in the user's time zone. */
export function localTime(time: number): string {
  const date = new Date(time);
  const shifted = new Date(time - date.getTimezoneOffset() * 60_000);
  return Number.isNaN(shifted.getTime()) ? "at an unknown time" : shifted.toISOString().slice(0, 19).replace("T", " ");
}
