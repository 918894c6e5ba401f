// A runtime's events as a structured log: to a file of ours, or to the host's own logger.
import { createRequire } from "node:module";
import type pino from "pino";
import type { Observable, Unsubscribable } from "rxjs";
import { shorten } from "../../streams/graphemes.ts";
import { messageOf } from "../config/error.ts";
import type { Config } from "../config/schema.ts";
import { appendBounded } from "./log-file.ts";
import { LOG_LEVELS, type LogLevel, logLineOf } from "./log-lines.ts";
import type { RuntimeEvent } from "./runtime-event.ts";

/** The part of a runtime that logs and spans are made from. */
export interface Observed {
  readonly lifecycle$: Observable<RuntimeEvent>;
  redact(text: string): string;
}

/** pino's shape. */
export type Logger = { readonly level: string } & Record<LogLevel, (fields: object, message: string) => void>;

interface LogRecord {
  readonly level: LogLevel;
  readonly at: number;
  readonly msg: string;
  readonly fields: object;
}

const MAX_VALUE_CHARS = 2000;
const BATCH_MS = 100;

/** Logs a runtime's events to the host's logger, at that logger's level, until the runtime closes. */
export function logRuns(runtime: Observed, logger: Logger): Unsubscribable {
  return runtime.lifecycle$.subscribe((event) => {
    const record = recordOf(event, logger.level, runtime);
    if (record) logger[record.level](record.fields, record.msg);
  });
}

/** Lines wait a moment and go out together, which keeps pino's loading and the disk off the way to a reply. */
export function logToFile(runtime: Observed, file: string, { level, maxBytes }: Config["logging"]): Unsubscribable {
  if (level === "silent") return { unsubscribe() {} };
  const waiting: LogRecord[] = [];
  const lines: string[] = [];
  let logger: pino.Logger | undefined;
  let timer: NodeJS.Timeout | undefined;
  let warned = false;

  function flush(): void {
    clearTimeout(timer);
    timer = undefined;
    if (waiting.length === 0) return;
    logger ??= createLogger((line) => lines.push(line));
    for (const { level, at, msg, fields } of waiting.splice(0)) {
      logger[level]({ time: new Date(at).toISOString(), ...fields }, msg);
    }
    try {
      appendBounded(file, lines.splice(0), maxBytes);
    } catch (error) {
      if (!warned) process.emitWarning(`pi-reactor cannot write its log ${file}: ${messageOf(error)}`);
      warned = true;
    }
  }

  const subscription = runtime.lifecycle$.subscribe((event) => {
    const record = recordOf(event, level, runtime);
    if (!record) return;
    waiting.push(record);
    timer ??= setTimeout(flush, BATCH_MS).unref();
  });
  process.on("exit", flush);
  subscription.add(() => {
    process.off("exit", flush);
    flush();
  });
  return subscription;
}

function createLogger(write: (line: string) => void): pino.Logger {
  const create: typeof pino = createRequire(import.meta.url)("pino");
  const formatters = { level: (level: string) => ({ level }) };
  return create({ level: "trace", timestamp: false, base: { pid: process.pid }, formatters }, { write });
}

function recordOf(event: RuntimeEvent, threshold: string, runtime: Observed): LogRecord | undefined {
  const line = logLineOf(event, threshold === "trace");
  const least = (LOG_LEVELS as readonly string[]).indexOf(threshold);
  if (!line || least < 0 || LOG_LEVELS.indexOf(line.level) < least) return undefined;
  // Redacted before it is cut, or half a key would be left.
  const clean = (text: string) => shorten(runtime.redact(text), MAX_VALUE_CHARS);
  const cleanPart = (_name: string, part: unknown) => (typeof part === "string" ? clean(part) : part);
  const all = { scope: line.scope, agent: event.agentId, session: event.sessionKey, run: event.runId, ...line.fields };
  const fields: Record<string, unknown> = {};
  for (const [name, value] of Object.entries(all)) {
    if (typeof value === "string") fields[name] = clean(value);
    else if (typeof value === "number") fields[name] = value;
    else if (value) fields[name] = clean(JSON.stringify(value, cleanPart));
  }
  return { level: line.level, at: event.at, msg: clean(line.msg), fields };
}
