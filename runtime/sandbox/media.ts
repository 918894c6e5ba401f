import type { Workspace } from "./workspace.ts";

/**
 * What a media directive may send: a web address as it is, or the real host path of a regular file inside the
 * workspace. Read that path with `readPinned`, since a running command could yet put a link there.
 */
export async function admitMedia(url: string, workspace: Workspace): Promise<string | undefined> {
  if (/^https?:\/\//i.test(url)) return url;
  try {
    return (await workspace.stat(url))?.isFile() ? await workspace.resolve(url) : undefined;
  } catch {
    return undefined;
  }
}
