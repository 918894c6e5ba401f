// Kills and freezes real hosts, lets them finish, and has all that they did checked.
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import * as fc from "fast-check";
import { expect, vi } from "vitest";
import { startProvider } from "../../support/bot.ts";
import { startNode } from "../../support/cli.ts";
import { scratch } from "../../support/scratch.ts";
import { checkAll, namesIn } from "./crash-checks.ts";

const HOST = fileURLToPath(new URL("crashing-host.mjs", import.meta.url));
/** Three are named after their queue mode. In the others each call needs an approval. */
const SESSIONS = ["followup", "collect", "steer", "decided", "undecided"];
/** One short of where a message is given up on. */
const STOPS_PER_BATCH = 3;
/** Longer than a lease lasts, and shorter than a write waits. */
const FROZEN_IN_COMMIT_MS = 4500;
const PATIENTLY = { timeout: 60_000, interval: 50 };

/** A model that makes two calls for the last message and then reports. Asked to go on, it starts over. */
function respond({ messages }: any) {
  const subjects = messages.map(({ role, text, toolCalls }: any) =>
    role === "user" ? text : (toolCalls?.[0]?.arguments.invoice ?? ""),
  );
  const name = namesIn(subjects.join()).at(-1)!;
  const calls = messages.flatMap(({ toolCalls = [] }: any) => toolCalls);
  if (calls.some((call: any) => call.arguments.invoice.startsWith(name))) {
    return { text: `First of ${name}.\n\nSecond of ${name}.\n\nLast of ${name}.`, delayMs: 0 };
  }
  const tool = name.includes("decided") ? "refund" : "pay";
  const toolCalls = [1, 2].map((number) => ({ name: tool, arguments: { invoice: `${name} ${number}` } }));
  return { text: `Paying ${name}.`, toolCalls };
}

async function startTrial(places: readonly string[], seed: number, signal: "SIGKILL" | "SIGSTOP") {
  const provider = await startProvider({ respond, record: false });
  const config = { ...provider.config(), messages: { queue: { debounceMs: 0 } } };
  const [stateDir, folder] = [scratch(), scratch()];
  const [log, trap] = [join(folder, "log"), join(folder, "trap")];
  writeFileSync(log, "");
  const facts = (): any[] => JSON.parse(`[${readFileSync(log, "utf8").split("\n").slice(0, -1)}]`);
  const shuffled = fc.shuffledSubarray([...places], { minLength: places.length });
  const skips = fc.array(fc.nat(3), { minLength: places.length, maxLength: places.length });
  const [[order, skip]] = await fc.sample(fc.noBias(fc.tuple(shuffled, skips)), { seed, numRuns: 1 });

  function setTrap(turn: number) {
    const known = facts();
    const batch = Math.max(0, ...known.map(({ batch = 0 }) => batch));
    const inBatch = known.slice(known.findIndex((fact) => fact.batch === batch) + 1).filter(({ stopped }) => stopped);
    const fromBatch = inBatch.length < STOPS_PER_BATCH ? batch : batch + 1;
    writeFileSync(`${trap}.new`, JSON.stringify({ place: order[turn], skip: skip[turn], fromBatch, signal }));
    renameSync(`${trap}.new`, trap);
  }

  return {
    stateDir,
    setTrap,
    stops: () => facts().filter(({ stopped }) => stopped),
    check: () => checkAll(facts(), stateDir, SESSIONS),
    startHost: (options?: { input: string }) =>
      startNode([HOST, JSON.stringify({ config, stateDir, log, trap, sessions: SESSIONS })], options),
  };
}

/** Kills a host with SIGKILL once at each place, in a seeded order. Gives the places at which it died. */
export async function surviveKills(places: readonly string[], seed: number): Promise<string[]> {
  const { setTrap, startHost, stops, check } = await startTrial(places, seed, "SIGKILL");
  for (const turn of places.keys()) {
    setTrap(turn);
    expect(await startHost({ input: "" }).ended).toMatchObject({ code: null, stderr: "" });
  }
  expect(await startHost({ input: "" }).ended).toMatchObject({ code: 0, stderr: "" });
  check();
  return stops().map(({ stopped }) => stopped);
}

/** Freezes one of three hosts once at each place, and wakes it when the others have taken its unfinished sessions. */
export async function surviveFreezes(places: readonly string[], seed: number) {
  const { setTrap, startHost, stops, check, stateDir } = await startTrial(places, seed, "SIGSTOP");
  const hosts = [startHost(), startHost(), startHost()];
  let takeovers = 0;
  for (const turn of places.keys()) {
    setTrap(turn);
    await vi.waitFor(() => expect(stops()).toHaveLength(turn + 1), PATIENTLY);
    const { pid, stopped } = stops()[turn];
    // An append is made inside a commit too, where nobody can take a lease.
    if (/^in the commit|append/.test(stopped)) await sleep(FROZEN_IN_COMMIT_MS);
    else {
      await sleep(100);
      if (busySessionsOf(pid, stateDir) > 0) takeovers += 1;
      await vi.waitFor(() => expect(busySessionsOf(pid, stateDir), stopped).toBe(0), PATIENTLY);
    }
    process.kill(pid, "SIGCONT");
  }
  for (const { child } of hosts) child.stdin.end();
  for (const { ended } of hosts) expect(await ended).toMatchObject({ code: 0, stderr: "" });
  check();
  return { places: stops().map(({ stopped }) => stopped), takeovers };
}

function busySessionsOf(pid: number, stateDir: string): number {
  using database = new DatabaseSync(join(stateDir, "pi-reactor.sqlite"), { readOnly: true, timeout: 5000 });
  const held = `SELECT 1 FROM sessions WHERE pid = ? AND renewed_at > 0
    AND id IN (SELECT session FROM runs WHERE result IS NULL AND parked = 0)`;
  return database.prepare(held).all(pid).length;
}
