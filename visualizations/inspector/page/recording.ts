// A session's events as a file. It holds what the page was sent, so it is already redacted.
import type { Entry, Profile, SessionName } from "../protocol.ts";
import { Story } from "./story.ts";

export interface Recording {
  readonly story: Story;
  readonly profiles: readonly Profile[];
  readonly savedAt: number;
}

const FORMAT = "pi-reactor-recording";
const VERSION = 1;
const MAX_BYTES = 16_000_000;

type Check = (value: unknown) => boolean;

const text: Check = (value) => typeof value === "string";
const amount: Check = Number.isFinite;
const flag: Check = (value) => typeof value === "boolean";
const time: Check = (value) => typeof value === "number" && !Number.isNaN(new Date(value).getTime());
const maybe =
  (check: Check): Check =>
  (value) =>
    value === undefined || check(value);
const listOf =
  (check: Check): Check =>
  (value) =>
    Array.isArray(value) && value.every(check);
const shape =
  (fields: Record<string, Check>): Check =>
  (value) =>
    value instanceof Object && Object.entries(fields).every(([name, check]) => check(Reflect.get(value, name)));

const FACTS: Record<Entry["type"], Record<string, Check>> = {
  queued: { trigger: text },
  started: {},
  state: { state: text },
  transition: {
    state: text,
    source: maybe(text),
    event: maybe(text),
    guard: maybe(text),
    inspection: maybe(shape({ event: shape({ type: text }) })),
  },
  call_start: { model: text, profileId: text, purpose: text, thinkLevel: text },
  call_end: {
    outcome: text,
    status: maybe(amount),
    error: maybe(text),
    gist: maybe(text),
    input: amount,
    output: amount,
    cached: amount,
    cacheWritten: maybe(amount),
    cost: maybe(amount),
  },
  request: { id: text, tokens: amount, brokenAt: maybe(text) },
  deltas: { kind: text, pieces: listOf(text) },
  tool_start: { callId: text, name: text, args: text },
  tool_end: { callId: text, name: text, text, isError: flag },
  approval: { callId: text, name: text, args: text },
  compaction_start: { reason: text },
  compaction_end: { compacted: flag },
  notice: { kind: text, text },
  reply: { text, extras: listOf(text), place: maybe(amount) },
  offered: { place: amount, isTaken: flag, error: maybe(text) },
  ended: { status: text, error: maybe(text), undelivered: maybe(amount) },
  restarted: {},
};

const KINDS = Object.entries(FACTS).map(([name, fields]) =>
  shape({ type: (type) => type === name, seq: amount, at: time, runId: text, ...fields }),
);
const cooldown = shape({ model: maybe(text), reason: text, until: time });
const isWhole = shape({
  savedAt: time,
  session: shape({ agentId: text, key: text }),
  profiles: listOf(shape({ id: text, provider: text, type: text, source: text, cooldowns: listOf(cooldown) })),
  events: listOf((event) => KINDS.some((check) => check(event))),
});

export function recordingJson({ story, profiles, savedAt }: Recording): string {
  return JSON.stringify({
    format: FORMAT,
    version: VERSION,
    savedAt,
    session: story.session,
    profiles,
    events: story.steps,
  });
}

export async function readRecording(file: File): Promise<Recording> {
  if (file.size > MAX_BYTES) throw new Error(`${file.name} is over ${MAX_BYTES / 1e6} MB, which no recording is.`);
  const saved = await new Response(file).json().catch(() => undefined);
  if (saved?.format !== FORMAT) throw new Error(`${file.name} is not a recording saved by this inspector.`);
  if (saved.version !== VERSION) throw new Error(`${file.name} was saved by another version of pi-reactor.`);
  if (!isWhole(saved)) throw new Error(`${file.name} is damaged: part of it is missing or of the wrong type.`);
  const story = new Story(saved.session as SessionName);
  story.append(saved.events, 0);
  return { story, profiles: saved.profiles, savedAt: saved.savedAt };
}
