import { randomUUID } from "node:crypto";
import { chmod, readdir, rename, rm } from "node:fs/promises";
import { join, sep } from "node:path";
import { ifMissing } from "./paths.ts";

/** With a name of 255 bytes more, a path this far below the top is still within every system's limit. */
const MAX_DEPTH_BYTES = 256;

/** Removes a folder in whatever state commands have left it. None may still be running there. */
export async function removeFolder(folder: string): Promise<void> {
  await loosen(folder).catch(ifMissing);
  await rm(folder, { recursive: true, force: true, maxRetries: 3 });
}

/** Unlocks read-only folders, such as Go's module cache, and moves up those too deep for any path to reach. */
async function loosen(top: string): Promise<void> {
  await chmod(top, 0o700);
  // Bytes, since a name need not be UTF-8.
  const folders = [Buffer.from(top)];
  for (let folder = folders.pop(); folder; folder = folders.pop()) {
    for (const entry of await readdir(folder, { withFileTypes: true, encoding: "buffer" })) {
      if (!entry.isDirectory()) continue;
      const path = Buffer.concat([folder, Buffer.from(sep), entry.name]);
      await chmod(path, 0o700);
      const place =
        path.length - Buffer.byteLength(top) > MAX_DEPTH_BYTES ? Buffer.from(join(top, randomUUID())) : path;
      if (place !== path) await rename(path, place);
      folders.push(place);
    }
  }
}
