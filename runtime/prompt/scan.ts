// One reading of a workspace, which remembers enough to tell cheaply whether another would differ.
import { isUtf8 } from "node:buffer";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../config/error.ts";
import type { Workspace } from "../sandbox/workspace.ts";

const MISSING = -1;

export interface TextFile {
  readonly path: string;
  readonly text: string;
}

export interface Watched {
  readonly path: string;
  readonly stamp: number;
}

/** Paths are relative to the workspace. What cannot be read is left out, with a warning. */
export class Scan {
  readonly watched: Watched[] = [];
  private readonly workspace: Workspace;
  private readonly warn: (text: string) => void;

  constructor(workspace: Workspace, warn: (text: string) => void) {
    this.workspace = workspace;
    this.warn = warn;
  }

  complain(text: string): void {
    this.warn(`In the workspace ${this.workspace.root}: ${text}`);
  }

  isFolder(path: string): boolean {
    return statOf(join(this.workspace.root, path))?.isDirectory() ?? false;
  }

  async list(folder: string): Promise<string[]> {
    try {
      return this.#watch(folder) ? readdirSync(await this.workspace.resolve(folder)).sort() : [];
    } catch (error) {
      this.complain(`the folder "${folder}" cannot be listed: ${messageOf(error)}`);
      return [];
    }
  }

  async read(paths: readonly string[], maxBytes: number): Promise<TextFile[]> {
    const files: TextFile[] = [];
    for (const path of paths.filter((path) => this.#watch(path))) {
      try {
        const bytes = await this.workspace.readFile(path, maxBytes);
        if (bytes.includes(0)) throw new Error("it is UTF-16, or no text at all. Save it as UTF-8.");
        if (!isUtf8(bytes)) this.complain(`some characters of ${path} are lost. Save it as UTF-8.`);
        files.push({ path, text: new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n").trim() });
      } catch (error) {
        this.complain(`${path} is left out of the prompt: ${messageOf(error)}`);
      }
    }
    return files;
  }

  /** Stamped before it is read, so that a change during the read shows next time. */
  #watch(path: string): boolean {
    const hostPath = join(this.workspace.root, path);
    const stamp = stampOf(hostPath);
    this.watched.push({ path: hostPath, stamp: isSettled(stamp) ? stamp : Number.NaN });
    return stamp !== MISSING;
  }
}

export function isUnchanged(watched: readonly Watched[]): boolean {
  return watched.every(({ path, stamp }) => stampOf(path) === stamp);
}

/** The change time, which every write, rename and new entry moves, and which no program can set back. */
function stampOf(path: string): number {
  return statOf(path)?.ctimeMs ?? MISSING;
}

function statOf(path: string) {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/** A second change within the same tick of the file system's clock would keep the stamp, so a fresh one proves nothing. */
function isSettled(stamp: number): boolean {
  const tickMs = stamp % 1000 === 0 ? 2000 : 25;
  return Math.abs(Date.now() - stamp) > tickMs;
}
