// The tables, version by version. A released step is never edited: a change is a new step.

/**
 * `secure_delete` zeroes a row that is deleted, but not the copies that SQLite leaves when it moves rows between
 * pages. It moves only a row's first 989 bytes; the rest lies in pages of that row's own. So text comes after these.
 */
const PADDING = `padding BLOB DEFAULT x'${"00".repeat(989)}'`;
export const PAGE_BYTES = 1024;

export const STEPS = [
  `
  -- A session's id is the digest of its transcript's path from the database's folder.
  CREATE TABLE sessions (
    id TEXT PRIMARY KEY, agent TEXT NOT NULL,
    -- The latest lease. The time is negative once it is given back.
    token TEXT, pid INTEGER, host TEXT, renewed_at INTEGER NOT NULL DEFAULT -1,
    -- The transcript as it then was.
    bytes INTEGER, updated_at INTEGER,
    ${PADDING}, address TEXT NOT NULL, transcript_id TEXT
  );
  CREATE INDEX sessions_of_agent ON sessions (agent);

  -- The archives and backups beside a transcript, by what follows its name.
  CREATE TABLE copies (session TEXT NOT NULL, ending TEXT NOT NULL, UNIQUE (session, ending));

  CREATE TABLE runs (
    accepted_order INTEGER PRIMARY KEY, session TEXT NOT NULL, id TEXT NOT NULL, accepted_by TEXT NOT NULL,
    starts INTEGER NOT NULL DEFAULT 0, confirmed INTEGER NOT NULL DEFAULT 0, parked INTEGER NOT NULL DEFAULT 0,
    settled_order INTEGER,
    ${PADDING}, request TEXT NOT NULL, message TEXT, started_tools TEXT DEFAULT '', result TEXT,
    UNIQUE (session, id)
  );
  CREATE INDEX pending_runs ON runs (session) WHERE settled_order IS NULL AND parked = 0;
  CREATE INDEX settled_runs ON runs (session, settled_order) WHERE settled_order IS NOT NULL;

  CREATE TABLE large_messages (
    session TEXT NOT NULL, run TEXT NOT NULL, ${PADDING}, body TEXT NOT NULL,
    UNIQUE (session, run), FOREIGN KEY (session, run) REFERENCES runs (session, id) ON DELETE CASCADE
  );
  CREATE TRIGGER drop_message AFTER UPDATE OF settled_order ON runs BEGIN
    DELETE FROM large_messages WHERE session = new.session AND run = new.id; END;

  CREATE TABLE replies (
    session TEXT NOT NULL, run TEXT NOT NULL, seq INTEGER NOT NULL, ${PADDING}, body TEXT NOT NULL,
    UNIQUE (session, run, seq), FOREIGN KEY (session, run) REFERENCES runs (session, id) ON DELETE CASCADE
  );

  CREATE TABLE approvals (
    id TEXT PRIMARY KEY, session TEXT NOT NULL, run TEXT NOT NULL, place INTEGER NOT NULL,
    created_at INTEGER NOT NULL, expires_at INTEGER NOT NULL, announced INTEGER NOT NULL DEFAULT 0,
    ${PADDING}, body TEXT NOT NULL, decision TEXT,
    FOREIGN KEY (session, run) REFERENCES runs (session, id) ON DELETE CASCADE
  );
  CREATE INDEX approvals_of_run ON approvals (session, run);
  CREATE INDEX undecided_approvals ON approvals (expires_at) WHERE decision IS NULL;
  CREATE TRIGGER park AFTER INSERT ON approvals BEGIN
    UPDATE runs SET parked = parked + 1 WHERE session = new.session AND id = new.run; END;
  CREATE TRIGGER unpark AFTER UPDATE OF decision ON approvals BEGIN
    UPDATE runs SET parked = parked - 1 WHERE session = new.session AND id = new.run; END;

  CREATE TABLE jobs (
    added_order INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, agent TEXT NOT NULL, session TEXT NOT NULL,
    due_at INTEGER, ${PADDING}, body TEXT NOT NULL
  );
  CREATE INDEX jobs_of_session ON jobs (session);
  CREATE INDEX due_jobs ON jobs (due_at);
  CREATE TABLE job_counts (agent TEXT PRIMARY KEY, total INTEGER NOT NULL);
  CREATE TRIGGER count_job AFTER INSERT ON jobs BEGIN
    INSERT INTO job_counts VALUES (new.agent, 1) ON CONFLICT DO UPDATE SET total = total + 1; END;
  CREATE TRIGGER uncount_job AFTER DELETE ON jobs BEGIN
    UPDATE job_counts SET total = total - 1 WHERE agent = old.agent; END;

  CREATE TABLE subagents (id TEXT PRIMARY KEY, parent TEXT NOT NULL, ${PADDING}, body TEXT NOT NULL);
  CREATE INDEX subagents_of_parent ON subagents (parent);

  CREATE TABLE documents (id TEXT PRIMARY KEY, ${PADDING}, name TEXT NOT NULL, body TEXT NOT NULL);

  -- Has a row once all that 0.1.0 left in the state folder has been taken in.
  CREATE TABLE migrated (at INTEGER NOT NULL);
  `,
];
