// The time and the sender go with each message, so that the system prompt never changes.
import type { Entry, RunMark } from "../stores/transcript.ts";
import { isPrompt, type ModelMessage, modelMessage, textPart } from "./entry-message.ts";

const WEEKDAYS = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];
const MAX_SENDER_CHARS = 120;

const offsetFormats = new Map<string, Intl.DateTimeFormat>();

/** `modelMessage`, with a last part on a run's prompt: `[Sent Sat 2027-01-02 19:07 +01:00 by "Ada"]`. */
export function stampedMessage(entry: Entry, timeZone: string | undefined): ModelMessage | undefined {
  const message = modelMessage(entry);
  if (message?.role !== "user" || !isPrompt(entry) || !entry.run) return message;
  const sentAt = new Date(message.timestamp ?? entry.timestamp);
  const words = ["[Sent", ...localTime(sentAt, timeZone), ...author(entry.run)];
  return { ...message, content: message.content.concat(textPart(`${words.join(" ")}]`)) };
}

function author({ sender, trigger }: RunMark): string[] {
  const words = trigger && trigger !== "user" ? [`automatically (${trigger})`] : [];
  if (!sender) return words;
  // Users choose their names: one must not be able to close the stamp or start a line.
  const name = sender.slice(0, MAX_SENDER_CHARS).replace(/[\p{Cc}\p{Cs}\p{Zl}\p{Zp}[\]]+/gu, " ");
  return [...words, "by", JSON.stringify(name)];
}

function localTime(date: Date, timeZone: string | undefined): string[] {
  if (Number.isNaN(date.getTime())) return [];
  const offset = offsetMinutes(date, timeZone);
  const local = new Date(date.getTime() + offset * 60_000);
  const iso = local.toISOString();
  const zone = offset === 0 ? "UTC" : `${offset < 0 ? "-" : "+"}${twoDigits(offset / 60)}:${twoDigits(offset % 60)}`;
  return [WEEKDAYS[local.getUTCDay()] as string, iso.slice(0, 10), iso.slice(11, 16), zone];
}

function twoDigits(value: number) {
  return String(Math.trunc(Math.abs(value))).padStart(2, "0");
}

function offsetMinutes(date: Date, timeZone: string | undefined): number {
  // The host's own zone needs no Intl, whose first use costs tens of milliseconds.
  if (!timeZone) return -date.getTimezoneOffset();
  let format = offsetFormats.get(timeZone);
  if (!format) {
    format = new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
    offsetFormats.set(timeZone, format);
  }
  const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(format.format(date)) ?? [];
  return (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes));
}
