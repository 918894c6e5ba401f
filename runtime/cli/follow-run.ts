// A run as a command shows it: replies on stdout, and notices and questions on stderr.
import { createInterface } from "node:readline";
import { concat, concatMap, filter, firstValueFrom } from "rxjs";
import { describeCall } from "../../visualizations/approval.ts";
import { failureOf } from "../../visualizations/error-gist.ts";
import type { Run, Runtime } from "../api.ts";
import type { Approval, RunReply } from "../stores/run.ts";
import { type ObservedRuntime, type RuntimeFlags, stayForInspector } from "./cli-runtime.ts";
import { printError, printJson, printNote, printReply } from "./output.ts";

export interface FollowFlags extends RuntimeFlags {
  readonly verbose?: boolean;
  readonly json?: boolean;
}

const AWAITS_APPROVAL = 2;
const INTERRUPTED = 130;

export function replyPrinter(): (reply: RunReply) => void {
  let printed = false;
  return (reply) => {
    if (printed) process.stdout.write("\n");
    printed = true;
    printReply(reply);
  };
}

/** Resolves with the exit code, once the run has ended or waits for a decision that nobody here gives. */
export async function followRun(runtime: ObservedRuntime, run: Run, flags: FollowFlags, stopped: AbortSignal) {
  run.notices$.subscribe((notice) => printNote(notice.text));
  if (flags.verbose) run.tools$.subscribe(({ phase, summary }) => phase === "start" && printNote(summary));
  // A run that another process began has told of its calls there.
  const earlier = (await runtime.approvals()).filter(({ runId }) => runId === run.id);
  const undecided$ = concat(earlier, run.approvals$).pipe(
    concatMap((approval) => ask(runtime, approval, stopped)),
    filter((isDecided) => !isDecided),
  );
  const isLeftWaiting = (await firstValueFrom(undecided$, { defaultValue: true })) === false && !stopped.aborted;
  if (isLeftWaiting) {
    const waiting = (await runtime.approvals()).filter(({ runId }) => runId === run.id);
    for (const approval of waiting) tellHowToDecide(approval, flags);
    await runtime.close({ timeoutMs: 0 });
  }
  const result = await run.result;
  if (flags.json) printJson(result);
  if (isLeftWaiting) return AWAITS_APPROVAL;
  const failure = failureOf(result);
  if (failure) printError(failure);
  if (stopped.aborted) return INTERRUPTED;
  await stayForInspector(runtime, stopped);
  return result.status === "answered" || result.status === "silent" ? 0 : 1;
}

/** Says whether the call is decided now. */
async function ask(runtime: Runtime, approval: Approval, stopped: AbortSignal): Promise<boolean> {
  if (!(await runtime.approvals()).some(({ id }) => id === approval.id)) return true;
  if (!process.stdin.isTTY || !process.stderr.isTTY || stopped.aborted) return false;
  process.stderr.write(`${describeCall(approval)}\nApprove it? [y/N] `);
  // Not as a terminal, so that Ctrl-C stays a signal.
  const lines = createInterface({ input: process.stdin, terminal: false, signal: stopped });
  const { value: answer, done } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  if (done) process.stderr.write("\n");
  else await runtime.decide(approval.id, { approved: /^y(es)?$/i.test(answer.trim()) });
  return !done;
}

function tellHowToDecide(approval: Approval, { config, stateDir }: RuntimeFlags): void {
  const quoted = (path: string) => (/^[\w./~-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`);
  const options = [config && `--config ${quoted(config)}`, stateDir && `--state-dir ${quoted(stateDir)}`];
  const command = (verb: string) => ["  pi-reactor approvals", verb, approval.id, ...options].filter(Boolean).join(" ");
  process.stderr.write(
    `${describeCall(approval)}\nDecide it with one of:\n${command("approve")}\n${command("deny")}\n`,
  );
}
