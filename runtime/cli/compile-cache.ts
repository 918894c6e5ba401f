// The command owns its process, so it may have Node keep what it compiles. That saves a sixth of each later start.
import { enableCompileCache } from "node:module";
import { join } from "node:path";

/** Node's own choice is the temporary folder, where another user could put code for us to run. */
export function useCompileCache(): void {
  const { XDG_CACHE_HOME, HOME } = process.env;
  const caches = XDG_CACHE_HOME || (HOME && join(HOME, ".cache"));
  if (caches) enableCompileCache(join(caches, "pi-reactor", "compiled"));
}
