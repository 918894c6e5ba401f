import { lstat, mkdir, readdir, unlink } from "node:fs/promises";
import { dirname } from "node:path";
import { getSystemErrorMap } from "node:util";
import { codeOf } from "../config/error.ts";
import { isInstruction } from "./instructions.ts";
import { ifMissing, localPath, resolveInside } from "./paths.ts";
import { atEntry, inFolder, readAllPinned, readPinned, writePinned } from "./pinned-files.ts";
import type { Workspace, Writer } from "./workspace.ts";

const SANDBOX_ROOT = "/workspace";

const FAULTS: Readonly<Record<string, string>> = {
  ENOENT: "There is no such file.",
  EISDIR: "It is a folder, not a file.",
  ENOTDIR: "A part of that path is a file, not a folder.",
  ENXIO: "It is not a regular file.",
  ELOOP: "The path changed while it was in use.",
};

export function createRoot({ root }: Workspace): Promise<unknown> {
  return mkdir(root, { recursive: true, mode: 0o700 });
}

type Traits = "root" | "sandboxed" | "writable" | "shared" | "unavailable" | "quota" | "media";

/** A workspace on a host folder. Making one touches no file. */
export class FolderWorkspace implements Workspace {
  readonly root: string;
  readonly visibleRoot: string;
  readonly sandboxed: boolean;
  readonly writable: boolean;
  readonly shared: boolean;
  readonly unavailable?: string;
  readonly quota: Workspace["quota"];
  readonly media: Workspace["media"];
  readonly #rootNames: readonly string[];

  /** `alias` is the root as the host wrote it, where that goes through a symbolic link. */
  constructor(options: Pick<Workspace, Traits> & { alias?: string }) {
    this.root = options.root;
    this.visibleRoot = options.sandboxed ? SANDBOX_ROOT : options.root;
    this.sandboxed = options.sandboxed;
    this.writable = options.writable;
    this.shared = options.shared;
    this.unavailable = options.unavailable;
    this.quota = options.quota;
    this.media = options.media;
    this.#rootNames = [this.visibleRoot, this.root, options.alias ?? this.root];
  }

  resolve(path: string) {
    return this.#at(path, async (hostPath) => hostPath);
  }

  readFile(path: string, maxBytes: number) {
    return this.#at(path, (hostPath) => readPinned(hostPath, maxBytes));
  }

  readFiles(folder: string, names: readonly string[], maxBytes: number) {
    return this.#at(folder, (hostPath) => readAllPinned(hostPath, names, maxBytes));
  }

  stat(path: string) {
    return this.#at(path, (hostPath) => atEntry(hostPath, (pinned) => lstat(pinned)).catch(ifMissing));
  }

  list(path: string) {
    return this.#at(path, (hostPath) => inFolder(hostPath, (pinned) => readdir(pinned, { withFileTypes: true })));
  }

  writeFile(path: string, data: string | Uint8Array, by: Writer, mode?: number) {
    return this.#change(path, by, async (hostPath, instruction) => {
      await createRoot(this);
      const old = await atEntry(hostPath, (pinned) => lstat(pinned)).catch(ifMissing);
      await this.quota.admit(Buffer.byteLength(data), old?.size);
      // A rename would lift the read-only mount that keeps a non-owner's running command off a context file.
      await writePinned(hostPath, data, { inPlace: instruction && dirname(hostPath) === this.root, mode });
    });
  }

  remove(path: string, by: Writer) {
    return this.#change(path, by, (hostPath) => atEntry(hostPath, unlink));
  }

  #change(path: string, by: Writer, change: (hostPath: string, instruction: boolean) => Promise<void>) {
    return this.#at(path, async (hostPath) => {
      if (!this.writable) throw new Error("The workspace is read-only.");
      if (hostPath === this.root || path.endsWith("/")) throw new Error(`${path}: ${FAULTS.EISDIR}`);
      const instruction = this.shared && (await isInstruction(this, hostPath));
      if (instruction && !by.isOwner) throw new Error(`${path} instructs the agent, so only an owner can change it.`);
      await change(hostPath, instruction);
    });
  }

  /** The system's errors name host paths, so they are told again by the path that the model knows. */
  async #at<T>(path: string, use: (hostPath: string) => Promise<T>): Promise<T> {
    try {
      return await use(await resolveInside(this.root, this.#rootNames, localPath(path)));
    } catch (error) {
      const code = codeOf(error);
      if (code === undefined) throw error;
      const { errno = 0, message } = error as NodeJS.ErrnoException;
      const reason = FAULTS[code] ?? getSystemErrorMap().get(errno)?.[1] ?? message;
      throw Object.assign(new Error(`${path}: ${reason}`), { code });
    }
  }
}
