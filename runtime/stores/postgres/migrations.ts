// The tables, version by version. A released step is never edited: a change is a new step.
//
// Whatever a user or a model wrote is kept as JSON in `text` columns. There NUL and lone surrogates stay escaped,
// whereas `jsonb` would refuse them. Sessions, runs and documents are keyed by the `digest` of their ids.
import { newerFormat } from "../errors.ts";
import type { Database } from "./database.ts";

const STEPS = [
  `
  CREATE TABLE sessions (
    id text PRIMARY KEY,
    agent text NOT NULL,
    address text NOT NULL,
    -- The latest lease, the one before it, and the number of the latest write made under it.
    token uuid,
    previous_token uuid,
    expires_at timestamptz NOT NULL DEFAULT '-infinity',
    step integer NOT NULL DEFAULT 0,
    -- The current transcript. Earlier generations are its archives.
    transcript_id text,
    generation integer NOT NULL DEFAULT 0,
    lines integer NOT NULL DEFAULT 0,
    bytes bigint NOT NULL DEFAULT 0,
    updated_at timestamptz NOT NULL DEFAULT now()
  ) WITH (fillfactor = 70);
  CREATE INDEX ON sessions (agent);

  -- Each generation is a pi session file, line for line.
  CREATE TABLE transcript_lines (
    session text NOT NULL REFERENCES sessions,
    generation integer NOT NULL,
    line integer NOT NULL,
    body text NOT NULL,
    PRIMARY KEY (session, generation, line)
  );

  CREATE SEQUENCE run_order;
  CREATE TABLE runs (
    session text NOT NULL REFERENCES sessions,
    id text NOT NULL,
    accepted_order bigint NOT NULL DEFAULT nextval('run_order'),
    -- 'caller', 'worker', or the write that stored it, which tells a retry from a message that was sent twice.
    accepted_by text NOT NULL,
    request text NOT NULL,
    -- The prompt and the images, until the run is settled.
    message text,
    starts integer NOT NULL DEFAULT 0,
    confirmed integer NOT NULL DEFAULT 0,
    result text,
    settled_order bigint,
    PRIMARY KEY (session, id)
  );
  CREATE INDEX ON runs (session, accepted_order) WHERE settled_order IS NULL;
  CREATE INDEX ON runs (session, settled_order) WHERE settled_order IS NOT NULL;

  CREATE TABLE replies (
    session text NOT NULL,
    run text NOT NULL,
    seq integer NOT NULL,
    body text NOT NULL,
    PRIMARY KEY (session, run, seq),
    FOREIGN KEY (session, run) REFERENCES runs ON DELETE CASCADE
  );

  CREATE TABLE documents (
    id text PRIMARY KEY,
    name text NOT NULL,
    revision uuid NOT NULL,
    body text NOT NULL
  );
  `,
  `
  -- A process that replies can be handed to, for as long as it renews its lease.
  CREATE TABLE callers (id uuid PRIMARY KEY, expires_at timestamptz NOT NULL);

  -- Who sent to the session last, and as what agent. Scheduled and subagent runs take both from here.
  ALTER TABLE sessions ADD caller uuid, ADD card text;

  ALTER TABLE runs
    ADD accepted_at timestamptz NOT NULL DEFAULT now(),
    ADD caller uuid,
    ADD card text,
    -- A worker has seen it, so it may be in the transcript even if it was never started.
    ADD taken boolean NOT NULL DEFAULT false,
    ADD aborted boolean NOT NULL DEFAULT false,
    -- Why the caller could not deliver the next reply.
    ADD refusal text;

  -- A reset, branch, compaction or deletion, in line with the session's runs.
  CREATE TABLE errands (
    id uuid PRIMARY KEY,
    session text NOT NULL,
    accepted_order bigint NOT NULL DEFAULT nextval('run_order'),
    caller uuid,
    address text NOT NULL,
    card text,
    body text NOT NULL,
    aborted boolean NOT NULL DEFAULT false,
    outcome text
  );
  CREATE INDEX ON errands (session);
  `,
  `
  -- The ids of the tool calls that began, each as JSON. Null for the runs that were stored before this step.
  ALTER TABLE runs ADD started_tools text[];
  ALTER TABLE runs ALTER started_tools SET DEFAULT '{}';
  `,
];

/** Brings the schema up to date. Of several processes that start at once, one does it and the others wait. */
export async function migrate(database: Database): Promise<void> {
  const { schema } = database;
  const { query, commit, end } = await database.begin(10_000);
  try {
    await query("SELECT pg_advisory_xact_lock(hashtext($1))", [`pi-reactor ${schema}`]);
    // Asked first, because `IF NOT EXISTS` needs the right to create even when there is nothing to create.
    const [found] = await query<{ schema: string | null; migrations: string | null }>(
      "SELECT to_regnamespace($1) AS schema, to_regclass($1 || '.migrations') AS migrations",
      [schema],
    );
    if (!found?.schema) await query(`CREATE SCHEMA ${schema}`);
    await query(`SET LOCAL search_path = ${schema}`);
    if (!found?.migrations) {
      await query(
        "CREATE TABLE migrations (version integer PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())",
      );
    }

    const [latest] = await query<{ version: number | null }>("SELECT max(version) AS version FROM migrations");
    const version = latest?.version ?? 0;
    if (version > STEPS.length) throw newerFormat(`The schema ${schema} of ${database.place}`, version, STEPS.length);
    for (const [offset, step] of STEPS.slice(version).entries()) {
      await query(step);
      await query("INSERT INTO migrations (version) VALUES ($1)", [version + offset + 1]);
    }
    await commit();
  } finally {
    end();
  }
}
