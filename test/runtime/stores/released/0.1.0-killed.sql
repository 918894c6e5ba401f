SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA pi_reactor;
CREATE TYPE pi_reactor.job_state AS ENUM (
    'created',
    'retry',
    'active',
    'completed',
    'cancelled',
    'failed'
);
CREATE FUNCTION pi_reactor.create_queue(queue_name text, options jsonb) RETURNS void
    LANGUAGE plpgsql
    AS $_$
    DECLARE
      tablename varchar := CASE WHEN options->>'partition' = 'true'
                            THEN 'j' || encode(sha224(queue_name::bytea), 'hex')
                            ELSE 'job_common'
                            END;
      queue_created_on timestamptz;
    BEGIN
      WITH q as (
        INSERT INTO "pi_reactor".queue (
          name,
          policy,
          retry_limit,
          retry_delay,
          retry_backoff,
          retry_delay_max,
          expire_seconds,
          retention_seconds,
          deletion_seconds,
          warning_queued,
          dead_letter,
          partition,
          table_name,
          heartbeat_seconds,
          notify,
          created_on,
          updated_on
        )
        VALUES (
          queue_name,
          options->>'policy',
          COALESCE((options->>'retryLimit')::int, 2),
          COALESCE((options->>'retryDelay')::int, 0),
          COALESCE((options->>'retryBackoff')::bool, false),
          (options->>'retryDelayMax')::int,
          COALESCE((options->>'expireInSeconds')::int, 900),
          COALESCE((options->>'retentionSeconds')::int, 1209600),
          COALESCE((options->>'deleteAfterSeconds')::int, 604800),
          COALESCE((options->>'warningQueueSize')::int, 0),
          options->>'deadLetter',
          COALESCE((options->>'partition')::bool, false),
          tablename,
          (options->>'heartbeatSeconds')::int,
          COALESCE((options->>'notify')::bool, false),
          "pi_reactor".job_now(),
          "pi_reactor".job_now()
        )
        ON CONFLICT DO NOTHING
        RETURNING created_on
      )
      SELECT created_on into queue_created_on from q;
      IF queue_created_on IS NULL OR options->>'partition' IS DISTINCT FROM 'true' THEN
        RETURN;
      END IF;
      EXECUTE format('CREATE TABLE "pi_reactor".%I (LIKE "pi_reactor".job INCLUDING DEFAULTS)', tablename);
      EXECUTE "pi_reactor".job_table_format($cmd$ALTER TABLE "pi_reactor".job ADD PRIMARY KEY (name, id)$cmd$, tablename);
      EXECUTE "pi_reactor".job_table_format($cmd$ALTER TABLE "pi_reactor".job ADD CONSTRAINT q_fkey FOREIGN KEY (name) REFERENCES "pi_reactor".queue (name) ON DELETE RESTRICT DEFERRABLE INITIALLY DEFERRED$cmd$, tablename);
      EXECUTE "pi_reactor".job_table_format($cmd$ALTER TABLE "pi_reactor".job ADD CONSTRAINT dlq_fkey FOREIGN KEY (dead_letter) REFERENCES "pi_reactor".queue (name) ON DELETE RESTRICT DEFERRABLE INITIALLY DEFERRED$cmd$, tablename);
      EXECUTE "pi_reactor".job_table_format($cmd$CREATE INDEX job_i11 ON "pi_reactor".job (name, priority DESC, created_on, start_after) WHERE state < 'active' AND NOT blocked$cmd$, tablename);
      EXECUTE "pi_reactor".job_table_format($cmd$CREATE UNIQUE INDEX job_i4 ON "pi_reactor".job (name, singleton_on, COALESCE(singleton_key, '')) WHERE state <> 'cancelled' AND singleton_on IS NOT NULL$cmd$, tablename);
      EXECUTE "pi_reactor".job_table_format($cmd$CREATE INDEX job_i7 ON "pi_reactor".job (name, group_id) WHERE state = 'active' AND group_id IS NOT NULL$cmd$, tablename);
      EXECUTE "pi_reactor".job_table_format($cmd$CREATE INDEX job_i9 ON "pi_reactor".job (name, id) WHERE blocking AND state = 'completed'$cmd$, tablename);
      EXECUTE "pi_reactor".job_table_format($cmd$CREATE INDEX job_i12 ON "pi_reactor".job (source_root_id) WHERE source_root_id IS NOT NULL$cmd$, tablename);
      EXECUTE "pi_reactor".job_table_format($cmd$CREATE UNIQUE INDEX job_i13 ON "pi_reactor".job (name, singleton_key) WHERE state = 'created' AND upsert_by_key$cmd$, tablename);
      EXECUTE "pi_reactor".job_table_format($cmd$CREATE INDEX job_i14 ON "pi_reactor".job (name, state, blocked, start_after) WHERE state IN ('created', 'retry', 'active', 'failed')$cmd$, tablename);
      EXECUTE "pi_reactor".job_table_format($cmd$CREATE INDEX job_i15 ON "pi_reactor".job (name, created_on)$cmd$, tablename);
      EXECUTE "pi_reactor".job_table_format($cmd$CREATE INDEX job_i16 ON "pi_reactor".job (name, completed_on) WHERE completed_on IS NOT NULL$cmd$, tablename);
      EXECUTE "pi_reactor".job_table_format($cmd$CREATE INDEX job_i17 ON "pi_reactor".job (name, singleton_key, created_on) WHERE state < 'active' AND singleton_key IS NOT NULL$cmd$, tablename);
      IF options->>'policy' = 'short' THEN
        EXECUTE "pi_reactor".job_table_format($cmd$CREATE UNIQUE INDEX job_i1 ON "pi_reactor".job (name, COALESCE(singleton_key, '')) WHERE state = 'created' AND policy = 'short'$cmd$, tablename);
      ELSIF options->>'policy' = 'singleton' THEN
        EXECUTE "pi_reactor".job_table_format($cmd$CREATE UNIQUE INDEX job_i2 ON "pi_reactor".job (name, COALESCE(singleton_key, '')) WHERE state = 'active' AND policy = 'singleton'$cmd$, tablename);
      ELSIF options->>'policy' = 'stately' THEN
        EXECUTE "pi_reactor".job_table_format($cmd$CREATE UNIQUE INDEX job_i3 ON "pi_reactor".job (name, state, COALESCE(singleton_key, '')) WHERE state <= 'active' AND policy = 'stately'$cmd$, tablename);
      ELSIF options->>'policy' = 'exclusive' THEN
        EXECUTE "pi_reactor".job_table_format($cmd$CREATE UNIQUE INDEX job_i6 ON "pi_reactor".job (name, COALESCE(singleton_key, '')) WHERE state <= 'active' AND policy = 'exclusive'$cmd$, tablename);
      ELSIF options->>'policy' = 'key_strict_fifo' THEN
        EXECUTE "pi_reactor".job_table_format($cmd$CREATE UNIQUE INDEX job_i8 ON "pi_reactor".job (name, singleton_key) WHERE state IN ('active', 'retry', 'failed') AND policy = 'key_strict_fifo'$cmd$, tablename);
        EXECUTE "pi_reactor".job_table_format($cmd$CREATE INDEX job_i10 ON "pi_reactor".job (name, singleton_key, state DESC, created_on, id) INCLUDE (start_after) WHERE state < 'active' AND NOT blocked AND policy = 'key_strict_fifo'$cmd$, tablename);
        EXECUTE "pi_reactor".job_table_format($cmd$ALTER TABLE "pi_reactor".job ADD CONSTRAINT job_key_strict_fifo_singleton_key_check CHECK (NOT (policy = 'key_strict_fifo' AND singleton_key IS NULL))$cmd$, tablename);
      END IF;
      EXECUTE format('ALTER TABLE "pi_reactor".%I ADD CONSTRAINT cjc CHECK (name=%L)', tablename, queue_name);
      EXECUTE format('ALTER TABLE "pi_reactor".job ATTACH PARTITION "pi_reactor".%I FOR VALUES IN (%L)', tablename, queue_name);
    END;
    $_$;
CREATE FUNCTION pi_reactor.delete_queue(queue_name text) RETURNS void
    LANGUAGE plpgsql
    AS $$
    DECLARE
      v_table varchar;
      v_partition bool;
    BEGIN
      
      SELECT table_name, partition
      FROM "pi_reactor".queue
      WHERE name = queue_name
      INTO v_table, v_partition;
      IF v_partition THEN
        EXECUTE format('DROP TABLE IF EXISTS "pi_reactor".%I', v_table);
      ELSE
        EXECUTE format('DELETE FROM "pi_reactor".%I WHERE name = %L', v_table, queue_name);
      END IF;
    
      DELETE FROM "pi_reactor".queue WHERE name = queue_name;
    END;
    $$;
CREATE FUNCTION pi_reactor.job_now() RETURNS timestamp with time zone
    LANGUAGE sql STABLE
    AS $$
      SELECT pg_catalog.now();
    $$;
CREATE FUNCTION pi_reactor.job_table_format(command text, table_name text) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $_$
      SELECT format(
        regexp_replace(
          regexp_replace(command, '\.job\y', '.%1$I', 'g'),
          '\yjob_i(\d+)', '%1$s_i\1', 'g'
        ),
        table_name
      );
    $_$;
CREATE FUNCTION pi_reactor.job_table_run(command text, tbl_name text DEFAULT NULL::text, queue_name text DEFAULT NULL::text) RETURNS void
    LANGUAGE plpgsql
    AS $$
    DECLARE
      tbl RECORD;
    BEGIN
      IF queue_name IS NOT NULL THEN
        SELECT table_name INTO tbl_name FROM "pi_reactor".queue WHERE name = queue_name;
      END IF;
      IF tbl_name IS NOT NULL THEN
        EXECUTE "pi_reactor".job_table_format(command, tbl_name);
        RETURN;
      END IF;
      EXECUTE "pi_reactor".job_table_format(command, 'job_common');
      FOR tbl IN SELECT table_name FROM "pi_reactor".queue WHERE partition = true
      LOOP
        EXECUTE "pi_reactor".job_table_format(command, tbl.table_name);
      END LOOP;
    END;
    $$;
