import { randomUUID } from "node:crypto";
import { DocumentText } from "../document-text.ts";
import { storageError } from "../errors.ts";
import { Serial } from "../serial.ts";
import type { Document, DocumentSpec } from "../stores.ts";
import { type Database, digest, type Transaction } from "./database.ts";
import { LEASE_MS, RENEW_MS } from "./leases.ts";

interface Row {
  readonly revision: string;
  readonly body: string;
}

/** A row of `documents`, which stays locked while a change is worked out. */
export function postgresDocument<T extends { readonly version: number }>(
  database: Database,
  spec: DocumentSpec<T>,
): Document<T> {
  const table = `${database.schema}.documents`;
  const name = JSON.stringify(spec.name);
  const id = digest(spec.name);
  const place = `The document ${name} in ${database.place}`;
  const content = new DocumentText(spec, place);
  const updates = new Serial();
  let seen: Row | undefined;

  async function read(): Promise<T> {
    const known = seen;
    const [row] = await database.query<{ revision: string; body: string | null }>(
      `SELECT revision, CASE WHEN revision IS DISTINCT FROM $2 THEN body END AS body FROM ${table} WHERE id = $1`,
      [id, known?.revision],
    );
    seen = row && { revision: row.revision, body: row.body ?? known?.body ?? "" };
    return content.parse(seen?.body ?? "");
  }

  async function lock(): Promise<{ row: Row; transaction: Transaction }> {
    // Committed on its own, so that the row outlasts a transaction that breaks.
    await database.query(`INSERT INTO ${table} VALUES ($1, $2, $3, '') ON CONFLICT DO NOTHING`, [
      id,
      name,
      randomUUID(),
    ]);
    const locked = await database.persist(async () => {
      const transaction = await database.begin(LEASE_MS);
      try {
        const [row] = await transaction.query<Row>(`SELECT revision, body FROM ${table} WHERE id = $1 FOR UPDATE`, [
          id,
        ]);
        if (!row) transaction.end();
        return row && { row, transaction };
      } catch (error) {
        transaction.end();
        throw error;
      }
    });
    // It was removed between the two statements.
    return locked ?? lock();
  }

  async function save(transaction: Transaction, row: Row, body: string): Promise<void> {
    const write = `UPDATE ${table} SET body = $4, revision = $3 WHERE id = $1 AND revision IN ($2, $3) RETURNING 1`;
    const values = [id, row.revision, randomUUID(), body];
    try {
      await transaction.query(write, values);
      await transaction.commit();
    } catch {
      // The lock went with the connection. The change may have spent a refresh token, so it is not made again:
      // its result is stored if the row is still as it was.
      transaction.end();
      const stored = await database.query(write, values);
      if (stored.length === 0) throw storageError(`write the document ${name}`, "it changed while its lock was lost");
    }
  }

  async function update(change: (current: T) => T | Promise<T>): Promise<T> {
    const { row, transaction } = await lock();
    // A slow change keeps the lock. A frozen process falls silent, and the server takes the lock away.
    const heartbeat = setInterval(() => void transaction.query("SELECT").catch(() => {}), RENEW_MS).unref();
    let changed = false;
    try {
      const value = await content.update(row.body, change, (body) => {
        changed = true;
        clearInterval(heartbeat);
        return save(transaction, row, body);
      });
      // There is nothing to commit, but it keeps the connection for the next update.
      if (!changed) await transaction.commit().catch(() => {});
      return value;
    } finally {
      clearInterval(heartbeat);
      transaction.end();
    }
  }

  async function remove(): Promise<void> {
    await database.query(`DELETE FROM ${table} WHERE id = $1`, [id]);
  }

  return { read, update: (change) => updates.run(() => update(change)), remove: () => updates.run(remove) };
}
