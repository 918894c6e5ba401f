// What SQLite and PostgreSQL have in common, so that a statement is written once for both.
//
// Whatever a user or a model wrote is kept as JSON in `text` columns, where NUL and lone surrogates stay escaped.
// Rows are keyed by the `digest` of their ids. `json_each($n)` gives a `value` for each item of a JSON array.
import { hash } from "node:crypto";

export type Value = string | number | null;

/** Statements that need no lease. A write must be safe to run twice: a connection can break after the commit. */
export interface Sql {
  read<Row extends object>(statement: string, values?: readonly Value[]): Promise<Row[]>;
  /** Synced. */
  write<Row extends object>(statement: string, values: readonly Value[]): Promise<Row[]>;
  /** A `DELETE` of what must leave no trace. */
  purge(statement: string, values: readonly Value[]): Promise<void>;
}

/** A condition that each write under a lease must have: the lease is still held. */
export const HELD = "EXISTS (SELECT 1 FROM held)";

/** A key of fixed length for any string. An index takes neither long values nor NUL. */
export function digest(text: string): string {
  return hash("sha256", Buffer.from(text, "utf16le")).slice(0, 32);
}

export function sessionDigest(agentId: string, key: string): string {
  return digest(JSON.stringify([agentId, key]));
}

/** Any number as the value of a `LIMIT`. */
export function limitOf(limit: number): number {
  return Math.max(0, Math.min(Math.trunc(limit), Number.MAX_SAFE_INTEGER));
}

/** The values of rows whose `body` is JSON. */
export async function bodies<T>(rows: Promise<{ body: string }[]>): Promise<T[]> {
  return (await rows).map(({ body }) => JSON.parse(body));
}
