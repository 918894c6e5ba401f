// The shared SQL of runs, for a cluster's own statements.
import { FORGETTING, RUN_COLUMNS, SETTLING } from "../runs.ts";
import { inSchema } from "./database.ts";

export { type RunRow, runRow, storedRunOf } from "../runs.ts";

/** A condition on `runs`: it is under way or waiting. */
export const IS_OPEN = "settled_order IS NULL AND result IS NULL";

export const runColumns = (schema: string) => inSchema(schema, RUN_COLUMNS);
export const settling = (schema: string) => inSchema(schema, SETTLING);
export const forgetting = (schema: string) => inSchema(schema, FORGETTING);
