// The stores of a single machine: rows in SQLite, transcripts and credentials in files. docs/storage.md has the layout.
import { accessSync, constants, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { messageOf, ReactorError } from "../../config/error.ts";
import { approvalRows } from "../approvals.ts";
import { documentAt, documentRow } from "../documents.ts";
import { familyRows } from "../family.ts";
import { jobRows } from "../jobs.ts";
import { Leases } from "../leases.ts";
import { UNSETTLED_SESSIONS } from "../runs.ts";
import { bodies, digest } from "../sql.ts";
import type { Database } from "../sqlite/database.ts";
import { Databases } from "../sqlite/databases.ts";
import { RENEW_MS } from "../sqlite/holder.ts";
import { migrateStateFolder, movedFrom } from "../sqlite/migration.ts";
import { SqliteSession } from "../sqlite/sqlite-session.ts";
import type { SessionAddress, Stores } from "../stores.ts";
import { makeFolder } from "./disk.ts";
import { documentFile } from "./file-document.ts";
import { listSessions, summaryOf } from "./listing.ts";
import { addressOf, chosenPath, fileNameOf, transcriptPath } from "./names.ts";

export async function openFileStores(stateDir: string): Promise<Stores> {
  const databases = new Databases(resolve(stateDir));
  try {
    await prepareStateFolder(databases.own.folder);
    await migrateStateFolder(databases.own);
  } catch (error) {
    await databases.close();
    throw error;
  }
  return storesIn(databases);
}

/** Leaves the state folder alone until something is stored in it. */
export function fileStores(stateDir: string): Stores {
  return storesIn(new Databases(resolve(stateDir)));
}

function storesIn(databases: Databases): Stores {
  const { own } = databases;
  const root = own.folder;
  const leases = new Leases<SqliteSession>({
    pollMs: 40,
    renewMs: RENEW_MS,
    renew: (held) => Promise.allSettled(Array.from(held, ([{ token }, session]) => session.renew(token))),
  });

  /** A lock is the lease of a session that stores nothing. */
  async function lock({ database, file }: { database: Database; file: string }) {
    const session = new SqliteSession(leases, database, file, { agentId: "", key: "" }, "");
    const lease = await session.acquire();
    return { ...lease, fence: session.fence(lease) };
  }

  const fileAt = (path: string) => documentFile(resolve(path), (file) => lock(databases.locate(file)));
  const document: Stores["document"] = (spec) => {
    if (spec.file !== undefined) return documentAt(fileAt(spec.file), spec);
    const row = documentRow(own, own.file, spec.name, () =>
      lock({ database: own, file: join(root, digest(spec.name)) }),
    );
    return documentAt(movedFrom(fileAt(`${join(root, ...spec.name.split("/").map(fileNameOf))}.json`), row), spec);
  };

  function session({ agentId, key, file: chosen }: SessionAddress) {
    if (chosen === undefined)
      return new SqliteSession(leases, own, transcriptPath(root, agentId, key), { agentId, key }, key);
    const { database, file } = databases.locate(chosenPath(chosen));
    const agent = basename(dirname(dirname(file)));
    const listed = addressOf(fileNameOf(agentId) === agent ? agentId : agent, file, key);
    return new SqliteSession(
      leases,
      database,
      file,
      dirname(file) === database.folder ? { agentId, key, file } : listed,
      key,
    );
  }

  return {
    session,
    list: (agentId) => listSessions(root, own, agentId),
    async summary(agentId, key) {
      const summary = await summaryOf(root, own, agentId, transcriptPath(root, agentId, key));
      return summary?.key === key ? summary : undefined;
    },
    async unsettled() {
      const left = await migrateStateFolder(own);
      // One whose file lies beside the database is outside `sessions/`.
      const stored = (await bodies<SessionAddress>(own.read(UNSETTLED_SESSIONS))).filter(
        ({ file }) => !file || dirname(file) !== ".",
      );
      return [...stored.map((one) => (one.file ? { ...one, file: join(root, one.file) } : one)), ...left];
    },
    approvals: approvalRows(own, session),
    jobs: jobRows(own, document),
    family: familyRows(own),
    document,
    close: () => leases.close().then(() => databases.close()),
  };
}

async function prepareStateFolder(folder: string): Promise<void> {
  try {
    await makeFolder(folder);
    if (!statSync(folder).isDirectory()) throw new Error("it is not a folder");
    accessSync(folder, constants.R_OK | constants.W_OK | constants.X_OK);
  } catch (cause) {
    throw new ReactorError(
      "storage",
      `The state folder ${folder} cannot be written (${messageOf(cause)}). ` +
        "Correct that, or choose another with stateDir or PI_REACTOR_STATE_DIR.",
      { cause },
    );
  }
}
