// Connections to PostgreSQL that ride out a restart.
import { setMaxListeners } from "node:events";
import { Socket } from "node:net";
import type pg from "pg";
import { retry } from "../../async/retry.ts";
import { MAX_TIMER_MS } from "../../async/timeout.ts";
import { messageOf, ReactorError } from "../../config/error.ts";
import { loadOptional } from "../../config/optional-package.ts";
import { storesClosed } from "../errors.ts";
import { digest, type Sql } from "../sql.ts";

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

export const DEFAULT_SCHEMA = "pi_reactor";
export const PACKAGES = "pg pg-boss";

/** How long past its deadline a closing process waits for the database's answers. */
const LAST_WRITES_MS = 5000;
const RETRIES = { firstMs: 10, maxMs: 700, jitter: 0.6 };
const TABLE =
  /\b(FROM|INTO|UPDATE|JOIN) (sessions|transcript_lines|runs|replies|callers|errands|approvals|jobs|job_counts|subagents|documents)\b/g;
/** Lost connections, shutdown and start-up, too many clients, deadlocks, a standby, and an idle transaction cut off. */
const PASSING_FAULT = /^(08|57P0[123]|53300|40001|40P01|25006|25P03)/;

/** A statement that is shared with SQLite, for the tables in `schema`. */
export function inSchema(schema: string, statement: string): string {
  return statement.replace(TABLE, `$1 ${schema}.$2`).replaceAll("json_each(", "json_array_elements(");
}

export class Database implements Sql {
  readonly #statements: pg.Pool;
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
    this.#statements = new driver.Pool(this.#config).on("error", ignore);
    this.#statements.on("connect", (client) => client.on("error", ignore));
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

  read<Row extends object>(statement: string, values?: readonly unknown[]): Promise<Row[]> {
    return this.query(inSchema(this.schema, statement), values);
  }

  readonly write = this.read;

  async purge(statement: string, values: readonly unknown[]): Promise<void> {
    await this.read(statement, values);
  }

  /** One try, which rejects with the driver's own error. */
  async attempt<Row extends object>(text: string, values: readonly unknown[] = []): Promise<pg.QueryResult<Row>> {
    this.#hangUp.signal.throwIfAborted();
    if (values.length === 0) return this.#statements.query<Row>(text);
    const name = this.#names.get(text) ?? digest(text);
    this.#names.set(text, name);
    return this.#statements.query<Row>({ name, text, values: [...values] });
  }

  /** A connection outside the pool, not yet connected, which is the caller's to end. */
  client(): pg.Client {
    return new this.driver.Client(this.#config);
  }

  /** Repeats `attempt` for as long as the database seems to be only briefly away. */
  async persist<T>(attempt: () => Promise<T>, { signal, since = Date.now() }: Patience = {}): Promise<T> {
    const deadline = performance.now() + this.outageMs - Math.max(0, Date.now() - since);
    const when = (error: unknown) => mayPass(error) && performance.now() <= Math.min(deadline, this.#retryUntil);
    const tracked = () => {
      if (this.#closing) throw storesClosed();
      const outcome = attempt();
      this.#attempts.add(outcome);
      return outcome.finally(() => this.#attempts.delete(outcome));
    };
    return retry(tracked, { ...RETRIES, when, signal }).catch((error) => {
      throw signal?.aborted ? signal.reason : this.explain(error);
    });
  }

  /** For a process that is closing: a database that is away, or silent, must not hold it far past its deadline. */
  giveUpIn(ms: number): void {
    const hangUp = () => this.#hangUp.abort(new Error("no answer"));
    this.#retryUntil = performance.now() + ms;
    clearTimeout(this.#hangUpTimer);
    this.#hangUpTimer = setTimeout(hangUp, Math.min(ms + LAST_WRITES_MS, MAX_TIMER_MS));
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
    this.#closing ??= Promise.allSettled(this.#attempts).then(() => this.#statements.end());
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
