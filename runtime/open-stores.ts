import type { Config } from "./config/schema.ts";
import { openFileStores } from "./stores/files/file-stores.ts";
import type { Stores } from "./stores/stores.ts";

/** The stores that a runtime with this configuration uses, for those who run no session. */
export async function openStores({ cluster }: Config, stateDir: string): Promise<Stores> {
  const { databaseUrl, schema } = cluster;
  if (databaseUrl === undefined) return openFileStores(stateDir);
  const { openPostgresStores } = await import("./stores/postgres/postgres-stores.ts");
  return openPostgresStores({ databaseUrl, schema });
}
