// Connections to PostgreSQL that ride out a restart.
import { createHash } from "node:crypto";
import { setMaxListeners } from "node:events";
import { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type pg from "pg";
import { LONGEST_TIMER_MS } from "../../../streams/settings.ts";
import { messageOf, ReactorError } from "../../config/error.ts";
import { loadOptional } from "../../config/optional-package.ts";
import { storesClosed } from "../errors.ts";

export interface PostgresOptions {
  /** Such as `postgres://user:password@host:5432/database`. */
  readonly databaseUrl: string;
  /** Created if it is missing. Defaults to `pi_reactor`. */
  readonly schema?: string;
  /** For how long an operation is retried while the database is away. Defaults to 20 seconds. */
  readonly outageMs?: number;
}

interface Patience {
  readonly signal?: AbortSignal;
  /** When the waiting began, by `Date.now()`, if the operation stood in a line before. */
  readonly since?: number;
}

export interface Transaction {
  query<Row extends object>(sql: string, values?: unknown[]): Promise<Row[]>;
  commit(): Promise<void>;
  /** Gives the connection back, and rolls back unless `commit` succeeded. Must be called; may be called twice. */
  end(): void;
}

export const DEFAULT_SCHEMA = "pi_reactor";
/** With the version: on Node 20, npm would pick pg-boss 10. */
export const PACKAGES = "pg pg-boss@12";

/** How long past its deadline a closing process waits for the database's answers. */
const LAST_WRITES_MS = 5000;
const MAX_RETRY_DELAY_MS = 500;
/** Lost connections, shutdown and start-up, too many clients, deadlocks, a standby, and an idle transaction cut off. */
const PASSING_FAULT = /^(08|57P0[123]|53300|40001|40P01|25006|25P03)/;

/** A key of fixed length for any string. An index takes neither long values nor NUL. */
export function digest(text: string): string {
  return createHash("sha256").update(text, "utf16le").digest("hex").slice(0, 32);
}

export class Database {
  readonly #statements: pg.Pool;
  /** Apart from the others, so that a slow transaction can never hold up the renewal of a lease. */
  readonly #transactions: pg.Pool;
  readonly #attempts = new Set<Promise<unknown>>();
  /** By their text. A connection parses and plans a named statement only once. */
  readonly #names = new Map<string, string>();
  readonly #hangUp = new AbortController();
  readonly #config: pg.PoolConfig;
  #hangUpTimer?: NodeJS.Timeout;
  #retryUntil = Number.POSITIVE_INFINITY;
  #closing: Promise<unknown> | undefined;
  private readonly driver: typeof pg;
  /** Quoted, ready for SQL. */
  readonly schema: string;
  /** Names the database in errors, without its credentials. */
  readonly place: string;
  private readonly outageMs: number;

  private constructor(driver: typeof pg, config: pg.PoolConfig, schema: string, place: string, outageMs: number) {
    this.driver = driver;
    this.schema = schema;
    this.place = place;
    this.outageMs = outageMs;
    const { signal } = this.#hangUp;
    setMaxListeners(0, signal);
    this.#config = { ...config, stream: () => new Socket({ signal }) };
    // A connection that breaks also fails the query that uses it, or is replaced if there is none.
    const ignore = () => {};
    const createPool = () =>
      new driver.Pool(this.#config).on("error", ignore).on("connect", (client) => client.on("error", ignore));
    this.#statements = createPool();
    this.#transactions = createPool();
  }

  /** Connects to nothing yet. */
  static async create({ databaseUrl, schema = DEFAULT_SCHEMA, outageMs = 20_000 }: PostgresOptions): Promise<Database> {
    if (!/^[a-z_][a-z0-9_]{0,49}$/.test(schema)) {
      // The length is pg-boss's limit.
      const rule = "up to 50 lower-case letters, digits and underscores, not starting with a digit";
      throw new ReactorError("invalid_config", `The schema name ${JSON.stringify(schema)} must be ${rule}.`);
    }
    const { default: driver } = await loadOptional(PACKAGES, "A cluster", () => import("pg"));
    const config: pg.PoolConfig = {
      connectionString: databaseUrl,
      fallback_application_name: "pi-reactor",
      connectionTimeoutMillis: 5000,
      query_timeout: 60_000,
      keepAlive: true,
      allowExitOnIdle: true,
    };
    return new Database(driver, config, `"${schema}"`, placeOf(driver, databaseUrl), outageMs);
  }

  /** Runs one statement, which must be safe to run twice: a connection can break after the commit. */
  query<Row extends object>(sql: string, values: readonly unknown[] = [], patience?: Patience): Promise<Row[]> {
    return this.persist(async () => (await this.attempt<Row>(sql, values)).rows, patience);
  }

  /** One try, which rejects with the driver's own error. */
  async attempt<Row extends object>(text: string, values: readonly unknown[] = []): Promise<pg.QueryResult<Row>> {
    this.#hangUp.signal.throwIfAborted();
    if (values.length === 0) return this.#statements.query<Row>(text);
    const name = this.#names.get(text) ?? digest(text);
    this.#names.set(text, name);
    return this.#statements.query<Row>({ name, text, values: [...values] });
  }

  /** A connection outside the pools, not yet connected, which is the caller's to end. */
  client(): pg.Client {
    return new this.driver.Client(this.#config);
  }

  /** Nothing in a transaction is retried. The server rolls it back if it hears nothing for `idleMs`. */
  async begin(idleMs: number): Promise<Transaction> {
    this.#hangUp.signal.throwIfAborted();
    const client = await this.#transactions.connect();
    let committed = false;
    let ended = false;
    const transaction: Transaction = {
      query: async (sql, values) => (await client.query(sql, values)).rows,
      async commit() {
        await client.query("COMMIT");
        committed = true;
      },
      end() {
        // Dropping the connection rolls back, whatever state it is in.
        if (!ended) client.release(!committed);
        ended = true;
      },
    };
    try {
      await client.query(
        `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = ${idleMs}`,
      );
      return transaction;
    } catch (error) {
      transaction.end();
      throw error;
    }
  }

  /** Repeats `attempt` for as long as the database seems to be only briefly away. */
  async persist<T>(attempt: () => Promise<T>, { signal, since = Date.now() }: Patience = {}): Promise<T> {
    const deadline = performance.now() + this.outageMs - Math.max(0, Date.now() - since);
    for (let delay = 10; ; delay = Math.min(delay * 2, MAX_RETRY_DELAY_MS)) {
      if (this.#closing) throw storesClosed();
      const outcome = attempt();
      this.#attempts.add(outcome);
      try {
        return await outcome;
      } catch (error) {
        if (!mayPass(error) || performance.now() > Math.min(deadline, this.#retryUntil)) throw this.explain(error);
      } finally {
        this.#attempts.delete(outcome);
      }
      await sleep(delay * (0.5 + Math.random()));
      signal?.throwIfAborted();
    }
  }

  /** For a process that is closing: a database that is away, or silent, must not hold it far past its deadline. */
  giveUpIn(ms: number): void {
    const hangUp = () => this.#hangUp.abort(new Error("no answer"));
    this.#retryUntil = performance.now() + ms;
    clearTimeout(this.#hangUpTimer);
    this.#hangUpTimer = setTimeout(hangUp, Math.min(ms + LAST_WRITES_MS, LONGEST_TIMER_MS));
  }

  explain(cause: unknown): ReactorError {
    if (cause instanceof ReactorError) return cause;
    // When every address of a host refuses, the error has a code but no message.
    const reason = messageOf(cause) || (cause as NodeJS.ErrnoException).code;
    const message = mayPass(cause)
      ? `${this.place} cannot be reached (${reason}). Check that it is running, and cluster.databaseUrl.`
      : `${this.place} refused: ${reason}`;
    return new ReactorError("storage", message, { cause });
  }

  async close(): Promise<void> {
    // A pool that is ending leaves those who wait for a connection waiting.
    this.#closing ??= Promise.allSettled(this.#attempts).then(() =>
      Promise.all([this.#statements.end(), this.#transactions.end()]),
    );
    await this.#closing;
    clearTimeout(this.#hangUpTimer);
  }
}

/** Only what the server itself says has a severity. The rest is the network's or the pool's. */
function mayPass(error: unknown): boolean {
  if (error instanceof ReactorError) return false;
  const { severity, code = "" } = error as Partial<pg.DatabaseError>;
  return severity === undefined || PASSING_FAULT.test(code);
}

function placeOf(driver: typeof pg, databaseUrl: string): string {
  // The URL is not quoted, nor the parser's error kept: either may hold the password.
  const invalid = new ReactorError(
    "invalid_config",
    "cluster.databaseUrl must look like postgres://user:password@host:5432/database, " +
      "with any special characters in the password percent-encoded.",
  );
  // An `@` past the host means that a `/`, `?` or `#` in the password cut the URL short.
  if (!/^postgres(ql)?:\/\//.test(databaseUrl) || /^[^/]*\/\/[^@/?#]*:[^@/?#]*[/?#][^=]*@/.test(databaseUrl))
    throw invalid;
  try {
    const { host, port, database } = new driver.Client({ connectionString: databaseUrl });
    return `PostgreSQL at ${host}:${port}/${database}`;
  } catch (error) {
    const { syscall, message } = error as NodeJS.ErrnoException;
    throw syscall
      ? new ReactorError("invalid_config", `cluster.databaseUrl names a file that cannot be read: ${message}`)
      : invalid;
  }
}
