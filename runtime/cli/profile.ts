// `pi-reactor profile`: where each run's time went.
import { duration, plural } from "../../visualizations/figures.ts";
import { paint } from "../../visualizations/paint.ts";
import { PHASES, type Phases, phasesOf } from "../diagnostics/phases.ts";
import { printJson, printNote } from "./output.ts";
import { findSession, type StoreFlags, withStores } from "./stored-session.ts";
import { printTable } from "./table.ts";

interface ProfileFlags extends StoreFlags {
  readonly session: string;
  readonly runs: number;
  readonly json?: boolean;
}

const BAR_WIDTH = 20;

const MEANINGS: Record<keyof Phases, string> = {
  queue: "behind earlier messages",
  setup: "a lane, the history, tools, a key",
  model: "calls that answered",
  tools: "tool calls",
  compact: "summarising the history",
  retry: "failed calls and backoff",
  deliver: "until the host had every reply",
};

export function profile(flags: ProfileFlags): Promise<number> {
  return withStores(flags, async (stores) => {
    const stored = await stores.session(await findSession(stores, flags.session, flags.agent)).inbox.recent(flags.runs);
    const runs = stored.flatMap(({ request: { id, receivedAt }, result }) => {
      if (!result || result.mergedInto) return [];
      const { durationMs, timings } = result.meta;
      return { id, receivedAt, status: result.status, durationMs, phases: phasesOf(result.meta), timings };
    });
    if (flags.json) printJson(runs);
    else if (runs.length === 0) printNote("No run of this session has ended yet.");
    else {
      const columns = ["TOTAL", ...PHASES.map((phase) => phase.toUpperCase())];
      const rows = runs.map(({ id, status, durationMs, phases }) => [
        id.slice(0, 8),
        ...[durationMs, ...PHASES.map((phase) => phases[phase])].map((ms) => (ms > 0 ? duration(ms) : "-")),
        status === "answered" ? "" : status,
      ]);
      printTable([["RUN", ...columns, ""], ...rows], columns);
      printShares(runs.map(({ phases }) => phases));
    }
    return 0;
  });
}

function printShares(runs: readonly Phases[]): void {
  const sums = PHASES.map((phase) => ({ phase, ms: runs.reduce((sum, run) => sum + run[phase], 0) }));
  const total = sums.reduce((sum, { ms }) => sum + ms, 0);
  console.log(`\n${paint("bold", `${plural(runs.length, "run")}, ${duration(total)} in all`)}`);
  for (const { phase, ms } of sums.filter(({ ms }) => ms > 0).sort((a, b) => b.ms - a.ms)) {
    const bar = "█".repeat(Math.round((BAR_WIDTH * ms) / total)).padEnd(BAR_WIDTH);
    const figures = `${duration(ms).padStart(7)} ${`${Math.round((100 * ms) / total)}%`.padStart(4)}`;
    console.log(`${phase.padEnd(8)}${figures}  ${paint("cyan", bar)}  ${paint("dim", MEANINGS[phase])}`);
  }
}
