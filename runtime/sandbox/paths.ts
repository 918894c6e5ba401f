// Where a path leads, worked out without ever looking outside the workspace.
import { readlink, realpath } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { codeOf } from "../config/error.ts";

const MAX_LINKS = 40;
const MAX_PATH_CHARS = 4096;

/** For `catch`: a missing file is `undefined`, and any other fault is still one. */
export function ifMissing(error: unknown): undefined {
  if (codeOf(error) !== "ENOENT") throw error;
  return undefined;
}

export function contains(folder: string, path: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}

/** A file's path from the ways that models and people write one. `sandbox:` is a habit of OpenAI's models. */
export function localPath(reference: string): string {
  return /^file:\//i.test(reference) ? fileURLToPath(reference) : reference.replace(/^sandbox:/i, "");
}

/** The real path of something that may not exist yet. */
export async function realPathOf(path: string): Promise<string> {
  const real = await realpath(path).catch((error) => (codeOf(error) === "ENOTDIR" ? undefined : ifMissing(error)));
  return real ?? join(await realPathOf(dirname(path)), basename(path));
}

/**
 * Follows `path` from `root`, link by link, to a host path with no link in it. An absolute path, be it the one
 * given or a link's target, must begin with one of `rootNames`: a link made in the sandbox says `/workspace/…`.
 */
export async function resolveInside(root: string, rootNames: readonly string[], path: string): Promise<string> {
  if (path.includes("\0") || path.length > MAX_PATH_CHARS) throw new Error("That is not a valid path.");
  const outside = () => new Error(`${path} is outside the workspace. Use a path inside ${rootNames[0]}.`);
  if (/^~($|[\\/])/.test(path)) throw outside();

  const walked: string[] = [];
  const ahead: string[] = [];
  const follow = (target: string) => {
    let rest = target;
    if (isAbsolute(target)) {
      const names = rootNames.filter((name) => contains(name, target));
      if (names.length === 0) throw outside();
      rest = target.slice(Math.max(...names.map((name) => name.length)));
      walked.length = 0;
    }
    ahead.unshift(...rest.split(sep === "/" ? "/" : /[\\/]/).filter((step) => step !== "" && step !== "."));
  };

  follow(path);
  let links = 0;
  for (let step = ahead.shift(); step !== undefined; step = ahead.shift()) {
    if (step === "..") {
      if (walked.pop() === undefined) throw outside();
      continue;
    }
    const target = await linkTarget(join(root, ...walked, step));
    if (target === undefined) walked.push(step);
    else if (++links > MAX_LINKS) throw new Error(`${path} leads through too many symbolic links.`);
    else follow(target);
  }
  return join(root, ...walked);
}

function linkTarget(path: string): Promise<string | undefined> {
  return readlink(path).catch((error) => (codeOf(error) === "EINVAL" ? undefined : ifMissing(error)));
}
