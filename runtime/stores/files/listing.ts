// Finds the sessions in a state folder, reading only the first or last line of each file.

import { statSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { setImmediate as breathe } from "node:timers/promises";
import { codeOf } from "../../config/error.ts";
import { isRecord } from "../../config/values.ts";
import { storageError } from "../errors.ts";
import type { Document, SessionAddress, SessionSummary } from "../stores.ts";
import { fileDocument } from "./file-document.ts";
import { IDLE_LINE } from "./journal.ts";
import { readJournal } from "./journal-records.ts";
import { endsWith, readFirstRecord } from "./json-lines.ts";
import { fileNameOf, JOURNAL, readablePart, TRANSCRIPT, transcriptPath } from "./names.ts";
import { isHeader } from "./transcript-reader.ts";

const FILES_PER_TICK = 200;

interface Found {
  readonly agentId: string;
  /** The transcript's path, and its name with no ending. */
  readonly file: string;
  readonly name: string;
}

/** Holds the id of an agent whose folder's name does not give it back. */
export function agentLabel(folder: string): Document<{ readonly version: 1; readonly id?: string }> {
  return fileDocument(join(folder, "agent.json"), {
    name: "agent",
    parse: (stored) =>
      isRecord(stored) && typeof stored.id === "string" ? { version: 1, id: stored.id } : { version: 1 },
  });
}

/** The latest first. */
export async function listSessions(stateDir: string, agentId?: string, keyPrefix = ""): Promise<SessionSummary[]> {
  const sessions: SessionSummary[] = [];
  const readable = readablePart(keyPrefix);
  const mayMatch = (name: string) => name.startsWith(readable) || name.startsWith(keyPrefix);
  for await (const found of find(stateDir, TRANSCRIPT, agentId, mayMatch)) {
    const summary = summaryOf(found);
    if (summary?.key.startsWith(keyPrefix)) sessions.push(summary);
  }
  return sessions.sort((a, b) => b.updatedAt - a.updatedAt);
}

export function findSession(stateDir: string, agentId: string, key: string): SessionSummary | undefined {
  const summary = summaryOf({ agentId, file: transcriptPath(stateDir, agentId, key), name: fileNameOf(key) });
  return summary?.key === key ? summary : undefined;
}

function summaryOf(found: Found): SessionSummary | undefined {
  const header = readFirstRecord(found.file);
  if (!isHeader(header)) return undefined;
  const stats = statSync(found.file, { throwIfNoEntry: false });
  if (!stats) return undefined;
  const address = addressOf(found, header.sessionKey);
  return { ...address, sessionId: header.id, updatedAt: Math.floor(stats.mtimeMs), bytes: stats.size };
}

export async function findUnsettled(stateDir: string): Promise<SessionAddress[]> {
  const addresses: SessionAddress[] = [];
  for await (const found of find(stateDir, TRANSCRIPT + JOURNAL)) {
    if (endsWith(found.file + JOURNAL, IDLE_LINE)) continue;
    const unsettled = await readJournal(found.file + JOURNAL).then(
      ({ runs, settled }) => runs.size > settled.length,
      // It may hold messages. Opening that one session reports the fault, and the others still resume.
      () => true,
    );
    if (unsettled) addresses.push(addressOf(found, readFirstRecord(found.file)?.sessionKey));
  }
  return addresses;
}

/** A file that no key leads to, such as one that was copied in, goes by its name and needs its path. */
function addressOf({ agentId, file, name }: Found, keyInHeader: unknown): SessionAddress {
  const leadsHere = (key: unknown): key is string => typeof key === "string" && fileNameOf(key) === name;
  if (leadsHere(keyInHeader)) return { agentId, key: keyInHeader };
  if (leadsHere(name)) return { agentId, key: name };
  const key = readFirstRecord(file + JOURNAL)?.sessionKey;
  return leadsHere(key) ? { agentId, key } : { agentId, key: name, file };
}

async function* find(
  stateDir: string,
  ending: string,
  onlyAgent?: string,
  wanted = (_name: string) => true,
): AsyncGenerator<Found> {
  const agents = join(stateDir, "agents");
  let count = 0;
  for (const agent of onlyAgent === undefined ? await namesIn(agents) : [fileNameOf(onlyAgent)]) {
    const folder = join(agents, agent, "sessions");
    const names = await namesIn(folder);
    if (names.length === 0) continue;
    const label = agent.includes("~") ? await agentLabel(join(agents, agent)).read() : undefined;
    const agentId = onlyAgent ?? label?.id ?? agent;
    for (const entry of names) {
      if (!wanted(entry) || !entry.endsWith(ending)) continue;
      if (++count % FILES_PER_TICK === 0) await breathe();
      const name = entry.slice(0, -ending.length);
      yield { agentId, file: join(folder, name + TRANSCRIPT), name };
    }
  }
}

function namesIn(folder: string): Promise<string[]> {
  return readdir(folder).catch((error) => {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return [];
    throw storageError(`list ${folder}`, error);
  });
}
