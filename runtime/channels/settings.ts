import type { z } from "zod";
import { ReactorError } from "../config/error.ts";
import { problemsOf, showProblem } from "../config/problem.ts";

/** Checks a channel's section of the configuration, and that it has the credentials which the schema leaves optional. */
export function readSettings<Settings, Needed extends keyof Settings & string>(
  id: string,
  schema: z.ZodType<Settings>,
  section: unknown,
  needed: readonly Needed[],
): Settings & Record<Needed, string> {
  const { data, error } = schema.safeParse(section ?? {});
  const faults = error
    ? problemsOf(error.issues, ["channels", id]).map(showProblem)
    : needed.filter((key) => !data[key]).map((key) => `channels.${id}.${key} is missing.`);
  if (faults.length > 0) throw new ReactorError("invalid_config", faults.join("\n"));
  return data as Settings & Record<Needed, string>;
}
