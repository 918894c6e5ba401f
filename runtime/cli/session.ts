// `pi-reactor session list` and `session inspect`.
import { errorGist } from "../../visualizations/error-gist.ts";
import { ago, count, duration, plural } from "../../visualizations/figures.ts";
import { paint } from "../../visualizations/paint.ts";
import { printableLine } from "../../visualizations/printable.ts";
import { ReactorError } from "../config/error.ts";
import { RequestLog } from "../diagnostics/request-log.ts";
import { drawTree, type RunReport, type SessionReport, sessionReport } from "../diagnostics/session-report.ts";
import { SETTLED_RUNS_KEPT } from "../stores/runs.ts";
import type { SessionAddress } from "../stores/stores.ts";
import { localTime, printJson, printNote } from "./output.ts";
import { printRequest } from "./request.ts";
import { findSession, type StoreFlags, withStores } from "./stored-session.ts";
import { cutToScreen, hanging, printTable } from "./table.ts";

interface SessionFlags extends StoreFlags {
  readonly json?: boolean;
  /** Every entry and run, not only the latest. */
  readonly all?: boolean;
  readonly request?: string | true;
}

const ENTRIES_SHOWN = 30;
const RUNS_SHOWN = 5;
const WIDEST_TREE_LINE = 160;

export function list(flags: SessionFlags): Promise<number> {
  return withStores(flags, async (stores) => {
    const [stored, unsettled] = await Promise.all([stores.list(flags.agent), stores.unsettled()]);
    const nameOf = ({ agentId, key }: SessionAddress) => JSON.stringify([agentId, key]);
    const open = new Set(unsettled.map(nameOf));
    const sessions = stored.map((session) => ({ ...session, unfinished: open.has(nameOf(session)) }));
    if (flags.json) printJson(sessions);
    else if (sessions.length === 0) printNote('There are no sessions yet. Start one: pi-reactor run "Hello".');
    else {
      const rows = sessions.map(({ sessionId, agentId, key, updatedAt, bytes, unfinished }) => [
        sessionId.slice(0, 8),
        agentId,
        ago(updatedAt),
        `${Math.ceil(bytes / 1024)} KB`,
        unfinished ? `${key} (unfinished)` : key,
      ]);
      printTable([["ID", "AGENT", "UPDATED", "SIZE", "KEY"], ...rows], ["SIZE"]);
    }
    return 0;
  });
}

export function inspect(id: string, flags: SessionFlags): Promise<number> {
  return withStores(flags, async (stores) => {
    const address = await findSession(stores, id, flags.agent);
    if (flags.request !== undefined) {
      printRequest(await new RequestLog(stores, printNote).read(address), flags.request, flags.json);
      return 0;
    }
    const store = stores.session(address);
    const [transcript, runs] = await Promise.all([store.transcript.read(), store.inbox.recent(SETTLED_RUNS_KEPT)]);
    if (!transcript) throw new ReactorError("unknown_session", `The session "${id}" has no transcript.`);
    const report = sessionReport(transcript, runs);
    if (flags.json) {
      printJson({ agentId: address.agentId, key: address.key, ...report });
    } else {
      printSummary(address, report);
      printTree(report, flags.all ? Number.POSITIVE_INFINITY : ENTRIES_SHOWN);
      printRuns(report.runs, flags.all ? Number.POSITIVE_INFINITY : RUNS_SHOWN);
    }
    return 0;
  });
}

function printSummary({ agentId, key }: SessionAddress, report: SessionReport): void {
  const { tree, tokens, context, compactions, damage } = report;
  const onBranch = tree.filter(({ current }) => current).length;
  const latest = compactions.at(-1);
  const facts = {
    Session: [`${key}, of the agent ${agentId}`],
    Id: [report.sessionId],
    Created: [localTime(Date.parse(report.createdAt))],
    Entries: [`${tree.length}${onBranch < tree.length ? `, ${onBranch} of them on the current branch` : ""}`],
    Tokens: [
      `${count(tokens.input)} in, ${count(tokens.output)} out, ${count(tokens.cacheRead)} from the cache, ` +
        `${count(tokens.cacheWrite)} to it; ${tokens.cost === undefined ? "cost unknown" : `$${tokens.cost.toFixed(4)}`}`,
    ],
    Context: context ? [`${count(context.tokens)} of ${count(context.window)} tokens in the last request`] : [],
    Compactions: [latest ? `${compactions.length}, the last from ${count(latest.tokensBefore)} tokens` : "none"],
    Damage: damage.length > 0 ? damage : ["none"],
  };
  for (const [name, lines] of Object.entries(facts)) {
    for (const line of lines) console.log(hanging(paint("bold", name.padEnd(13)), printableLine(line)));
  }
}

function printTree({ tree }: SessionReport, most: number): void {
  const rows = drawTree(tree);
  heading("Tree", rows.length, most);
  for (const { lead, node } of rows.slice(-most)) {
    const label = `${printableLine(node.id.slice(0, 12)).padEnd(12)}  ${lead}${printableLine(node.kind).padEnd(10)}`;
    const line = cutToScreen(`${label} ${printableLine(node.preview)}`.trimEnd(), WIDEST_TREE_LINE);
    console.log(node.current ? line : paint("dim", line));
  }
}

function printRuns(runs: readonly RunReport[], most: number): void {
  heading("Runs and their attempts", runs.length, most);
  const outcomes = runs.slice(-most).flatMap(({ attempts }) => attempts.map(({ outcome }) => outcome));
  const width = outcomes.reduce((widest, { length }) => Math.max(widest, length), "error".length);
  for (const { id, receivedAt, status, error, unconfirmedReplies, attempts } of runs.slice(-most)) {
    const owed = unconfirmedReplies > 0 ? `, ${plural(unconfirmedReplies, "message")} not yet delivered` : "";
    console.log(printableLine(`${id.slice(0, 8)} ${localTime(receivedAt)} ${status}${owed}`));
    for (const call of attempts) {
      const purpose = call.purpose === "answer" ? "" : ` for the ${call.purpose}`;
      const spent = `${duration(call.durationMs)}${call.usage.total > 0 ? `, ${count(call.usage.total)} tokens` : ""}`;
      const why = call.error ? `: ${errorGist(call.error)}` : "";
      const text = `${call.provider}/${call.model} as ${call.profileId}${purpose}, ${spent}${why}`;
      const outcome = paint(call.outcome === "ok" ? "green" : "yellow", printableLine(call.outcome).padEnd(width));
      console.log(hanging(`  ${outcome} `, printableLine(text)));
    }
    if (error)
      console.log(hanging(`  ${paint("red", "error".padEnd(width))} `, printableLine(errorGist(error.message))));
  }
}

function heading(title: string, total: number, most: number): void {
  const rest = total > most ? ` (the last ${most} of ${total}; --all shows all)` : total === 0 ? " (none)" : "";
  console.log(`\n${paint("bold", title)}${rest}`);
}
