import type { Dirent, Stats } from "node:fs";
import type { DiskQuota } from "./disk-quota.ts";
import type { MediaCopies } from "./media-copies.ts";

/** Where in the state folder the workspaces are that no host has configured. */
export const WORKSPACES = "workspaces";

/** The files that one session's tools may touch. Every `path` is as the model wrote it. */
export interface Workspace {
  /** The real path on the host. It is created by the first write or command. */
  readonly root: string;
  /** The path by which the model, its file tools and its commands know the root. */
  readonly visibleRoot: string;
  readonly sandboxed: boolean;
  readonly writable: boolean;
  /** Other sessions use it too, so only an owner may change its context files and skills. */
  readonly shared: boolean;
  /** Why no tool may use it, if that is so. */
  readonly unavailable?: string;
  readonly quota: DiskQuota;
  /** Where the files that the session's replies attach are kept. */
  readonly media: MediaCopies;
  /**
   * The host path for a path. Rejects if it leads outside, through symbolic links too. A running command can
   * put a link in its place at any moment, so prefer the methods below, which that cannot fool.
   */
  resolve(path: string): Promise<string>;
  /** Reads a regular file that is inside, and rejects for one over `maxBytes`. */
  readFile(path: string, maxBytes: number): Promise<Buffer>;
  /** Reads many of one folder's regular files. One is undefined if it is not that, or would take all past `maxBytes`. */
  readFiles(folder: string, names: readonly string[], maxBytes: number): Promise<(Buffer | undefined)[]>;
  /** Undefined if nothing is there. */
  stat(path: string): Promise<Stats | undefined>;
  list(path: string): Promise<Dirent[]>;
  /** Creates or replaces a regular file, and the folders above it. */
  writeFile(path: string, data: string | Uint8Array, by: Writer, mode?: number): Promise<void>;
  remove(path: string, by: Writer): Promise<void>;
}

export interface Writer {
  readonly isOwner: boolean;
}
