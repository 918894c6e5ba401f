// Which database has a file's rows. That follows from the path alone, so that all processes that write it agree.
import { accessSync, constants, realpathSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { codeOf } from "../../config/error.ts";
import { digest } from "../sql.ts";
import { Database } from "./database.ts";

/** A host may keep each session in a folder of its own. Past this many, the databases that are idle are closed. */
const MAX_OPEN = 16;

export function idOfFile(database: Database, file: string): string {
  return digest(relative(database.folder, file));
}

export class Databases {
  /** The state folder's. */
  readonly own: Database;
  readonly #others = new Set<Database>();

  constructor(stateDir: string) {
    this.own = new Database(stateDir);
  }

  /** A file of an agent in any state folder has that folder's database, and any other file has one beside it. */
  locate(chosen: string): { readonly database: Database; readonly file: string } {
    const file = [chosen, withRealFolder(chosen)].find(stateFolderOf) ?? chosen;
    const folder = stateFolderOf(file) ?? dirname(file);
    if (folder === this.own.folder) return { database: this.own, file };
    const known = this.#others.values().find((other) => other.folder === folder);
    return { database: known ?? this.#keep(new Database(folder, (opened) => this.#keep(opened))), file };
  }

  async close(): Promise<void> {
    await Promise.all([this.own, ...this.#others].map((database) => database.close()));
  }

  #keep(database: Database): Database {
    for (const other of this.#others.size > MAX_OPEN ? this.#others : []) {
      if (other.users === 0 && other !== database && this.#others.delete(other)) void other.close();
    }
    this.#others.add(database);
    return database;
  }
}

/** For `<state folder>/agents/<agent>/sessions/<file>` and `…/agent/<file>`, unless that folder is read-only. */
function stateFolderOf(file: string): string | undefined {
  const agents = dirname(dirname(dirname(file)));
  if (basename(agents) !== "agents" || !["sessions", "agent"].includes(basename(dirname(file)))) return undefined;
  try {
    accessSync(dirname(agents), constants.W_OK);
  } catch (error) {
    if (codeOf(error) !== "ENOENT") return undefined;
  }
  return dirname(agents);
}

function withRealFolder(file: string): string {
  try {
    return join(realpathSync(dirname(file)), basename(file));
  } catch {
    return file;
  }
}
