import type { Workspace } from "./workspace.ts";

/**
 * What a reply may attach: a web address as it is, or for a regular file inside the workspace, the path of a copy that
 * no command can change. Undefined for all else. It rejects, with the reason, if the copy cannot be made.
 */
export async function admitMedia(url: string, workspace: Workspace): Promise<string | undefined> {
  if (/^https?:\/\//i.test(url)) return url;
  // A subagent's report names its files by their copies.
  if (await workspace.media.has(url)) return url;
  const isFile = (await workspace.stat(url).catch(() => undefined))?.isFile();
  return isFile ? workspace.media.add(await workspace.resolve(url)) : undefined;
}
