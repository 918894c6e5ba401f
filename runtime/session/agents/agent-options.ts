// From the options that a host gives `runtime.agent` to those that are kept.
import { hash } from "node:crypto";
import { z } from "zod";
import type { AgentOptions } from "../../api.ts";
import { agentSchema } from "../../config/agents.ts";
import { ReactorError } from "../../config/error.ts";
import { problemsOf, showProblem } from "../../config/problem.ts";
import { toolPolicySchema } from "../../config/tools.ts";
import { refuseUnknown } from "../../config/unknown-options.ts";
import { isRecord } from "../../config/values.ts";
import { checkOptionNames } from "./option-names.ts";

const budgetSchema = agentSchema.shape.budget.unwrap();
const limitsSchema = z.object({ toolPolicy: toolPolicySchema.optional(), budget: budgetSchema.optional() });

const functionIds = new WeakMap<object, number>();
let functionsSeen = 0;

/** A checked copy: an idle agent is made again from it, and by then the host may have changed its own. */
export function keptOptions(given: AgentOptions): AgentOptions {
  checkOptionNames("agent", given);
  const { tools, toolPolicy, budget, model, auth } = given;
  if (toolPolicy !== undefined) refuseUnknown(toolPolicy, Object.keys(toolPolicySchema.shape), "toolPolicy");
  if (budget !== undefined) refuseUnknown(budget, Object.keys(budgetSchema.shape), "budget");
  if (isRecord(model)) refuseUnknown(model, ["primary", "fallbacks"], "model");
  const { error } = limitsSchema.safeParse(given);
  if (error) throw new ReactorError("invalid_option", problemsOf(error.issues).map(showProblem).join("; "));
  const data = JSON.parse(JSON.stringify({ toolPolicy, budget, model, auth }));
  return { ...given, ...data, ...(tools && { tools: [...tools] }) };
}

/** The same for the same options. Two functions differ even if they read alike: each may know another customer. */
export function fingerprintOf(options: AgentOptions): string {
  const json = JSON.stringify(options, (_name, value) =>
    typeof value === "function" ? functionIds.getOrInsertComputed(value, () => ++functionsSeen) : value,
  );
  return hash("sha256", json, "base64");
}
