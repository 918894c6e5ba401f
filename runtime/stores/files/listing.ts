// Lists a state folder's sessions. Rows say what they are, and the folders which there are: a transcript may have been
// copied in, removed, or added to by pi.
import { statSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join, relative } from "node:path";
import { setImmediate as breathe } from "node:timers/promises";
import { codeOf } from "../../config/error.ts";
import { storageError } from "../errors.ts";
import { bodies, digest, type Sql } from "../sql.ts";
import type { SessionAddress, SessionSummary } from "../stores.ts";
import { fileDocument } from "./file-document.ts";
import { readFirstRecord } from "./json-lines.ts";
import { addressOf, fileNameOf, TRANSCRIPT } from "./names.ts";
import { isHeader } from "./transcript-reader.ts";

const FILES_PER_TICK = 200;

/** The latest first. */
export async function listSessions(stateDir: string, sql: Sql, onlyAgent?: string): Promise<SessionSummary[]> {
  const sessions: SessionSummary[] = [];
  for await (const { agentId, folder, names } of sessionFolders(stateDir, sql, onlyAgent)) {
    for (const [count, name] of names.filter((name) => name.endsWith(TRANSCRIPT)).entries()) {
      if (count % FILES_PER_TICK === 0) await breathe();
      const summary = await summaryOf(stateDir, sql, agentId, join(folder, name));
      if (summary) sessions.push(summary);
    }
  }
  return sessions.sort((a, b) => b.updatedAt - a.updatedAt);
}

export async function summaryOf(stateDir: string, sql: Sql, agentId: string, file: string) {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats) return undefined;
  const size = { updatedAt: Math.floor(stats.mtimeMs), bytes: stats.size };
  const [row] = await sql.read<{ address: string; id: string | null }>(
    "SELECT address, CASE WHEN bytes = $2 AND updated_at = $3 THEN transcript_id END AS id FROM sessions WHERE id = $1",
    [digest(relative(stateDir, file)), size.bytes, size.updatedAt],
  );
  const header = row?.id ? { type: "session", id: JSON.parse(row.id) } : readFirstRecord(file);
  if (!isHeader(header)) return undefined;
  const stored: SessionAddress | undefined = row && JSON.parse(row.address);
  const key = stored && stored.file === undefined ? stored.key : header.sessionKey;
  return { ...addressOf(agentId, file, key), sessionId: header.id, ...size } satisfies SessionSummary;
}

export async function* sessionFolders(stateDir: string, sql: Sql, onlyAgent?: string) {
  const agents = join(stateDir, "agents");
  for (const agent of onlyAgent === undefined ? await namesIn(agents) : [fileNameOf(onlyAgent)]) {
    const folder = join(agents, agent, "sessions");
    const names = await namesIn(folder);
    if (names.length > 0) yield { agentId: onlyAgent ?? (await agentIdOf(agents, agent, sql)), folder, names };
  }
}

/** A name with a hash does not give the id back. 0.1.0 kept that in `agent.json`. */
async function agentIdOf(agents: string, name: string, sql: Sql): Promise<string> {
  if (!name.includes("~")) return name;
  const parse = (stored: unknown) => ({ version: 1, id: undefined as string | undefined, ...(stored as object) });
  const { id } = await fileDocument(join(agents, name, "agent.json"), { name: "agent", parse }).read();
  const rows = sql.read<{ body: string }>("SELECT address AS body FROM sessions WHERE agent = $1 LIMIT 1", [
    digest(name),
  ]);
  return (await bodies<SessionAddress>(rows).then(([address]) => id ?? address?.agentId)) ?? name;
}

export function namesIn(folder: string): Promise<string[]> {
  return readdir(folder).catch((error) => {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return [];
    throw storageError(`list ${folder}`, error);
  });
}
