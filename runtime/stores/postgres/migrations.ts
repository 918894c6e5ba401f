// The tables, version by version. A released step is never edited: a change is a new step.
import type pg from "pg";
import { newerFormat } from "../errors.ts";
import { ADD_SUBAGENT, migratedSubagentRow } from "../family.ts";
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
  -- Null for the runs that were stored before this step.
  ALTER TABLE runs ADD started_tools text, ADD parked integer NOT NULL DEFAULT 0;
  ALTER TABLE runs ALTER started_tools SET DEFAULT '';
  -- A message that another run took in is parked for as long as that one is.
  ALTER TABLE runs ADD merged_into text;
  CREATE INDEX ON runs (session, accepted_order) WHERE settled_order IS NULL AND parked = 0;

  CREATE TABLE approvals (
    id text PRIMARY KEY, session text NOT NULL, run text NOT NULL, place integer NOT NULL,
    created_at double precision NOT NULL, expires_at double precision NOT NULL,
    announced boolean NOT NULL DEFAULT false, body text NOT NULL, decision text,
    FOREIGN KEY (session, run) REFERENCES runs ON DELETE CASCADE
  );
  CREATE INDEX ON approvals (session, run);
  CREATE INDEX ON approvals (expires_at) WHERE decision IS NULL;
  CREATE FUNCTION park() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$ BEGIN
    UPDATE runs SET parked = parked + CASE TG_OP WHEN 'INSERT' THEN 1 ELSE -1 END
    WHERE session = new.session AND id = new.run;
    UPDATE runs SET parked = (SELECT parked FROM runs WHERE session = new.session AND id = new.run)
    WHERE session = new.session AND settled_order IS NULL AND merged_into = new.run;
    RETURN NULL; END $$;
  CREATE TRIGGER park AFTER INSERT OR UPDATE OF decision ON approvals FOR EACH ROW EXECUTE FUNCTION park();

  CREATE TABLE jobs (
    id text PRIMARY KEY, added_order bigserial, agent text NOT NULL, session text NOT NULL,
    due_at double precision, body text NOT NULL
  );
  CREATE INDEX ON jobs (session);
  CREATE INDEX ON jobs (due_at);
  CREATE TABLE job_counts (agent text PRIMARY KEY, total integer NOT NULL);
  CREATE FUNCTION count_jobs() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$ BEGIN
    INSERT INTO job_counts AS c VALUES (coalesce(new.agent, old.agent), CASE TG_OP WHEN 'INSERT' THEN 1 ELSE -1 END)
    ON CONFLICT (agent) DO UPDATE SET total = c.total + excluded.total;
    RETURN NULL; END $$;
  CREATE TRIGGER count_jobs AFTER INSERT OR DELETE ON jobs FOR EACH ROW EXECUTE FUNCTION count_jobs();

  CREATE TABLE subagents (id text PRIMARY KEY, parent text NOT NULL, body text NOT NULL);
  CREATE INDEX ON subagents (parent);

  -- Its caller listens to the text as it arrives.
  ALTER TABLE runs ADD wants_text boolean NOT NULL DEFAULT false;
  -- A compaction by hand is now a run. Nobody waits for these any more.
  DELETE FROM errands WHERE body LIKE '{"kind":"compact"%';

  ALTER TABLE documents DROP revision;
  DELETE FROM documents WHERE body = '';
  `,
];

/** The version that began to store families. */
const FAMILIES = 3;

/**
 * Brings the schema up to date, in one transaction, which ending the connection rolls back. Of several processes that
 * start at once, one does it and the others wait.
 */
export async function migrate({ schema, place }: Database, client: pg.Client): Promise<void> {
  const query = async (sql: string, values?: unknown[]) => (await client.query(sql, values)).rows;
  await query("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 10000");
  await query("SELECT pg_advisory_xact_lock(hashtext($1))", [`pi-reactor ${schema}`]);
  // Asked first, because `IF NOT EXISTS` needs the right to create even when there is nothing to create.
  const lookUp = "SELECT to_regnamespace($1) AS schema, to_regclass($1 || '.migrations') AS migrations";
  const [found] = await query(lookUp, [schema]);
  if (!found.schema) await query(`CREATE SCHEMA ${schema}`);
  await query(`SET LOCAL search_path = ${schema}`);
  if (!found.migrations) {
    await query("CREATE TABLE migrations (version integer PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())");
  }

  const [{ version }] = await query("SELECT coalesce(max(version), 0) AS version FROM migrations");
  if (version > STEPS.length) throw newerFormat(`The schema ${schema} of ${place}`, version, STEPS.length);
  for (const [offset, step] of STEPS.slice(version).entries()) {
    await query(step);
    await query("INSERT INTO migrations (version) VALUES ($1)", [version + offset + 1]);
  }
  const spawned = `SELECT address, request FROM sessions s JOIN runs ON session = s.id WHERE address LIKE '%:subagent:%'`;
  for (const { address, request } of version < FAMILIES ? await query(spawned) : []) {
    const { agentId, key } = JSON.parse(address);
    const row = migratedSubagentRow(agentId, key, JSON.parse(request));
    if (row) await query(ADD_SUBAGENT, row);
  }
  await query("COMMIT");
}
