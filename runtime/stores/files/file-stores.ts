// The stores of a single machine: everything is a file in the state folder. docs/storage.md has the layout.
import { accessSync, constants, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { messageOf, ReactorError } from "../../config/error.ts";
import type { Stores } from "../stores.ts";
import { Tenancy } from "../tenancy.ts";
import { makeFolder } from "./disk.ts";
import { fileDocument } from "./file-document.ts";
import { FileSession } from "./file-session.ts";
import { agentLabel, findSession, findUnsettled, listSessions } from "./listing.ts";
import { agentFolder, chosenPath, fileNameOf, transcriptPath } from "./names.ts";

export async function openFileStores(stateDir: string): Promise<Stores> {
  await prepareStateFolder(resolve(stateDir));
  return fileStores(stateDir);
}

/** Leaves the state folder alone until something is stored in it. */
export function fileStores(stateDir: string): Stores {
  const root = resolve(stateDir);
  const tenancy = new Tenancy();

  return {
    session({ agentId, key, file }) {
      if (file !== undefined) return new FileSession(key, chosenPath(file), tenancy);
      const label = () => agentLabel(agentFolder(root, agentId)).update(() => ({ version: 1, id: agentId }));
      const transcript = transcriptPath(root, agentId, key);
      return new FileSession(key, transcript, tenancy, fileNameOf(agentId) === agentId ? undefined : label);
    },
    list: (agentId, keyPrefix) => listSessions(root, agentId, keyPrefix),
    summary: async (agentId, key) => findSession(root, agentId, key),
    unsettled: () => findUnsettled(root),
    document(spec) {
      const file = spec.file ?? `${join(root, ...spec.name.split("/").map(fileNameOf))}.json`;
      return fileDocument(resolve(file), spec);
    },
    close: () => tenancy.end(),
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
