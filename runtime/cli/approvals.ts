// `pi-reactor approvals`, and what `run` and `tui` share with it. Whoever decides a call also carries its run on, so a
// terminal decides only what a terminal began: it has neither a gateway's chats nor a host's tools.
import { resolve } from "node:path";
import { z } from "zod";
import { describeCall } from "../../visualizations/approval.ts";
import { ago } from "../../visualizations/figures.ts";
import type { Decision, Runtime } from "../api.ts";
import { ReactorError } from "../config/error.ts";
import { expandHome } from "../config/state-dir.ts";
import type { Approval } from "../stores/run.ts";
import { openRuntime, printWarnings, type RuntimeFlags } from "./cli-runtime.ts";
import { followRun, replyPrinter } from "./follow-run.ts";
import { interruption } from "./interruption.ts";
import { printJson, printNote } from "./output.ts";

const contextSchema = z.object({ terminal: z.object({ workspace: z.string().optional() }) });

/** The `context` of a message from a terminal. It keeps the workspace for the process that makes an approved call. */
export function terminalContext(workspace: string | undefined): z.infer<typeof contextSchema> {
  return { terminal: { workspace: workspace && resolve(expandHome(workspace)) } };
}

/** Rejects unless the call waits, and its run began in a terminal. */
export async function terminalApproval(runtime: Runtime, id: string): Promise<Approval & { workspace?: string }> {
  const approval = (await runtime.approvals()).find((waiting) => waiting.id === id);
  if (!approval) {
    const remedy = "It may have been decided, or have expired. pi-reactor approvals lists those that wait.";
    throw new ReactorError("unknown_approval", `No call with the id ${JSON.stringify(id)} waits. ${remedy}`);
  }
  const { data } = contextSchema.safeParse(
    approval.trigger === "subagent" ? await familyContext(runtime, approval) : approval.context,
  );
  if (data) return { ...approval, ...data.terminal };
  const where = approval.chat ? `send /approve ${id} or /deny ${id} to the bot` : "its host calls runtime.decide()";
  throw new ReactorError("usage", `That call's run did not begin in a terminal, and cannot go on in one: ${where}.`);
}

/** A subagent's run has no `context` of its own. This is that of the last message to the head of its family. */
async function familyContext(runtime: Runtime, { agentId, sessionKey, runId }: Approval): Promise<unknown> {
  const requestsIn = async (key: string) =>
    (await runtime.agent(agentId).session(key).export()).runs.map(({ request }) => request);
  const root = (await requestsIn(sessionKey)).find(({ id }) => id === runId)?.familyRoot;
  return root === undefined ? undefined : (await requestsIn(root)).at(-1)?.context;
}

export async function list(flags: RuntimeFlags & { readonly json?: boolean }): Promise<number> {
  const runtime = await openRuntime(flags);
  const waiting = await runtime.approvals().finally(() => runtime.close());
  if (flags.json) printJson(waiting);
  else if (waiting.length === 0) printNote("No call waits for approval.");
  else console.log(waiting.map((one) => `${one.id}, ${ago(one.createdAt)}\n${describeCall(one)}`).join("\n\n"));
  return 0;
}

export async function decide(id: string, decision: Decision, flags: RuntimeFlags): Promise<number> {
  const runtime = await openRuntime(flags, { onBlockReply: replyPrinter() });
  printWarnings(runtime);
  const stopped = interruption();
  try {
    const { agentId, workspace } = await terminalApproval(runtime, id);
    if (workspace) runtime.agent(agentId, { workspace });
    const run = await runtime.decide(id, decision);
    stopped.addEventListener("abort", () => run.abort());
    return await followRun(runtime, run, flags, stopped);
  } finally {
    await runtime.close({ timeoutMs: 0 });
  }
}
