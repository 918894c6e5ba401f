// `pi-reactor session export` and `session import`: transcripts as pi's JSONL, out of and into files or a cluster.
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { ReactorError } from "../config/error.ts";
import { storageError } from "../stores/errors.ts";
import { readTranscript } from "../stores/files/transcript-reader.ts";
import type { Transcript } from "../stores/transcript.ts";
import { printJson, printNote } from "./output.ts";
import { findSession, type StoreFlags, withStores } from "./stored-session.ts";

export function exportSession(id: string, file: string | undefined, flags: StoreFlags): Promise<number> {
  return withStores(flags, async (stores) => {
    const address = await findSession(stores, id, flags.agent);
    const transcript = await stores.session(address).transcript.read();
    if (!transcript) throw new ReactorError("unknown_session", `The session "${id}" has no transcript.`);
    transcript.damage.forEach(printNote);
    const records = [{ ...transcript.header, sessionKey: address.key }, ...transcript.entries];
    if (file === undefined) {
      records.forEach(printJson);
      return 0;
    }
    const lines = records.map((record) => `${JSON.stringify(record)}\n`);
    await writeFile(file, lines, { flag: "wx", mode: 0o600 }).catch((error) => {
      throw storageError(`write ${file}`, error.code === "EEXIST" ? "it exists. Choose another name." : error);
    });
    printNote(`Wrote ${transcript.entries.length} entries to ${file}.`);
    return 0;
  });
}

export async function importSession(file: string, flags: StoreFlags & { readonly key?: string }): Promise<number> {
  const { header, entries, faults } = await read(file);
  const { agent: agentId = "main", key = header.sessionKey } = flags;
  if (typeof key !== "string") throw new ReactorError("invalid_option", `${file} names no session. Give --key.`);

  return withStores(flags, async (stores) => {
    const store = stores.session({ agentId, key });
    // Asked before the lease too, which a session in use would not give up.
    refuseUsed(await store.transcript.read(), key);
    const isTaken = (await stores.list()).some(({ sessionId }) => sessionId === header.id);
    const lease = await store.acquire();
    try {
      const own = { ...header, id: isTaken ? randomUUID() : header.id, sessionKey: key };
      refuseUsed(await store.transcript.open(lease, own), key);
      await store.transcript.append(lease, entries);
    } finally {
      await lease.release();
    }
    if (faults.length > 0) printNote(`The copy was mended, as in ${file} ${faults.join("; ")}.`);
    printNote(`Imported ${entries.length} entries as the session ${JSON.stringify(key)} of the agent ${agentId}.`);
    return 0;
  });
}

async function read(file: string) {
  const transcript = await readTranscript(file).catch((error) => {
    throw storageError(`read ${file}`, error);
  });
  if (transcript) return transcript;
  throw new ReactorError("unreadable", `${file} ${existsSync(file) ? "is empty" : "does not exist"}.`);
}

function refuseUsed(existing: Transcript | undefined, key: string): void {
  if (!existing?.entries.length) return;
  const message = `The session ${JSON.stringify(key)} has a conversation already. Give another --key.`;
  throw new ReactorError("session_exists", message);
}