CREATE FUNCTION pi_reactor.job_table_run_async(command_name text, version integer, command text, tbl_name text DEFAULT NULL::text, queue_name text DEFAULT NULL::text) RETURNS void
    LANGUAGE plpgsql
    AS $$
    BEGIN
      IF queue_name IS NOT NULL THEN
        SELECT table_name INTO tbl_name FROM "pi_reactor".queue WHERE name = queue_name;
      END IF;
      IF tbl_name IS NOT NULL THEN
        INSERT INTO "pi_reactor".bam (name, version, status, queue, table_name, command)
        VALUES (
          command_name,
          version,
          'pending',
          queue_name,
          tbl_name,
          "pi_reactor".job_table_format(command, tbl_name)
        );
        RETURN;
      END IF;
      INSERT INTO "pi_reactor".bam (name, version, status, queue, table_name, command)
      SELECT
        command_name,
        version,
        'pending',
        NULL,
        'job_common',
        "pi_reactor".job_table_format(command, 'job_common')
      UNION ALL
      SELECT
        command_name,
        version,
        'pending',
        queue.name,
        queue.table_name,
        "pi_reactor".job_table_format(command, queue.table_name)
      FROM "pi_reactor".queue
      WHERE partition = true;
    END;
    $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE pi_reactor.bam (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    name text NOT NULL,
    version integer NOT NULL,
    status text DEFAULT 'pending'::text NOT NULL,
    queue text,
    table_name text NOT NULL,
    command text NOT NULL,
    error text,
    created_on timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    started_on timestamp with time zone,
    completed_on timestamp with time zone
);
CREATE TABLE pi_reactor.callers (
    id uuid NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE pi_reactor.documents (
    id text NOT NULL,
    name text NOT NULL,
    revision uuid NOT NULL,
    body text NOT NULL
);
CREATE SEQUENCE pi_reactor.run_order
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE pi_reactor.errands (
    id uuid NOT NULL,
    session text NOT NULL,
    accepted_order bigint DEFAULT nextval('pi_reactor.run_order'::regclass) NOT NULL,
    caller uuid,
    address text NOT NULL,
    card text,
    body text NOT NULL,
    aborted boolean DEFAULT false NOT NULL,
    outcome text
);
CREATE TABLE pi_reactor.instance (
    id uuid NOT NULL,
    name text,
    host text NOT NULL,
    pid integer NOT NULL,
    version text NOT NULL,
    node_version text NOT NULL,
    application_name text,
    heartbeat_seconds integer NOT NULL,
    supervise boolean NOT NULL,
    schedule boolean NOT NULL,
    migrate boolean NOT NULL,
    persist_queue_stats boolean NOT NULL,
    persist_warnings boolean NOT NULL,
    pool_max integer,
    pool_total integer,
    pool_idle integer,
    pool_waiting integer,
    workers jsonb DEFAULT '[]'::jsonb NOT NULL,
    metrics jsonb,
    config jsonb DEFAULT '{}'::jsonb NOT NULL,
    crash_restarts integer DEFAULT 0 NOT NULL,
    crash_restarts_since timestamp with time zone,
    started_on timestamp with time zone DEFAULT now() NOT NULL,
    heartbeat_on timestamp with time zone DEFAULT now() NOT NULL,
    stopped_on timestamp with time zone
);
CREATE TABLE pi_reactor.job (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    name text NOT NULL,
    priority integer DEFAULT 0 NOT NULL,
    data jsonb,
    state pi_reactor.job_state DEFAULT 'created'::pi_reactor.job_state NOT NULL,
    retry_limit integer DEFAULT 2 NOT NULL,
    retry_count integer DEFAULT 0 NOT NULL,
    retry_delay integer DEFAULT 0 NOT NULL,
    retry_backoff boolean DEFAULT false NOT NULL,
    retry_delay_max integer,
    expire_seconds integer DEFAULT 900 NOT NULL,
    deletion_seconds integer DEFAULT 604800 NOT NULL,
    singleton_key text,
    singleton_on timestamp without time zone,
    group_id text,
    group_tier text,
    start_after timestamp with time zone DEFAULT now() NOT NULL,
    created_on timestamp with time zone DEFAULT now() NOT NULL,
    started_on timestamp with time zone,
    completed_on timestamp with time zone,
    keep_until timestamp with time zone DEFAULT (now() + '336:00:00'::interval) NOT NULL,
    output jsonb,
    dead_letter text,
    policy text,
    heartbeat_on timestamp with time zone,
    heartbeat_seconds integer,
    blocked boolean DEFAULT false NOT NULL,
    blocking boolean DEFAULT false NOT NULL,
    pending_dependencies integer DEFAULT 0 NOT NULL,
    source_name text,
    source_id uuid,
    source_created_on timestamp with time zone,
    source_retry_count integer,
    source_output jsonb,
    source_root_id uuid,
    trace_context jsonb,
    upsert_by_key boolean
)
PARTITION BY LIST (name);
CREATE TABLE pi_reactor.job_common (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    name text NOT NULL,
    priority integer DEFAULT 0 NOT NULL,
    data jsonb,
    state pi_reactor.job_state DEFAULT 'created'::pi_reactor.job_state NOT NULL,
    retry_limit integer DEFAULT 2 NOT NULL,
    retry_count integer DEFAULT 0 NOT NULL,
    retry_delay integer DEFAULT 0 NOT NULL,
    retry_backoff boolean DEFAULT false NOT NULL,
    retry_delay_max integer,
    expire_seconds integer DEFAULT 900 NOT NULL,
    deletion_seconds integer DEFAULT 604800 NOT NULL,
    singleton_key text,
    singleton_on timestamp without time zone,
    group_id text,
    group_tier text,
    start_after timestamp with time zone DEFAULT now() NOT NULL,
    created_on timestamp with time zone DEFAULT now() NOT NULL,
    started_on timestamp with time zone,
    completed_on timestamp with time zone,
    keep_until timestamp with time zone DEFAULT (now() + '336:00:00'::interval) NOT NULL,
    output jsonb,
    dead_letter text,
    policy text,
    heartbeat_on timestamp with time zone,
    heartbeat_seconds integer,
    blocked boolean DEFAULT false NOT NULL,
    blocking boolean DEFAULT false NOT NULL,
    pending_dependencies integer DEFAULT 0 NOT NULL,
    source_name text,
    source_id uuid,
    source_created_on timestamp with time zone,
    source_retry_count integer,
    source_output jsonb,
    source_root_id uuid,
    trace_context jsonb,
    upsert_by_key boolean,
    CONSTRAINT job_key_strict_fifo_singleton_key_check CHECK ((NOT ((policy = 'key_strict_fifo'::text) AND (singleton_key IS NULL))))
);
CREATE TABLE pi_reactor.job_dependency (
    child_name text NOT NULL,
    child_id uuid NOT NULL,
    parent_name text NOT NULL,
    parent_id uuid NOT NULL
);
CREATE TABLE pi_reactor.migrations (
    version integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE pi_reactor.queue (
    name text NOT NULL,
    policy text NOT NULL,
    retry_limit integer NOT NULL,
    retry_delay integer NOT NULL,
    retry_backoff boolean NOT NULL,
    retry_delay_max integer,
    expire_seconds integer NOT NULL,
    retention_seconds integer NOT NULL,
    deletion_seconds integer NOT NULL,
    dead_letter text,
    partition boolean NOT NULL,
    table_name text NOT NULL,
    deferred_count integer DEFAULT 0 NOT NULL,
    blocked_count integer DEFAULT 0 NOT NULL,
    queued_count integer DEFAULT 0 NOT NULL,
    ready_count integer DEFAULT 0 NOT NULL,
    warning_queued integer DEFAULT 0 NOT NULL,
    active_count integer DEFAULT 0 NOT NULL,
    failed_count integer DEFAULT 0 NOT NULL,
    total_count integer DEFAULT 0 NOT NULL,
    retained_count integer,
    retained_on timestamp with time zone,
    created_delta integer DEFAULT 0 NOT NULL,
    completed_delta integer DEFAULT 0 NOT NULL,
    failed_delta integer DEFAULT 0 NOT NULL,
    delta_on timestamp with time zone,
    delta_seconds integer,
    wait_bins integer[],
    run_bins integer[],
    ready_oldest_seconds integer,
    ready_history integer[] DEFAULT '{}'::integer[] NOT NULL,
    heartbeat_seconds integer,
    notify boolean DEFAULT false NOT NULL,
    paused_on timestamp with time zone,
    singletons_active text[],
    monitor_claim_on timestamp with time zone,
    monitor_on timestamp with time zone,
    maintain_on timestamp with time zone,
    created_on timestamp with time zone DEFAULT now() NOT NULL,
    updated_on timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT queue_check CHECK ((dead_letter IS DISTINCT FROM name))
);
CREATE TABLE pi_reactor.queue_stats (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    name text NOT NULL,
    deferred_count integer DEFAULT 0 NOT NULL,
    queued_count integer DEFAULT 0 NOT NULL,
    ready_count integer DEFAULT 0 NOT NULL,
    active_count integer DEFAULT 0 NOT NULL,
    failed_count integer DEFAULT 0 NOT NULL,
    total_count integer DEFAULT 0 NOT NULL,
    created_delta integer,
    completed_delta integer,
    failed_delta integer,
    delta_seconds integer,
    delta_on timestamp with time zone,
    wait_bins integer[],
    run_bins integer[],
    ready_oldest_seconds integer,
    captured_on timestamp with time zone DEFAULT now() NOT NULL
)
PARTITION BY RANGE (captured_on);
CREATE TABLE pi_reactor.queue_stats_20270105 (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    name text NOT NULL,
    deferred_count integer DEFAULT 0 NOT NULL,
    queued_count integer DEFAULT 0 NOT NULL,
    ready_count integer DEFAULT 0 NOT NULL,
    active_count integer DEFAULT 0 NOT NULL,
    failed_count integer DEFAULT 0 NOT NULL,
    total_count integer DEFAULT 0 NOT NULL,
    created_delta integer,
    completed_delta integer,
    failed_delta integer,
    delta_seconds integer,
    delta_on timestamp with time zone,
    wait_bins integer[],
    run_bins integer[],
    ready_oldest_seconds integer,
    captured_on timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE pi_reactor.queue_stats_20270106 (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    name text NOT NULL,
    deferred_count integer DEFAULT 0 NOT NULL,
    queued_count integer DEFAULT 0 NOT NULL,
    ready_count integer DEFAULT 0 NOT NULL,
    active_count integer DEFAULT 0 NOT NULL,
    failed_count integer DEFAULT 0 NOT NULL,
    total_count integer DEFAULT 0 NOT NULL,
    created_delta integer,
    completed_delta integer,
    failed_delta integer,
    delta_seconds integer,
    delta_on timestamp with time zone,
    wait_bins integer[],
    run_bins integer[],
    ready_oldest_seconds integer,
    captured_on timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE pi_reactor.replies (
    session text NOT NULL,
    run text NOT NULL,
    seq integer NOT NULL,
    body text NOT NULL
);
CREATE TABLE pi_reactor.runs (
    session text NOT NULL,
    id text NOT NULL,
    accepted_order bigint DEFAULT nextval('pi_reactor.run_order'::regclass) NOT NULL,
    accepted_by text NOT NULL,
    request text NOT NULL,
    message text,
    starts integer DEFAULT 0 NOT NULL,
    confirmed integer DEFAULT 0 NOT NULL,
    result text,
    settled_order bigint,
    accepted_at timestamp with time zone DEFAULT now() NOT NULL,
    caller uuid,
    card text,
    taken boolean DEFAULT false NOT NULL,
    aborted boolean DEFAULT false NOT NULL,
    refusal text
);
CREATE TABLE pi_reactor.schedule (
    name text NOT NULL,
    key text DEFAULT ''::text NOT NULL,
    kind text DEFAULT 'cron'::text NOT NULL,
    cron text NOT NULL,
    timezone text DEFAULT 'UTC'::text,
    data jsonb,
    options jsonb,
    created_on timestamp with time zone DEFAULT now() NOT NULL,
    updated_on timestamp with time zone DEFAULT now() NOT NULL,
    last_job_id uuid,
    sent_on timestamp with time zone,
    CONSTRAINT schedule_kind_check CHECK ((kind = ANY (ARRAY['cron'::text, 'rrule'::text])))
);
CREATE TABLE pi_reactor.sessions (
    id text NOT NULL,
    agent text NOT NULL,
    address text NOT NULL,
    token uuid,
    previous_token uuid,
    expires_at timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    step integer DEFAULT 0 NOT NULL,
    transcript_id text,
    generation integer DEFAULT 0 NOT NULL,
    lines integer DEFAULT 0 NOT NULL,
    bytes bigint DEFAULT 0 NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL,
    caller uuid,
    card text
)
WITH (fillfactor='70');
CREATE TABLE pi_reactor.subscription (
    event text NOT NULL,
    name text NOT NULL,
    created_on timestamp with time zone DEFAULT now() NOT NULL,
    updated_on timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE pi_reactor.transcript_lines (
    session text NOT NULL,
    generation integer NOT NULL,
    line integer NOT NULL,
    body text NOT NULL
);
CREATE TABLE pi_reactor.version (
    version integer NOT NULL,
    cron_on timestamp with time zone,
    bam_on timestamp with time zone,
    flow_on timestamp with time zone,
    reindex_on timestamp with time zone,
    monitor_backoff_on timestamp with time zone
);
CREATE TABLE pi_reactor.warning (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    type text NOT NULL,
    message text NOT NULL,
    data jsonb,
    created_on timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE ONLY pi_reactor.job ATTACH PARTITION pi_reactor.job_common DEFAULT;
ALTER TABLE ONLY pi_reactor.queue_stats ATTACH PARTITION pi_reactor.queue_stats_20270105 FOR VALUES FROM ('2027-01-05 00:00:00+00') TO ('2027-01-06 00:00:00+00');
ALTER TABLE ONLY pi_reactor.queue_stats ATTACH PARTITION pi_reactor.queue_stats_20270106 FOR VALUES FROM ('2027-01-06 00:00:00+00') TO ('2027-01-07 00:00:00+00');
INSERT INTO pi_reactor.callers VALUES ('4e023b12-5c8d-4946-9736-ff66dd7f9129', '2027-01-05 18:57:08.405175+00');
INSERT INTO pi_reactor.documents VALUES ('df9178fcb9c45d21db007429ba9c9757', '"cron/jobs"', '4f31657f-dc87-46fa-9752-b9beaec34f02', '{
  "version": 1,
  "jobs": [
    {
      "id": "af35186626",
      "agentId": "main",
      "sessionKey": "alice",
      "prompt": "Water the plants",
      "options": {
        "senderIsOwner": true
      },
      "schedule": {
        "kind": "cron",
        "expression": "0 9 1 1 *"
      },
      "timezone": "UTC",
      "dueAt": 1830330000000
    }
  ]
}
');
INSERT INTO pi_reactor.documents VALUES ('921bd274a0de16eae233d9953850d252', '"gateway/chats/alice"', '35a6c835-3526-43b6-a899-1c56fac017ab', '{
  "version": 1,
  "obeyed": [],
  "thinkLevel": "high"
}
');
INSERT INTO pi_reactor.job_common VALUES ('e72984e5-5831-4a44-91f4-24aaf7eab709', 'alarms', 0, NULL, 'created', 2147483647, 0, 0, false, NULL, 900, 3600, '1799193600', NULL, NULL, NULL, '2027-01-06 00:00:00.000738+00', '2027-01-05 18:56:57.324738+00', NULL, NULL, '2027-01-20 00:00:00.000738+00', NULL, NULL, 'short', NULL, 10, false, false, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO pi_reactor.job_common VALUES ('c20852f4-b267-4ff0-b9b6-7cf99f9ad6d5', 'sessions', 0, '{"address": "{\"agentId\":\"main\",\"key\":\"dave\"}"}', 'created', 2147483647, 0, 0, false, NULL, 1209600, 3600, '1109159f8c1a0523f152027df0c97792', NULL, NULL, NULL, '2027-01-05 18:56:59.092916+00', '2027-01-05 18:56:59.092916+00', NULL, NULL, '2027-01-19 18:56:59.092916+00', NULL, NULL, 'stately', NULL, 10, false, false, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO pi_reactor.job_common VALUES ('44c0c981-c244-4c73-a0b9-4563cf3db4cc', 'sessions', 0, '{"address": "{\"agentId\":\"main\",\"key\":\"dave\"}"}', 'active', 2147483647, 0, 0, false, NULL, 1209600, 3600, '1109159f8c1a0523f152027df0c97792', NULL, NULL, NULL, '2027-01-05 18:56:57.574968+00', '2027-01-05 18:56:57.574968+00', '2027-01-05 18:56:57.581608+00', NULL, '2027-01-19 18:56:57.574968+00', NULL, NULL, 'stately', '2027-01-05 18:57:00.659697+00', 10, false, false, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO pi_reactor.job_common VALUES ('f4938c5d-96c9-451f-bc08-b04a4c698b42', 'sessions', 0, '{"address": "{\"agentId\":\"main\",\"key\":\"carol\"}"}', 'active', 2147483647, 0, 0, false, NULL, 1209600, 3600, '662388055cb83496ea3543a4654e0ae7', NULL, NULL, NULL, '2027-01-05 18:56:59.113238+00', '2027-01-05 18:56:59.113238+00', '2027-01-05 18:56:59.123714+00', NULL, '2027-01-19 18:56:59.113238+00', NULL, NULL, 'stately', '2027-01-05 18:57:00.659697+00', 10, false, false, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO pi_reactor.migrations VALUES (1, '2027-01-05 18:56:56.095166+00');
INSERT INTO pi_reactor.migrations VALUES (2, '2027-01-05 18:56:56.095166+00');
INSERT INTO pi_reactor.queue VALUES ('__pgboss__send-it', 'standard', 2, 0, false, NULL, 900, 1209600, 604800, NULL, false, 'job_common', 0, 0, 0, 0, 0, 0, 0, 0, 0, '2027-01-05 18:56:50.661813+00', 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '{0,0,0,0}', NULL, false, NULL, NULL, '2027-01-05 18:57:00.652201+00', '2027-01-05 18:57:00.661813+00', '2027-01-05 18:56:57.545548+00', '2027-01-05 18:56:56.507706+00', '2027-01-05 18:56:56.507706+00');
INSERT INTO pi_reactor.queue VALUES ('alarms', 'short', 2147483647, 0, false, NULL, 900, 1209600, 3600, NULL, false, 'job_common', 1, 0, 1, 0, 0, 0, 0, 1, 0, '2027-01-05 18:56:50.661813+00', 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '{0,0,0,0}', 10, false, NULL, NULL, '2027-01-05 18:57:00.652201+00', '2027-01-05 18:57:00.661813+00', '2027-01-05 18:56:57.545548+00', '2027-01-05 18:56:56.396351+00', '2027-01-05 18:56:56.396351+00');
INSERT INTO pi_reactor.queue VALUES ('sessions', 'stately', 2147483647, 0, false, NULL, 1209600, 1209600, 3600, NULL, false, 'job_common', 0, 0, 1, 1, 0, 2, 0, 3, 0, '2027-01-05 18:56:50.661813+00', 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '{1,1,0,0}', 10, false, NULL, '{1109159f8c1a0523f152027df0c97792,662388055cb83496ea3543a4654e0ae7}', '2027-01-05 18:57:00.652201+00', '2027-01-05 18:57:00.661813+00', '2027-01-05 18:56:57.545548+00', '2027-01-05 18:56:56.389425+00', '2027-01-05 18:56:56.389425+00');
INSERT INTO pi_reactor.queue VALUES ('upkeep', 'short', 0, 0, false, NULL, 900, 1209600, 3600, NULL, false, 'job_common', 0, 0, 0, 0, 0, 0, 0, 0, 0, '2027-01-05 18:56:50.661813+00', 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '{0,0,0,0}', NULL, false, NULL, NULL, '2027-01-05 18:57:00.652201+00', '2027-01-05 18:57:00.661813+00', '2027-01-05 18:56:57.545548+00', '2027-01-05 18:56:56.397745+00', '2027-01-05 18:56:56.397745+00');
INSERT INTO pi_reactor.replies VALUES ('4a2727886a1741edb6e61afda1a35152', 'd24be6e081472e27da4afa5cc513d754', 0, '{"text":"Hello.","id":"e0717da0-8bba-4565-b3ed-fa6fe29add37:0","seq":0,"agentId":"main","sessionKey":"alice","runId":"e0717da0-8bba-4565-b3ed-fa6fe29add37","trigger":"user"}');
INSERT INTO pi_reactor.replies VALUES ('4a2727886a1741edb6e61afda1a35152', 'd01cb4afb9a498fdc03975530d53c492', 0, '{"text":"Done.","id":"2b8a387b72737fe91e3860e52eb72afb:0","seq":0,"agentId":"main","sessionKey":"alice","runId":"2b8a387b72737fe91e3860e52eb72afb","trigger":"user"}');
INSERT INTO pi_reactor.replies VALUES ('d9f7aa9e0b42930140da4b2aef2cf19c', '98400a89ba022df18ee37caef36bd53e', 0, '{"text":"Seven.","id":"7087b6ef-24b7-4afd-b7eb-f8792181871a:0","seq":0,"agentId":"main","sessionKey":"alice:subagent:571f0449","runId":"7087b6ef-24b7-4afd-b7eb-f8792181871a","trigger":"subagent"}');
INSERT INTO pi_reactor.replies VALUES ('4a2727886a1741edb6e61afda1a35152', 'd8718000c441352cdd7c80d76ba9424a', 0, '{"text":"There are seven.","id":"04c5a7601eed721ad4213cc483ebc0ae:0","seq":0,"agentId":"main","sessionKey":"alice","runId":"04c5a7601eed721ad4213cc483ebc0ae","trigger":"session"}');
INSERT INTO pi_reactor.replies VALUES ('4a2727886a1741edb6e61afda1a35152', 'fe6718bd6ec7fdb03cb1a888429a9b4e', 0, '{"text":"Done.","id":"8ddbaca6-be48-4165-a3a1-c6d952654762:0","seq":0,"agentId":"main","sessionKey":"alice","runId":"8ddbaca6-be48-4165-a3a1-c6d952654762","trigger":"user"}');
INSERT INTO pi_reactor.replies VALUES ('c2789ec33d7b7302812a7c3ecfd9b539', 'fa8649c1b0e703dcde4fef37225519e7', 0, '{"text":"Hello.","id":"469cc8cd-b922-4f53-88fa-666db470394a:0","seq":0,"agentId":"main","sessionKey":"alice:subagent:0123abcd","runId":"469cc8cd-b922-4f53-88fa-666db470394a","trigger":"user"}');
INSERT INTO pi_reactor.replies VALUES ('c5345c875b3637610adbb25a07601269', 'e08c910703ede678d8bf8a59f0a12948', 0, '{"text":"Hello.","id":"019f8129-638a-4d67-8e78-b78967cf9718:0","seq":0,"agentId":"Shop Inc","sessionKey":"Bob","runId":"019f8129-638a-4d67-8e78-b78967cf9718","trigger":"user"}');
INSERT INTO pi_reactor.replies VALUES ('662388055cb83496ea3543a4654e0ae7', '65edfaffe53f66eaf8c0bd5ca5e013bc', 0, '{"text":"Hello.","id":"d0c64675-14f0-441b-a075-1e79be939fc3:0","seq":0,"agentId":"main","sessionKey":"carol","runId":"d0c64675-14f0-441b-a075-1e79be939fc3","trigger":"user","context":3}');
INSERT INTO pi_reactor.runs VALUES ('4a2727886a1741edb6e61afda1a35152', 'd8718000c441352cdd7c80d76ba9424a', 7, 'worker', '{"senderIsOwner":true,"trigger":"session","queueMode":"followup","relays":1,"messageId":"result:7087b6ef-24b7-4afd-b7eb-f8792181871a","id":"04c5a7601eed721ad4213cc483ebc0ae","prompt":"","receivedAt":1799175417163,"resumable":true}', NULL, 0, 1, '{"status":"answered","agentId":"main","sessionKey":"alice","runId":"04c5a7601eed721ad4213cc483ebc0ae","trigger":"session","payloads":[{"text":"There are seven.","id":"04c5a7601eed721ad4213cc483ebc0ae:0","seq":0,"agentId":"main","sessionKey":"alice","runId":"04c5a7601eed721ad4213cc483ebc0ae","trigger":"session"}],"meta":{"durationMs":41,"aborted":false,"calls":[{"outcome":"ok","provider":"scripted","model":"model","profileId":"scripted:config","purpose":"answer","thinkLevel":"off","usage":{"input":2241,"output":4,"cacheRead":0,"cacheWrite":0,"total":2245},"cost":0,"startedAt":1799175417201,"durationMs":14}],"timings":{"preparing":10,"choosingProfile":4,"attempting":18,"delivering":8},"agentMeta":{"sessionId":"34b4df43-d4f9-4c5e-a92e-412ee16c2a86","provider":"scripted","model":"model","compactionCount":0,"thinkLevel":{"asked":"off","used":"off"},"contextTokens":2232,"contextWindow":200000,"usage":{"input":2241,"output":4,"cacheRead":0,"cacheWrite":0,"total":2245},"cost":0}},"didSendViaMessagingTool":false,"messagingToolSentTexts":[]}', 10, '2027-01-05 18:56:57.164209+00', '4e023b12-5c8d-4946-9736-ff66dd7f9129', '{"settings":{},"needs":[]}', true, false, NULL);
INSERT INTO pi_reactor.runs VALUES ('4a2727886a1741edb6e61afda1a35152', 'd01cb4afb9a498fdc03975530d53c492', 4, 'caller', '{"messageId":"1","id":"2b8a387b72737fe91e3860e52eb72afb","prompt":"","receivedAt":1799175416920,"resumable":true}', NULL, 0, 1, '{"status":"answered","agentId":"main","sessionKey":"alice","runId":"2b8a387b72737fe91e3860e52eb72afb","trigger":"user","payloads":[{"text":"Done.","id":"2b8a387b72737fe91e3860e52eb72afb:0","seq":0,"agentId":"main","sessionKey":"alice","runId":"2b8a387b72737fe91e3860e52eb72afb","trigger":"user"}],"meta":{"durationMs":166,"aborted":false,"calls":[{"outcome":"ok","provider":"scripted","model":"model","profileId":"scripted:config","purpose":"answer","thinkLevel":"off","usage":{"input":2067,"output":7,"cacheRead":0,"cacheWrite":0,"total":2074},"cost":0,"startedAt":1799175416961,"durationMs":15},{"outcome":"ok","provider":"scripted","model":"model","profileId":"scripted:config","purpose":"answer","thinkLevel":"off","usage":{"input":2151,"output":2,"cacheRead":0,"cacheWrite":0,"total":2153},"cost":0,"startedAt":1799175417045,"durationMs":27}],"timings":{"queued":1,"preparing":12,"choosingProfile":1,"tools":36,"attempting":141,"delivering":11},"agentMeta":{"sessionId":"34b4df43-d4f9-4c5e-a92e-412ee16c2a86","provider":"scripted","model":"model","compactionCount":0,"thinkLevel":{"asked":"off","used":"off"},"contextTokens":2129,"contextWindow":200000,"usage":{"input":4218,"output":9,"cacheRead":0,"cacheWrite":0,"total":4227},"cost":0}},"didSendViaMessagingTool":false,"messagingToolSentTexts":[]}', 6, '2027-01-05 18:56:56.921431+00', '4e023b12-5c8d-4946-9736-ff66dd7f9129', '{"settings":{},"needs":[]}', true, false, NULL);
INSERT INTO pi_reactor.runs VALUES ('4a2727886a1741edb6e61afda1a35152', 'd24be6e081472e27da4afa5cc513d754', 1, 'caller', '{"id":"e0717da0-8bba-4565-b3ed-fa6fe29add37","prompt":"","receivedAt":1799175416653,"resumable":true}', NULL, 0, 1, '{"status":"answered","agentId":"main","sessionKey":"alice","runId":"e0717da0-8bba-4565-b3ed-fa6fe29add37","trigger":"user","payloads":[{"text":"Hello.","id":"e0717da0-8bba-4565-b3ed-fa6fe29add37:0","seq":0,"agentId":"main","sessionKey":"alice","runId":"e0717da0-8bba-4565-b3ed-fa6fe29add37","trigger":"user"}],"meta":{"durationMs":181,"aborted":false,"calls":[{"outcome":"ok","provider":"scripted","model":"model","profileId":"scripted:config","purpose":"answer","thinkLevel":"off","usage":{"input":2069,"output":2,"cacheRead":0,"cacheWrite":0,"total":2071},"cost":0,"startedAt":1799175416777,"durationMs":86}],"timings":{"queued":15,"preparing":47,"choosingProfile":4,"attempting":111,"delivering":1},"agentMeta":{"sessionId":"a21c78af-1144-43dd-93c8-04e03f432a8b","provider":"scripted","model":"model","compactionCount":0,"thinkLevel":{"asked":"off","used":"off"},"contextTokens":1917,"contextWindow":200000,"usage":{"input":2069,"output":2,"cacheRead":0,"cacheWrite":0,"total":2071},"cost":0}},"didSendViaMessagingTool":false,"messagingToolSentTexts":[]}', 3, '2027-01-05 18:56:56.660973+00', '4e023b12-5c8d-4946-9736-ff66dd7f9129', '{"settings":{},"needs":[]}', true, false, NULL);
INSERT INTO pi_reactor.runs VALUES ('4a2727886a1741edb6e61afda1a35152', 'fe6718bd6ec7fdb03cb1a888429a9b4e', 9, 'caller', '{"id":"8ddbaca6-be48-4165-a3a1-c6d952654762","prompt":"","receivedAt":1799175417234,"resumable":true}', NULL, 0, 1, '{"status":"answered","agentId":"main","sessionKey":"alice","runId":"8ddbaca6-be48-4165-a3a1-c6d952654762","trigger":"user","payloads":[{"text":"Done.","id":"8ddbaca6-be48-4165-a3a1-c6d952654762:0","seq":0,"agentId":"main","sessionKey":"alice","runId":"8ddbaca6-be48-4165-a3a1-c6d952654762","trigger":"user"}],"meta":{"durationMs":90,"aborted":false,"calls":[{"outcome":"ok","provider":"scripted","model":"model","profileId":"scripted:config","purpose":"answer","thinkLevel":"off","usage":{"input":2290,"output":19,"cacheRead":0,"cacheWrite":0,"total":2309},"cost":0,"startedAt":1799175417277,"durationMs":3},{"outcome":"ok","provider":"scripted","model":"model","profileId":"scripted:config","purpose":"answer","thinkLevel":"off","usage":{"input":2396,"output":2,"cacheRead":0,"cacheWrite":0,"total":2398},"cost":0,"startedAt":1799175417332,"durationMs":2}],"timings":{"queued":4,"preparing":11,"choosingProfile":5,"tools":42,"attempting":68,"delivering":2},"agentMeta":{"sessionId":"34b4df43-d4f9-4c5e-a92e-412ee16c2a86","provider":"scripted","model":"model","compactionCount":0,"thinkLevel":{"asked":"off","used":"off"},"contextTokens":2407,"contextWindow":200000,"usage":{"input":4686,"output":21,"cacheRead":0,"cacheWrite":0,"total":4707},"cost":0}},"didSendViaMessagingTool":false,"messagingToolSentTexts":[]}', 11, '2027-01-05 18:56:57.235489+00', '4e023b12-5c8d-4946-9736-ff66dd7f9129', '{"settings":{},"needs":[]}', true, false, NULL);
INSERT INTO pi_reactor.runs VALUES ('d9f7aa9e0b42930140da4b2aef2cf19c', '98400a89ba022df18ee37caef36bd53e', 5, 'worker', '{"trigger":"subagent","spawnedBy":"alice","senderIsOwner":true,"model":"scripted/model","toolsAllow":["read","write","edit","exec","process","memory_search","memory_get","web_fetch","image","sessions_send","sessions_list","sessions_history","session_status"],"finalAnswerOnly":true,"announce":{"senderIsOwner":true,"trigger":"session","queueMode":"followup","relays":1},"id":"7087b6ef-24b7-4afd-b7eb-f8792181871a","prompt":"","receivedAt":1799175417007,"resumable":true}', NULL, 0, 1, '{"status":"answered","agentId":"main","sessionKey":"alice:subagent:571f0449","runId":"7087b6ef-24b7-4afd-b7eb-f8792181871a","trigger":"subagent","payloads":[{"text":"Seven.","id":"7087b6ef-24b7-4afd-b7eb-f8792181871a:0","seq":0,"agentId":"main","sessionKey":"alice:subagent:571f0449","runId":"7087b6ef-24b7-4afd-b7eb-f8792181871a","trigger":"subagent"}],"meta":{"durationMs":97,"aborted":false,"calls":[{"outcome":"ok","provider":"scripted","model":"model","profileId":"scripted:config","purpose":"answer","thinkLevel":"off","usage":{"input":1623,"output":2,"cacheRead":0,"cacheWrite":0,"total":1625},"cost":0,"startedAt":1799175417110,"durationMs":22}],"timings":{"queued":5,"preparing":45,"choosingProfile":2,"attempting":45},"agentMeta":{"sessionId":"2807f0af-b543-4d54-a942-287bedb88271","provider":"scripted","model":"model","compactionCount":0,"thinkLevel":{"asked":"off","used":"off"},"contextTokens":1480,"contextWindow":200000,"usage":{"input":1623,"output":2,"cacheRead":0,"cacheWrite":0,"total":1625},"cost":0}},"didSendViaMessagingTool":false,"messagingToolSentTexts":[]}', 8, '2027-01-05 18:56:57.012987+00', '4e023b12-5c8d-4946-9736-ff66dd7f9129', '{"settings":{},"needs":[]}', true, false, NULL);
INSERT INTO pi_reactor.runs VALUES ('c2789ec33d7b7302812a7c3ecfd9b539', 'fa8649c1b0e703dcde4fef37225519e7', 12, 'caller', '{"id":"469cc8cd-b922-4f53-88fa-666db470394a","prompt":"","receivedAt":1799175417350,"resumable":true}', NULL, 0, 1, '{"status":"answered","agentId":"main","sessionKey":"alice:subagent:0123abcd","runId":"469cc8cd-b922-4f53-88fa-666db470394a","trigger":"user","payloads":[{"text":"Hello.","id":"469cc8cd-b922-4f53-88fa-666db470394a:0","seq":0,"agentId":"main","sessionKey":"alice:subagent:0123abcd","runId":"469cc8cd-b922-4f53-88fa-666db470394a","trigger":"user"}],"meta":{"durationMs":35,"aborted":false,"calls":[{"outcome":"ok","provider":"scripted","model":"model","profileId":"scripted:config","purpose":"answer","thinkLevel":"off","usage":{"input":2069,"output":2,"cacheRead":0,"cacheWrite":0,"total":2071},"cost":0,"startedAt":1799175417408,"durationMs":2}],"timings":{"preparing":18,"choosingProfile":1,"attempting":16},"agentMeta":{"sessionId":"38b1e707-1115-4a92-9536-efdfaa9ce901","provider":"scripted","model":"model","compactionCount":0,"thinkLevel":{"asked":"off","used":"off"},"contextTokens":1917,"contextWindow":200000,"usage":{"input":2069,"output":2,"cacheRead":0,"cacheWrite":0,"total":2071},"cost":0}},"didSendViaMessagingTool":false,"messagingToolSentTexts":[]}', 13, '2027-01-05 18:56:57.350531+00', '4e023b12-5c8d-4946-9736-ff66dd7f9129', '{"settings":{},"needs":[]}', true, false, NULL);
INSERT INTO pi_reactor.runs VALUES ('1109159f8c1a0523f152027df0c97792', 'b3e9428d873fe91671eb0ff27ef285fd', 16, 'caller', '{"context":1,"id":"f96d09cc-6c80-4d1f-870d-94b812d37648","prompt":"","receivedAt":1799175417568,"resumable":true}', '{"prompt":"Slow question"}', 1, 0, NULL, NULL, '2027-01-05 18:56:57.568722+00', '4e023b12-5c8d-4946-9736-ff66dd7f9129', '{"settings":{},"needs":[]}', true, false, NULL);
INSERT INTO pi_reactor.runs VALUES ('c5345c875b3637610adbb25a07601269', 'e08c910703ede678d8bf8a59f0a12948', 14, 'caller', '{"id":"019f8129-638a-4d67-8e78-b78967cf9718","prompt":"","receivedAt":1799175417431,"resumable":true}', NULL, 0, 1, '{"status":"answered","agentId":"Shop Inc","sessionKey":"Bob","runId":"019f8129-638a-4d67-8e78-b78967cf9718","trigger":"user","payloads":[{"text":"Hello.","id":"019f8129-638a-4d67-8e78-b78967cf9718:0","seq":0,"agentId":"Shop Inc","sessionKey":"Bob","runId":"019f8129-638a-4d67-8e78-b78967cf9718","trigger":"user"}],"meta":{"durationMs":42,"aborted":false,"calls":[{"outcome":"ok","provider":"scripted","model":"model","profileId":"scripted:config","purpose":"answer","thinkLevel":"off","usage":{"input":2066,"output":2,"cacheRead":0,"cacheWrite":0,"total":2068},"cost":0,"startedAt":1799175417488,"durationMs":5}],"timings":{"preparing":18,"choosingProfile":4,"attempting":13},"agentMeta":{"sessionId":"c97e8dbe-c9e9-40d4-873e-dccbec0fe882","provider":"scripted","model":"model","compactionCount":0,"thinkLevel":{"asked":"off","used":"off"},"contextTokens":1915,"contextWindow":200000,"usage":{"input":2066,"output":2,"cacheRead":0,"cacheWrite":0,"total":2068},"cost":0}},"didSendViaMessagingTool":false,"messagingToolSentTexts":[]}', 15, '2027-01-05 18:56:57.439379+00', '4e023b12-5c8d-4946-9736-ff66dd7f9129', '{"settings":{},"needs":[]}', true, false, NULL);
INSERT INTO pi_reactor.runs VALUES ('1109159f8c1a0523f152027df0c97792', '9cd6d9d015bacdcdab2ce3a224c7ba95', 17, 'caller', '{"context":2,"id":"c2f40578-67df-40c3-8d83-5cb256e557c3","prompt":"","receivedAt":1799175419087,"resumable":true}', '{"prompt":"Queued question"}', 0, 0, NULL, NULL, '2027-01-05 18:56:59.08826+00', '4e023b12-5c8d-4946-9736-ff66dd7f9129', '{"settings":{},"needs":[]}', true, false, NULL);
INSERT INTO pi_reactor.runs VALUES ('662388055cb83496ea3543a4654e0ae7', '65edfaffe53f66eaf8c0bd5ca5e013bc', 18, 'caller', '{"context":3,"id":"d0c64675-14f0-441b-a075-1e79be939fc3","prompt":"","receivedAt":1799175419097,"resumable":true}', '{"prompt":"Undelivered"}', 1, 0, NULL, NULL, '2027-01-05 18:56:59.099516+00', '4e023b12-5c8d-4946-9736-ff66dd7f9129', '{"settings":{},"needs":[]}', true, false, NULL);
INSERT INTO pi_reactor.schedule VALUES ('upkeep', '', 'cron', '* * * * *', 'UTC', NULL, '{}', '2027-01-05 18:56:56.603595+00', '2027-01-05 18:56:56.603595+00', NULL, '2027-01-05 18:56:56.603595+00');
INSERT INTO pi_reactor.sessions VALUES ('1109159f8c1a0523f152027df0c97792', '9ef231001e50043a7358c0e0ce5cf1b6', '{"agentId":"main","key":"dave"}', '16bddb4a-dce6-44d8-aee8-d160073d1388', NULL, '2027-01-05 18:57:09.598964+00', 3, '"df744b9f-0a6b-409a-b1ce-3dd0eb1d58f4"', 1, 2, 485, '2027-01-05 18:56:57.604277+00', '4e023b12-5c8d-4946-9736-ff66dd7f9129', '{"settings":{},"needs":[]}');
INSERT INTO pi_reactor.sessions VALUES ('c2789ec33d7b7302812a7c3ecfd9b539', '9ef231001e50043a7358c0e0ce5cf1b6', '{"agentId":"main","key":"alice:subagent:0123abcd"}', '5e38d03f-c4c4-4a0d-b786-c125fd63f653', NULL, '-infinity', 6, '"38b1e707-1115-4a92-9536-efdfaa9ce901"', 1, 3, 1067, '2027-01-05 18:56:57.416367+00', '4e023b12-5c8d-4946-9736-ff66dd7f9129', '{"settings":{},"needs":[]}');
INSERT INTO pi_reactor.sessions VALUES ('4a2727886a1741edb6e61afda1a35152', '9ef231001e50043a7358c0e0ce5cf1b6', '{"agentId":"main","key":"alice"}', 'e58197b6-497d-4f2b-9e2f-bff23e6ab3db', '5495a882-e3be-4153-aa1b-afe61f99638d', '-infinity', 7, '"34b4df43-d4f9-4c5e-a92e-412ee16c2a86"', 2, 11, 5003, '2027-01-05 18:56:57.340299+00', '4e023b12-5c8d-4946-9736-ff66dd7f9129', '{"settings":{},"needs":[]}');
INSERT INTO pi_reactor.sessions VALUES ('d9f7aa9e0b42930140da4b2aef2cf19c', '9ef231001e50043a7358c0e0ce5cf1b6', '{"agentId":"main","key":"alice:subagent:571f0449"}', '16aa766f-3e4c-4406-a029-88799c5535c8', NULL, '-infinity', 6, '"2807f0af-b543-4d54-a942-287bedb88271"', 1, 3, 1086, '2027-01-05 18:56:57.152681+00', '4e023b12-5c8d-4946-9736-ff66dd7f9129', '{"settings":{},"needs":[]}');
INSERT INTO pi_reactor.sessions VALUES ('c5345c875b3637610adbb25a07601269', 'a521d61aa0812cb47d460b98cb68d9c0', '{"agentId":"Shop Inc","key":"Bob"}', 'f651505f-2e06-4af6-829a-8cd442e7867a', NULL, '-infinity', 6, '"c97e8dbe-c9e9-40d4-873e-dccbec0fe882"', 1, 3, 1017, '2027-01-05 18:56:57.49924+00', '4e023b12-5c8d-4946-9736-ff66dd7f9129', '{"settings":{},"needs":[]}');
INSERT INTO pi_reactor.sessions VALUES ('662388055cb83496ea3543a4654e0ae7', '9ef231001e50043a7358c0e0ce5cf1b6', '{"agentId":"main","key":"carol"}', 'd3d8cebf-fda3-4a1d-9714-2db7e4c958ba', NULL, '2027-01-05 18:57:09.598991+00', 5, '"23d9f02b-792f-4429-8a4f-07caf02c3f70"', 1, 3, 1026, '2027-01-05 18:56:59.193024+00', '4e023b12-5c8d-4946-9736-ff66dd7f9129', '{"settings":{},"needs":[]}');
INSERT INTO pi_reactor.transcript_lines VALUES ('4a2727886a1741edb6e61afda1a35152', 1, 1, '{"type":"session","version":3,"id":"a21c78af-1144-43dd-93c8-04e03f432a8b","timestamp":"2027-01-05T18:56:56.719Z","cwd":"/tmp/stores-x/state-pg/workspaces/main-9ef231001e50043a7358c0e0/alice-dfb6f541ef82e9100159f12a","sessionKey":"alice"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('4a2727886a1741edb6e61afda1a35152', 1, 2, '{"type":"message","message":{"role":"user","content":[{"type":"text","text":"Before the reset"}],"timestamp":1799175416653},"run":{"id":"e0717da0-8bba-4565-b3ed-fa6fe29add37"},"id":"d47944d8d29b","parentId":null,"timestamp":"2027-01-05T18:56:56.748Z"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('4a2727886a1741edb6e61afda1a35152', 1, 3, '{"type":"message","message":{"role":"assistant","content":[{"type":"text","text":"Hello."}],"api":"anthropic-messages","provider":"scripted","model":"model","usage":{"input":2069,"output":2,"cacheRead":0,"cacheWrite":0,"totalTokens":2071,"cost":{"input":0,"output":0,"cacheRead":0,"cacheWrite":0,"total":0}},"stopReason":"stop","timestamp":1799175416819,"responseId":"msg_10841e9b986ebe70"},"run":{"id":"e0717da0-8bba-4565-b3ed-fa6fe29add37","replies":1},"id":"198ad15a2fae","parentId":"d47944d8d29b","timestamp":"2027-01-05T18:56:56.870Z"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('4a2727886a1741edb6e61afda1a35152', 2, 1, '{"type":"session","version":3,"id":"34b4df43-d4f9-4c5e-a92e-412ee16c2a86","timestamp":"2027-01-05T18:56:56.913Z","cwd":"/tmp/stores-x/state-pg/workspaces/main-9ef231001e50043a7358c0e0/alice-dfb6f541ef82e9100159f12a","sessionKey":"alice"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('4a2727886a1741edb6e61afda1a35152', 2, 2, '{"type":"message","message":{"role":"user","content":[{"type":"text","text":"Delegate"}],"timestamp":1799175416920},"run":{"id":"2b8a387b72737fe91e3860e52eb72afb"},"id":"b21205ca243a","parentId":null,"timestamp":"2027-01-05T18:56:56.954Z"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('4a2727886a1741edb6e61afda1a35152', 2, 3, '{"type":"message","message":{"role":"assistant","content":[{"type":"toolCall","id":"call_c862ef354f16b596_0","name":"sessions_spawn","arguments":{"task":"Count the stock"}}],"api":"anthropic-messages","provider":"scripted","model":"model","usage":{"input":2067,"output":7,"cacheRead":0,"cacheWrite":0,"totalTokens":2074,"cost":{"input":0,"output":0,"cacheRead":0,"cacheWrite":0,"total":0}},"stopReason":"toolUse","timestamp":1799175416961,"responseId":"msg_c862ef354f16b596"},"run":{"id":"2b8a387b72737fe91e3860e52eb72afb","replies":0},"id":"4460c56f9911","parentId":"b21205ca243a","timestamp":"2027-01-05T18:56:56.976Z"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('4a2727886a1741edb6e61afda1a35152', 2, 4, '{"type":"message","message":{"role":"toolResult","toolCallId":"call_c862ef354f16b596_0","toolName":"sessions_spawn","content":[{"type":"text","text":"Started alice:subagent:571f0449. Do not wait or poll: its report will come."}],"details":{"sessionKey":"alice:subagent:571f0449"},"isError":false,"timestamp":1799175417032},"run":{"id":"2b8a387b72737fe91e3860e52eb72afb"},"id":"3aca80a9cf8f","parentId":"4460c56f9911","timestamp":"2027-01-05T18:56:57.032Z"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('d9f7aa9e0b42930140da4b2aef2cf19c', 1, 1, '{"type":"session","version":3,"id":"2807f0af-b543-4d54-a942-287bedb88271","timestamp":"2027-01-05T18:56:57.073Z","cwd":"/tmp/stores-x/state-pg/workspaces/main-9ef231001e50043a7358c0e0/alice-dfb6f541ef82e9100159f12a","sessionKey":"alice:subagent:571f0449"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('4a2727886a1741edb6e61afda1a35152', 2, 5, '{"type":"message","message":{"role":"assistant","content":[{"type":"text","text":"Done."}],"api":"anthropic-messages","provider":"scripted","model":"model","usage":{"input":2151,"output":2,"cacheRead":0,"cacheWrite":0,"totalTokens":2153,"cost":{"input":0,"output":0,"cacheRead":0,"cacheWrite":0,"total":0}},"stopReason":"stop","timestamp":1799175417045,"responseId":"msg_4c4808a949534dec"},"run":{"id":"2b8a387b72737fe91e3860e52eb72afb","replies":1},"id":"b1901998aebc","parentId":"3aca80a9cf8f","timestamp":"2027-01-05T18:56:57.080Z"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('d9f7aa9e0b42930140da4b2aef2cf19c', 1, 2, '{"type":"message","message":{"role":"user","content":[{"type":"text","text":"Count the stock"}],"timestamp":1799175417007},"run":{"id":"7087b6ef-24b7-4afd-b7eb-f8792181871a","trigger":"subagent"},"id":"76f35c54c91d","parentId":null,"timestamp":"2027-01-05T18:56:57.096Z"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('d9f7aa9e0b42930140da4b2aef2cf19c', 1, 3, '{"type":"message","message":{"role":"assistant","content":[{"type":"text","text":"Seven."}],"api":"anthropic-messages","provider":"scripted","model":"model","usage":{"input":1623,"output":2,"cacheRead":0,"cacheWrite":0,"totalTokens":1625,"cost":{"input":0,"output":0,"cacheRead":0,"cacheWrite":0,"total":0}},"stopReason":"stop","timestamp":1799175417113,"responseId":"msg_04abf1e204b535fb"},"run":{"id":"7087b6ef-24b7-4afd-b7eb-f8792181871a","replies":1,"shown":"Seven."},"id":"9131af8ff958","parentId":"76f35c54c91d","timestamp":"2027-01-05T18:56:57.145Z"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('4a2727886a1741edb6e61afda1a35152', 2, 6, '{"type":"message","message":{"role":"user","content":[{"type":"text","text":"The subagent alice:subagent:571f0449 has ended. This is its report, not a message from the user, who has not seen it. Tell the user what matters in it.\n\nSeven."}],"timestamp":1799175417163},"run":{"id":"04c5a7601eed721ad4213cc483ebc0ae","trigger":"session"},"id":"cc40e18fd40b","parentId":"b1901998aebc","timestamp":"2027-01-05T18:56:57.194Z"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('4a2727886a1741edb6e61afda1a35152', 2, 7, '{"type":"message","message":{"role":"assistant","content":[{"type":"text","text":"There are seven."}],"api":"anthropic-messages","provider":"scripted","model":"model","usage":{"input":2241,"output":4,"cacheRead":0,"cacheWrite":0,"totalTokens":2245,"cost":{"input":0,"output":0,"cacheRead":0,"cacheWrite":0,"total":0}},"stopReason":"stop","timestamp":1799175417203,"responseId":"msg_dd226fd223487a3f"},"run":{"id":"04c5a7601eed721ad4213cc483ebc0ae","replies":1},"id":"46717d0406b7","parentId":"cc40e18fd40b","timestamp":"2027-01-05T18:56:57.217Z"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('4a2727886a1741edb6e61afda1a35152', 2, 8, '{"type":"message","message":{"role":"user","content":[{"type":"text","text":"Remind me"}],"timestamp":1799175417234},"run":{"id":"8ddbaca6-be48-4165-a3a1-c6d952654762"},"id":"c3c82b461aea","parentId":"46717d0406b7","timestamp":"2027-01-05T18:56:57.265Z"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('4a2727886a1741edb6e61afda1a35152', 2, 9, '{"type":"message","message":{"role":"assistant","content":[{"type":"toolCall","id":"call_5c22fd57694c19c9_0","name":"cron","arguments":{"action":"add","cron":"0 9 1 1 *","tz":"UTC","prompt":"Water the plants"}}],"api":"anthropic-messages","provider":"scripted","model":"model","usage":{"input":2290,"output":19,"cacheRead":0,"cacheWrite":0,"totalTokens":2309,"cost":{"input":0,"output":0,"cacheRead":0,"cacheWrite":0,"total":0}},"stopReason":"toolUse","timestamp":1799175417277,"responseId":"msg_5c22fd57694c19c9"},"run":{"id":"8ddbaca6-be48-4165-a3a1-c6d952654762","replies":0},"id":"08de438f8e9f","parentId":"c3c82b461aea","timestamp":"2027-01-05T18:56:57.280Z"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('4a2727886a1741edb6e61afda1a35152', 2, 10, '{"type":"message","message":{"role":"toolResult","toolCallId":"call_5c22fd57694c19c9_0","toolName":"cron","content":[{"type":"text","text":"af35186626: cron 0 9 1 1 *, next Sat 2028-01-01 09:00:00 UTC: \"Water the plants\"\nIt is now Tue 2027-01-05 18:56:57 UTC."}],"details":{"ids":["af35186626"]},"isError":false,"timestamp":1799175417327},"run":{"id":"8ddbaca6-be48-4165-a3a1-c6d952654762"},"id":"a3e230233347","parentId":"08de438f8e9f","timestamp":"2027-01-05T18:56:57.327Z"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('4a2727886a1741edb6e61afda1a35152', 2, 11, '{"type":"message","message":{"role":"assistant","content":[{"type":"text","text":"Done."}],"api":"anthropic-messages","provider":"scripted","model":"model","usage":{"input":2396,"output":2,"cacheRead":0,"cacheWrite":0,"totalTokens":2398,"cost":{"input":0,"output":0,"cacheRead":0,"cacheWrite":0,"total":0}},"stopReason":"stop","timestamp":1799175417332,"responseId":"msg_8766c6aa579c2e47"},"run":{"id":"8ddbaca6-be48-4165-a3a1-c6d952654762","replies":1},"id":"62159e342410","parentId":"a3e230233347","timestamp":"2027-01-05T18:56:57.339Z"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('c2789ec33d7b7302812a7c3ecfd9b539', 1, 3, '{"type":"message","message":{"role":"assistant","content":[{"type":"text","text":"Hello."}],"api":"anthropic-messages","provider":"scripted","model":"model","usage":{"input":2069,"output":2,"cacheRead":0,"cacheWrite":0,"totalTokens":2071,"cost":{"input":0,"output":0,"cacheRead":0,"cacheWrite":0,"total":0}},"stopReason":"stop","timestamp":1799175417408,"responseId":"msg_5096aca4ffbd10b0"},"run":{"id":"469cc8cd-b922-4f53-88fa-666db470394a","replies":1},"id":"171a92dccaac","parentId":"f422c883eb7d","timestamp":"2027-01-05T18:56:57.415Z"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('c5345c875b3637610adbb25a07601269', 1, 3, '{"type":"message","message":{"role":"assistant","content":[{"type":"text","text":"Hello."}],"api":"anthropic-messages","provider":"scripted","model":"model","usage":{"input":2066,"output":2,"cacheRead":0,"cacheWrite":0,"totalTokens":2068,"cost":{"input":0,"output":0,"cacheRead":0,"cacheWrite":0,"total":0}},"stopReason":"stop","timestamp":1799175417490,"responseId":"msg_bee8a8110fc13cdb"},"run":{"id":"019f8129-638a-4d67-8e78-b78967cf9718","replies":1},"id":"7b84940caec5","parentId":"fc93de68a6ca","timestamp":"2027-01-05T18:56:57.499Z"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('c2789ec33d7b7302812a7c3ecfd9b539', 1, 1, '{"type":"session","version":3,"id":"38b1e707-1115-4a92-9536-efdfaa9ce901","timestamp":"2027-01-05T18:56:57.393Z","cwd":"/tmp/stores-x/state-pg/workspaces/main-9ef231001e50043a7358c0e0/alice_subagent_0123abcd-6339122faa571f645d9f4b43","sessionKey":"alice:subagent:0123abcd"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('c2789ec33d7b7302812a7c3ecfd9b539', 1, 2, '{"type":"message","message":{"role":"user","content":[{"type":"text","text":"I am no subagent"}],"timestamp":1799175417350},"run":{"id":"469cc8cd-b922-4f53-88fa-666db470394a"},"id":"f422c883eb7d","parentId":null,"timestamp":"2027-01-05T18:56:57.405Z"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('c5345c875b3637610adbb25a07601269', 1, 1, '{"type":"session","version":3,"id":"c97e8dbe-c9e9-40d4-873e-dccbec0fe882","timestamp":"2027-01-05T18:56:57.468Z","cwd":"/tmp/stores-x/state-pg/workspaces/Shop_Inc-a521d61aa0812cb47d460b98/Bob-1776b3006e5bd37056b28076","sessionKey":"Bob"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('c5345c875b3637610adbb25a07601269', 1, 2, '{"type":"message","message":{"role":"user","content":[{"type":"text","text":"Hi"}],"timestamp":1799175417431},"run":{"id":"019f8129-638a-4d67-8e78-b78967cf9718"},"id":"fc93de68a6ca","parentId":null,"timestamp":"2027-01-05T18:56:57.477Z"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('1109159f8c1a0523f152027df0c97792', 1, 1, '{"type":"session","version":3,"id":"df744b9f-0a6b-409a-b1ce-3dd0eb1d58f4","timestamp":"2027-01-05T18:56:57.600Z","cwd":"/tmp/stores-x/state-pg/workspaces/main-9ef231001e50043a7358c0e0/dave-f3445ddef6e3f2b45878ddf8","sessionKey":"dave"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('1109159f8c1a0523f152027df0c97792', 1, 2, '{"type":"message","message":{"role":"user","content":[{"type":"text","text":"Slow question"}],"timestamp":1799175417568},"run":{"id":"f96d09cc-6c80-4d1f-870d-94b812d37648"},"id":"9a98621c50a8","parentId":null,"timestamp":"2027-01-05T18:56:57.604Z"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('662388055cb83496ea3543a4654e0ae7', 1, 1, '{"type":"session","version":3,"id":"23d9f02b-792f-4429-8a4f-07caf02c3f70","timestamp":"2027-01-05T18:56:59.155Z","cwd":"/tmp/stores-x/state-pg/workspaces/main-9ef231001e50043a7358c0e0/carol-14a430ec01d277c2c3204456","sessionKey":"carol"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('662388055cb83496ea3543a4654e0ae7', 1, 2, '{"type":"message","message":{"role":"user","content":[{"type":"text","text":"Undelivered"}],"timestamp":1799175419097},"run":{"id":"d0c64675-14f0-441b-a075-1e79be939fc3"},"id":"8383e92c764e","parentId":null,"timestamp":"2027-01-05T18:56:59.159Z"}');
INSERT INTO pi_reactor.transcript_lines VALUES ('662388055cb83496ea3543a4654e0ae7', 1, 3, '{"type":"message","message":{"role":"assistant","content":[{"type":"text","text":"Hello."}],"api":"anthropic-messages","provider":"scripted","model":"model","usage":{"input":2067,"output":2,"cacheRead":0,"cacheWrite":0,"totalTokens":2069,"cost":{"input":0,"output":0,"cacheRead":0,"cacheWrite":0,"total":0}},"stopReason":"stop","timestamp":1799175419164,"responseId":"msg_becdc680f02bde80"},"run":{"id":"d0c64675-14f0-441b-a075-1e79be939fc3","replies":1},"id":"a827ecf40391","parentId":"8383e92c764e","timestamp":"2027-01-05T18:56:59.191Z"}');
INSERT INTO pi_reactor.version VALUES (48, '2027-01-05 18:56:56.604127+00', '2027-01-05 18:56:56.425415+00', '2027-01-05 18:56:56.547713+00', '2027-01-05 18:56:57.601401+00', NULL);
SELECT pg_catalog.setval('pi_reactor.run_order', 18, true);
ALTER TABLE ONLY pi_reactor.bam
    ADD CONSTRAINT bam_pkey PRIMARY KEY (id);
ALTER TABLE ONLY pi_reactor.callers
    ADD CONSTRAINT callers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY pi_reactor.documents
    ADD CONSTRAINT documents_pkey PRIMARY KEY (id);
ALTER TABLE ONLY pi_reactor.errands
    ADD CONSTRAINT errands_pkey PRIMARY KEY (id);
ALTER TABLE ONLY pi_reactor.instance
    ADD CONSTRAINT instance_pkey PRIMARY KEY (id);
ALTER TABLE ONLY pi_reactor.job
    ADD CONSTRAINT job_pkey PRIMARY KEY (name, id);
ALTER TABLE ONLY pi_reactor.job_common
    ADD CONSTRAINT job_common_pkey PRIMARY KEY (name, id);
ALTER TABLE ONLY pi_reactor.job_dependency
    ADD CONSTRAINT job_dependency_pkey PRIMARY KEY (child_name, child_id, parent_name, parent_id);
ALTER TABLE ONLY pi_reactor.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY pi_reactor.queue
    ADD CONSTRAINT queue_pkey PRIMARY KEY (name);
ALTER TABLE ONLY pi_reactor.queue_stats
    ADD CONSTRAINT queue_stats_pkey PRIMARY KEY (id, captured_on);
ALTER TABLE ONLY pi_reactor.queue_stats_20270105
    ADD CONSTRAINT queue_stats_20270105_pkey PRIMARY KEY (id, captured_on);
ALTER TABLE ONLY pi_reactor.queue_stats_20270106
    ADD CONSTRAINT queue_stats_20270106_pkey PRIMARY KEY (id, captured_on);
ALTER TABLE ONLY pi_reactor.replies
    ADD CONSTRAINT replies_pkey PRIMARY KEY (session, run, seq);
ALTER TABLE ONLY pi_reactor.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (session, id);
ALTER TABLE ONLY pi_reactor.schedule
    ADD CONSTRAINT schedule_pkey PRIMARY KEY (name, key);
ALTER TABLE ONLY pi_reactor.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY pi_reactor.subscription
    ADD CONSTRAINT subscription_pkey PRIMARY KEY (event, name);
ALTER TABLE ONLY pi_reactor.transcript_lines
    ADD CONSTRAINT transcript_lines_pkey PRIMARY KEY (session, generation, line);
ALTER TABLE ONLY pi_reactor.version
    ADD CONSTRAINT version_pkey PRIMARY KEY (version);
ALTER TABLE ONLY pi_reactor.warning
    ADD CONSTRAINT warning_pkey PRIMARY KEY (id);
CREATE INDEX errands_session_idx ON pi_reactor.errands USING btree (session);
CREATE UNIQUE INDEX job_common_i1 ON pi_reactor.job_common USING btree (name, COALESCE(singleton_key, ''::text)) WHERE ((state = 'created'::pi_reactor.job_state) AND (policy = 'short'::text));
CREATE INDEX job_common_i10 ON pi_reactor.job_common USING btree (name, singleton_key, state DESC, created_on, id) INCLUDE (start_after) WHERE ((state < 'active'::pi_reactor.job_state) AND (NOT blocked) AND (policy = 'key_strict_fifo'::text));
CREATE INDEX job_common_i11 ON pi_reactor.job_common USING btree (name, priority DESC, created_on, start_after) WHERE ((state < 'active'::pi_reactor.job_state) AND (NOT blocked));
CREATE INDEX job_common_i12 ON pi_reactor.job_common USING btree (source_root_id) WHERE (source_root_id IS NOT NULL);
CREATE UNIQUE INDEX job_common_i13 ON pi_reactor.job_common USING btree (name, singleton_key) WHERE ((state = 'created'::pi_reactor.job_state) AND upsert_by_key);
CREATE INDEX job_common_i14 ON pi_reactor.job_common USING btree (name, state, blocked, start_after) WHERE (state = ANY (ARRAY['created'::pi_reactor.job_state, 'retry'::pi_reactor.job_state, 'active'::pi_reactor.job_state, 'failed'::pi_reactor.job_state]));
CREATE INDEX job_common_i15 ON pi_reactor.job_common USING btree (name, created_on);
CREATE INDEX job_common_i16 ON pi_reactor.job_common USING btree (name, completed_on) WHERE (completed_on IS NOT NULL);
CREATE INDEX job_common_i17 ON pi_reactor.job_common USING btree (name, singleton_key, created_on) WHERE ((state < 'active'::pi_reactor.job_state) AND (singleton_key IS NOT NULL));
CREATE UNIQUE INDEX job_common_i2 ON pi_reactor.job_common USING btree (name, COALESCE(singleton_key, ''::text)) WHERE ((state = 'active'::pi_reactor.job_state) AND (policy = 'singleton'::text));
CREATE UNIQUE INDEX job_common_i3 ON pi_reactor.job_common USING btree (name, state, COALESCE(singleton_key, ''::text)) WHERE ((state <= 'active'::pi_reactor.job_state) AND (policy = 'stately'::text));
CREATE UNIQUE INDEX job_common_i4 ON pi_reactor.job_common USING btree (name, singleton_on, COALESCE(singleton_key, ''::text)) WHERE ((state <> 'cancelled'::pi_reactor.job_state) AND (singleton_on IS NOT NULL));
CREATE UNIQUE INDEX job_common_i6 ON pi_reactor.job_common USING btree (name, COALESCE(singleton_key, ''::text)) WHERE ((state <= 'active'::pi_reactor.job_state) AND (policy = 'exclusive'::text));
CREATE INDEX job_common_i7 ON pi_reactor.job_common USING btree (name, group_id) WHERE ((state = 'active'::pi_reactor.job_state) AND (group_id IS NOT NULL));
CREATE UNIQUE INDEX job_common_i8 ON pi_reactor.job_common USING btree (name, singleton_key) WHERE ((state = ANY (ARRAY['active'::pi_reactor.job_state, 'retry'::pi_reactor.job_state, 'failed'::pi_reactor.job_state])) AND (policy = 'key_strict_fifo'::text));
CREATE INDEX job_common_i9 ON pi_reactor.job_common USING btree (name, id) WHERE (blocking AND (state = 'completed'::pi_reactor.job_state));
CREATE INDEX job_dep_parent_idx ON pi_reactor.job_dependency USING btree (parent_name, parent_id);
CREATE INDEX queue_stats_i1 ON ONLY pi_reactor.queue_stats USING btree (name, captured_on DESC) INCLUDE (deferred_count, queued_count, ready_count, active_count, failed_count, total_count);
CREATE INDEX queue_stats_20270105_name_captured_on_deferred_count_queued_idx ON pi_reactor.queue_stats_20270105 USING btree (name, captured_on DESC) INCLUDE (deferred_count, queued_count, ready_count, active_count, failed_count, total_count);
CREATE INDEX queue_stats_20270106_name_captured_on_deferred_count_queued_idx ON pi_reactor.queue_stats_20270106 USING btree (name, captured_on DESC) INCLUDE (deferred_count, queued_count, ready_count, active_count, failed_count, total_count);
CREATE INDEX runs_session_accepted_order_idx ON pi_reactor.runs USING btree (session, accepted_order) WHERE (settled_order IS NULL);
CREATE INDEX runs_session_settled_order_idx ON pi_reactor.runs USING btree (session, settled_order) WHERE (settled_order IS NOT NULL);
CREATE INDEX sessions_agent_idx ON pi_reactor.sessions USING btree (agent);
CREATE INDEX warning_i1 ON pi_reactor.warning USING btree (created_on DESC);
ALTER INDEX pi_reactor.job_pkey ATTACH PARTITION pi_reactor.job_common_pkey;
ALTER INDEX pi_reactor.queue_stats_i1 ATTACH PARTITION pi_reactor.queue_stats_20270105_name_captured_on_deferred_count_queued_idx;
ALTER INDEX pi_reactor.queue_stats_pkey ATTACH PARTITION pi_reactor.queue_stats_20270105_pkey;
ALTER INDEX pi_reactor.queue_stats_i1 ATTACH PARTITION pi_reactor.queue_stats_20270106_name_captured_on_deferred_count_queued_idx;
ALTER INDEX pi_reactor.queue_stats_pkey ATTACH PARTITION pi_reactor.queue_stats_20270106_pkey;
ALTER TABLE ONLY pi_reactor.job_common
    ADD CONSTRAINT dlq_fkey FOREIGN KEY (dead_letter) REFERENCES pi_reactor.queue(name) ON DELETE RESTRICT DEFERRABLE INITIALLY DEFERRED;
ALTER TABLE ONLY pi_reactor.job_common
    ADD CONSTRAINT q_fkey FOREIGN KEY (name) REFERENCES pi_reactor.queue(name) ON DELETE RESTRICT DEFERRABLE INITIALLY DEFERRED;
ALTER TABLE ONLY pi_reactor.queue
    ADD CONSTRAINT queue_dead_letter_fkey FOREIGN KEY (dead_letter) REFERENCES pi_reactor.queue(name);
ALTER TABLE ONLY pi_reactor.replies
    ADD CONSTRAINT replies_session_run_fkey FOREIGN KEY (session, run) REFERENCES pi_reactor.runs(session, id) ON DELETE CASCADE;
ALTER TABLE ONLY pi_reactor.runs
    ADD CONSTRAINT runs_session_fkey FOREIGN KEY (session) REFERENCES pi_reactor.sessions(id);
ALTER TABLE ONLY pi_reactor.schedule
    ADD CONSTRAINT schedule_name_fkey FOREIGN KEY (name) REFERENCES pi_reactor.queue(name) ON DELETE CASCADE;
ALTER TABLE ONLY pi_reactor.subscription
    ADD CONSTRAINT subscription_name_fkey FOREIGN KEY (name) REFERENCES pi_reactor.queue(name) ON DELETE CASCADE;
ALTER TABLE ONLY pi_reactor.transcript_lines
    ADD CONSTRAINT transcript_lines_session_fkey FOREIGN KEY (session) REFERENCES pi_reactor.sessions(id);
