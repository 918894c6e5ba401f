import { existsSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";

/** Runs one statement on a state folder's database, from outside the stores. */
export function queryState(stateDir: string, statement: string): any[] {
  const file = join(stateDir, "pi-reactor.sqlite");
  if (!existsSync(file)) return [];
  using database = new DatabaseSync(file, { timeout: 10_000 });
  return database.prepare(statement).all();
}

export const leasesIn = (stateDir: string) => queryState(stateDir, "SELECT address FROM sessions WHERE renewed_at > 0");

/** As if another process had taken every lease that is held, and given it back. */
export function removeLeases(stateDir: string): void {
  queryState(stateDir, "UPDATE sessions SET token = 'taken', renewed_at = -1 WHERE renewed_at > 0");
}
