// One process's link to its cluster: the tables, the queues, and the hints that spare everyone from polling.
import { map, type Observable, share } from "rxjs";
import { ReactorError } from "../config/error.ts";
import type { Config } from "../config/schema.ts";
import { type Database, DEFAULT_SCHEMA } from "../stores/postgres/database.ts";
import { sessionRow } from "../stores/postgres/leases.ts";
import { openDatabase, postgresStores } from "../stores/postgres/postgres-stores.ts";
import type { SessionAddress, Stores } from "../stores/stores.ts";
import { Listener } from "./postgres/listener.ts";
import { Queues } from "./queues.ts";

/** Heard by every process. A hint that is lost only costs time: the tables have the same news, and are polled. */
export interface Hint {
  /** The session has something new for a worker, or a run or an operation of it has got this far. */
  readonly kind: "work" | "confirmed" | "parked" | "ended";
  readonly session: string;
  readonly run?: string;
  readonly count?: number;
}

export class Connection {
  readonly hints$: Observable<Hint>;
  readonly database: Database;
  readonly stores: Stores;
  readonly queues: Queues;
  readonly listener: Listener;
  readonly #channel: string;

  private constructor(database: Database, queues: Queues, listener: Listener, channel: string) {
    this.database = database;
    this.stores = postgresStores(database);
    this.queues = queues;
    this.listener = listener;
    this.#channel = channel;
    this.hints$ = listener.on(channel).pipe(
      map((text) => text.split(" ")),
      map(([kind, session = "", run, count]) => ({ kind: kind as Hint["kind"], session, run, count: Number(count) })),
      share(),
    );
  }

  /** `caller` is the id of a caller, which is also the channel that its runs are relayed on. A worker has none. */
  static async open({ databaseUrl, schema = DEFAULT_SCHEMA }: Config["cluster"], caller?: string): Promise<Connection> {
    if (databaseUrl === undefined) {
      throw new ReactorError(
        "invalid_config",
        "A worker needs cluster.databaseUrl in its configuration. See docs/cluster.md.",
      );
    }
    const database = await openDatabase({ databaseUrl, schema });
    const listener = new Listener(database, caller ? [schema, caller] : [schema]);
    try {
      await listener.connect();
      const queues = await Queues.open(database, caller === undefined);
      return new Connection(database, queues, listener, schema);
    } catch (error) {
      listener.close();
      await database.close();
      throw database.explain(error);
    }
  }

  async hint({ kind, session, run = "", count = 0 }: Hint): Promise<void> {
    const values = [this.#channel, `${kind} ${session} ${run} ${count}`];
    await this.database.attempt("SELECT pg_notify($1, $2)", values).catch(() => {});
  }

  /** Call it once something is stored for the session. If it fails, the workers' upkeep finds the session. */
  async summonWorker(address: SessionAddress, run?: string): Promise<void> {
    await this.queues.enqueue([address]);
    await this.hint({ kind: "work", session: sessionRow(address)[0], run });
  }

  async close(): Promise<void> {
    this.listener.close();
    await this.queues.close();
    await this.stores.close();
  }
}
