// Runs as rows. In each statement `$1` is the session's id, and `$2` the run's.
import { exactText } from "../../streams/exact-text.ts";
import { APPROVAL } from "./approvals.ts";
import type { RunRequest, RunResult } from "./run.ts";
import { digest } from "./sql.ts";
import type { StoredRun } from "./stores.ts";

/** A session remembers at least this many settled runs, which makes it the window for duplicate message ids. */
export const SETTLED_RUNS_KEPT = 1000;

/** Lists are JSON values with commas between them. */
export interface RunRow {
  readonly request: string;
  readonly message: string | null;
  readonly starts: number;
  readonly started_tools: string | null;
  readonly confirmed: number;
  readonly result: string | null;
  readonly settled: number | boolean;
  readonly replies: string | null;
  readonly approvals: string | null;
}

/** The columns of a `RunRow`, from `runs r`. */
export const RUN_COLUMNS = `request, message, starts, started_tools, confirmed, result,
  settled_order IS NOT NULL AS settled,
  (SELECT string_agg(body, ',' ORDER BY seq) FROM replies WHERE session = r.session AND run = r.id) AS replies,
  (SELECT string_agg(${APPROVAL}, ',' ORDER BY created_at, place) FROM approvals
   WHERE session = r.session AND run = r.id) AS approvals`;

export const IS_PENDING = "settled_order IS NULL AND parked = 0";

export const UNSETTLED_SESSIONS = `SELECT address AS body FROM sessions
  WHERE id IN (SELECT session FROM runs WHERE ${IS_PENDING})`;

const SETTLED = "FROM runs WHERE session = $1 AND settled_order IS NOT NULL";

/** The assignments that settle a run. */
export const SETTLING = `settled_order = (SELECT coalesce(max(settled_order), 0) + 1 ${SETTLED}), message = NULL`;

/** Deletes the settled runs that need no longer be remembered. */
export const FORGETTING = `DELETE ${SETTLED}
  AND settled_order < (SELECT settled_order ${SETTLED} ORDER BY settled_order DESC LIMIT 1 OFFSET ${SETTLED_RUNS_KEPT})`;

/** The `id`, `request` and `message` of a run's row. Settling drops the message, which the transcript then has. */
export function runRow({ prompt, images, files, ...request }: RunRequest): readonly [string, string, string] {
  return [digest(request.id), JSON.stringify({ ...request, prompt: "" }), JSON.stringify({ prompt, images, files })];
}

export function storedRunOf(row: RunRow): StoredRun {
  const list = (text: string | null) => JSON.parse(`[${text ?? ""}]`);
  const replies: StoredRun["replies"] = list(row.replies);
  const approvals: NonNullable<StoredRun["approvals"]> = list(row.approvals);
  const request = { ...JSON.parse(row.request), ...JSON.parse(row.message ?? "{}") };
  // 0.1.0 read this from the key. A run of its making must carry on in the workspace where it began.
  if (row.started_tools === null && request.trigger === "subagent")
    request.familyRoot = request.spawnedBy?.split(":subagent:")[0];
  return {
    request,
    starts: row.starts,
    ...(row.started_tools !== null && { startedTools: [...new Set<string>(list(row.started_tools.slice(1)))] }),
    replies,
    // Counted by `seq`, in case a damaged journal has left a gap.
    confirmed: replies.filter(({ seq }) => seq < row.confirmed).length,
    ...(approvals.length > 0 && { approvals }),
    ...(approvals.some(({ decision }) => !decision) && { parked: true }),
    ...(row.result !== null && { result: withText(JSON.parse(row.result)) }),
    settled: Boolean(row.settled),
  };
}

/** 0.1.0 stored no `text`. */
const withText = (result: RunResult): RunResult => ({ ...result, text: result.text ?? exactText(result.payloads) });
