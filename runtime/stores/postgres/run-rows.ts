// Runs as rows. Nothing here needs a lease, so it serves a cluster's caller as well as its workers.
import { SETTLED_RUNS_KEPT, withoutMessage } from "../retention.ts";
import type { RunRequest } from "../run.ts";
import type { StoredRun } from "../stores.ts";
import { type Database, digest } from "./database.ts";

export interface RunRow {
  readonly request: string;
  readonly message: string | null;
  readonly starts: number;
  readonly started_tools: readonly string[] | null;
  readonly confirmed: number;
  readonly result: string | null;
  readonly settled: boolean;
  readonly replies: readonly string[];
}

/** A condition on `runs`: it is under way or waiting. */
export const IS_OPEN = "settled_order IS NULL AND result IS NULL";

/** The `id`, `request` and `message` of a run's row. */
export function runRow(request: RunRequest): readonly [string, string, string] {
  const { id, prompt, images } = request;
  return [digest(id), JSON.stringify(withoutMessage(request)), JSON.stringify({ prompt, images })];
}

/** `rest` follows `WHERE session = $1`. */
export async function selectRuns(database: Database, rest: string, values: readonly unknown[]): Promise<StoredRun[]> {
  const { schema } = database;
  const rows = await database.query<RunRow>(
    `SELECT ${runColumns(schema)} FROM ${schema}.runs r WHERE session = $1 ${rest}`,
    values,
  );
  return rows.map(storedRunOf);
}

/** The columns of a `RunRow`, from `runs r`. */
export function runColumns(schema: string): string {
  return `request, message, starts, started_tools, confirmed, result, settled_order IS NOT NULL AS settled,
    to_json(ARRAY(SELECT body FROM ${schema}.replies WHERE session = r.session AND run = r.id ORDER BY seq)) AS replies`;
}

export function storedRunOf(row: RunRow): StoredRun {
  return {
    request: { ...JSON.parse(row.request), ...JSON.parse(row.message ?? "{}") },
    starts: row.starts,
    ...(row.started_tools && { startedTools: row.started_tools.map((id) => JSON.parse(id)) }),
    replies: row.replies.map((body) => JSON.parse(body)),
    confirmed: Math.min(row.confirmed, row.replies.length),
    ...(row.result !== null && { result: JSON.parse(row.result) }),
    settled: row.settled,
  };
}

/** The assignments that settle a run. */
export function settling(schema: string): string {
  return `settled_order = nextval('${schema}.run_order'), message = NULL`;
}

/** Deletes the settled runs of session `$1` that are no longer remembered. */
export function forgetting(schema: string): string {
  return `DELETE FROM ${schema}.runs WHERE session = $1 AND settled_order <= (
    SELECT settled_order FROM ${schema}.runs WHERE session = $1 AND settled_order IS NOT NULL
    ORDER BY settled_order DESC OFFSET ${SETTLED_RUNS_KEPT} LIMIT 1)`;
}
