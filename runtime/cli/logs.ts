// `pi-reactor logs`.
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { errorGist } from "../../visualizations/error-gist.ts";
import { paint } from "../../visualizations/paint.ts";
import { printable, printableLine } from "../../visualizations/printable.ts";
import { loadConfig } from "../config/load.ts";
import { resolveStateDir } from "../config/state-dir.ts";
import { logFileOf } from "../diagnostics/log-file.ts";
import { LOG_LEVELS, type LogLevel } from "../diagnostics/log-lines.ts";
import { LogReader } from "../diagnostics/log-reader.ts";
import { interruption } from "./interruption.ts";
import { localTime, printNote } from "./output.ts";
import type { StoreFlags } from "./stored-session.ts";
import { hanging } from "./table.ts";

interface LogFlags extends StoreFlags {
  readonly follow?: boolean;
  readonly filter?: readonly string[];
  readonly level?: LogLevel;
  readonly lines: number;
  readonly json?: boolean;
}

const POLL_MS = 200;

export async function logs(flags: LogFlags): Promise<number> {
  const stateDir = resolveStateDir(flags.stateDir);
  const file = logFileOf((await loadConfig(flags.config, stateDir)).config, stateDir);
  const reader = new LogReader(file);
  const read = () => [...reader.read()].flatMap((line) => shown(line, flags) ?? []);
  const print = (lines: readonly string[]) => process.stdout.write(lines.map((line) => `${line}\n`).join(""));
  try {
    const past = read();
    print(past.slice(Math.max(0, past.length - flags.lines)));
    if (!existsSync(file)) printNote(`Nothing has been logged to ${file} yet.`);
    else if (past.length === 0 && !flags.follow) printNote(`No line of ${file} matches.`);
    if (!flags.follow) return 0;
    const stopped = interruption();
    while (await sleep(POLL_MS, true, { signal: stopped }).catch(() => false)) print(read());
    return 0;
  } finally {
    reader.close();
  }
}

/** The line as it is printed, if it is wanted. One that is not ours, or is torn, is shown as it stands. */
function shown(line: string, { filter = [], level: least = "trace", json }: LogFlags): string | undefined {
  const record = parse(line);
  if (line === "" || (json && !record)) return undefined;
  const { time, level = "info", scope = "", msg = line, pid: _pid, ...fields } = record ?? {};
  const rank = (LOG_LEVELS as readonly unknown[]).indexOf(level);
  if (rank >= 0 && rank < LOG_LEVELS.indexOf(least)) return undefined;
  const searched = `${level} ${scope} ${msg} ${pairs(fields)}`.toLowerCase();
  if (!filter.every((text) => searched.includes(text.toLowerCase()))) return undefined;
  if (json) return printable(line);
  if (!record) return printableLine(line);

  const { agent, run, error } = fields;
  const details = pairs({
    ...fields,
    agent: agent === "main" ? undefined : agent,
    run: typeof run === "string" ? run.slice(0, 8) : run,
    error: typeof error === "string" ? errorGist(error) : error,
  });
  const colour = rank > LOG_LEVELS.indexOf("warn") ? "red" : level === "warn" ? "yellow" : "dim";
  const name = paint(colour, printableLine(`${level}`).toUpperCase().padEnd(5));
  const text = `${printableLine(`${scope} ${msg}`)} ${paint("dim", printableLine(details))}`;
  return hanging(`${paint("dim", clock(Date.parse(`${time}`)))} ${name} `, text);
}

function pairs(fields: Record<string, unknown>): string {
  const word = (value: unknown) =>
    typeof value === "string" && /^[^\s"]+$/.test(value) ? value : JSON.stringify(value);
  const given = Object.entries(fields).filter(([, value]) => value !== undefined);
  return given.map(([name, value]) => `${name}=${word(value)}`).join(" ");
}

/** A terminal is spared today's date. */
function clock(time: number): string {
  const today = localTime(Date.now()).slice(0, "2000-01-01 ".length);
  return process.stdout.isTTY ? localTime(time).replace(today, "") : localTime(time);
}

function parse(line: string): Record<string, unknown> | undefined {
  try {
    return line.startsWith("{") ? JSON.parse(line) : undefined;
  } catch {
    return undefined;
  }
}
