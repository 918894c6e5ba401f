import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { SessionManager } from "@earendil-works/pi-coding-agent";
import * as fc from "fast-check";
import { expect } from "vitest";
import { startProvider, storedMessages, transcriptFiles } from "../../support/bot.ts";
import { startNode } from "../../support/cli.ts";
import { scratch } from "../../support/scratch.ts";

const HOST = fileURLToPath(new URL("crashing-host.mjs", import.meta.url));
/** Each session's key is its queue mode. */
const SESSIONS = ["followup", "collect", "steer"];
/** About as many as one batch of messages passes. */
const POINTS = 330;
/** One short of where a message is given up on. */
const KILLS_PER_BATCH = 3;

const namesIn = (text: string) => text.match(/<[\w-]+>/g) ?? [];

/** A model that pays two invoices for the last message and then reports. Asked to go on, it starts over. */
function respond({ messages }: any) {
  const name = namesIn(messages.flatMap(({ role, text }: any) => (role === "user" ? text : [])).join()).at(-1);
  const calls = messages.flatMap(({ toolCalls = [] }: any) => toolCalls);
  if (calls.some((call: any) => call.arguments.invoice.startsWith(name))) {
    return { text: `First of ${name}.\n\nSecond of ${name}.\n\nLast of ${name}.`, delayMs: 0 };
  }
  const toolCalls = [1, 2].map((number) => ({ name: "pay", arguments: { invoice: `${name} ${number}` } }));
  return { text: `Paying ${name}.`, toolCalls };
}

/** Kills a real host with SIGKILL so many times, lets it finish, and checks all that it did. Gives where it died. */
export async function survive(kills: number, seed: number): Promise<string[]> {
  const provider = await startProvider({ respond, record: false });
  const config = { ...provider.config(), messages: { queue: { debounceMs: 0 } } };
  const [stateDir, log] = [scratch(), join(scratch(), "log")];
  const facts = () =>
    readFileSync(log, "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  const live = (plan: object) =>
    startNode([HOST, JSON.stringify({ config, stateDir, log, sessions: SESSIONS, ...plan })]).ended;

  let [batch, killsInBatch] = [0, 0];
  for (const share of await fc.sample(fc.noBias(fc.nat(POINTS)), { seed, numRuns: kills })) {
    // A restart has less of its batch left, and its own first steps are worth hitting.
    const killAt = killsInBatch % KILLS_PER_BATCH === 0 ? share : Math.floor(share ** 2 / POINTS / 2);
    const killFrom = killsInBatch === KILLS_PER_BATCH ? batch + 1 : batch;
    expect(await live({ killAt, killFrom, lastBatch: batch + 10 })).toMatchObject({ code: null, stderr: "" });
    const reached = facts().findLast((fact) => "batch" in fact)?.batch ?? 0;
    [batch, killsInBatch] = [reached, reached === batch ? killsInBatch + 1 : 1];
  }
  expect(await live({ lastBatch: batch })).toMatchObject({ code: 0, stderr: "" });

  checkMessages(facts(), stateDir, (batch + 1) * SESSIONS.length * 2);
  checkReplies(facts());
  return facts().flatMap(({ killed }) => killed ?? []);
}

function checkMessages(facts: any[], stateDir: string, count: number) {
  const accepted = facts.flatMap((fact) => fact.accepted ?? []).sort();
  expect(accepted).toHaveLength(count);
  const stored = transcriptFiles(stateDir).flatMap(storedMessages);
  const saidBy = (role: string) => stored.filter((line) => line.startsWith(`${role}:`));
  expect(saidBy("user").flatMap(namesIn).sort(), "each message is stored once").toEqual(accepted);

  const results = facts.filter(({ ended }) => ended);
  expect([...new Set(results.map(({ ended }) => ended))].sort(), "each has a result").toEqual(accepted);
  expect(results.filter(({ status }) => status !== "answered")).toEqual([]);

  const paid = facts.flatMap((fact) => fact.paid ?? []);
  expect(paid, "no tool runs twice").toEqual([...new Set(paid)]);
  expect(saidBy("toolResult"), "each call has one result").toHaveLength(stored.join().split("pay()").length - 1);
  for (const file of transcriptFiles(stateDir)) {
    expect(SessionManager.open(file).buildSessionContext().messages).toHaveLength(storedMessages(file).length);
  }
}

function checkReplies(facts: any[]) {
  const heard = new Map<string, string[]>();
  const offeredInThisLife = new Set<string>();
  for (const { killed, offered, text } of facts) {
    if (killed) offeredInThisLife.clear();
    if (!offered) continue;
    expect(offeredInThisLife, "only a crash puts a reply in doubt").not.toContain(offered);
    offeredInThisLife.add(offered);
    const [runId, seq] = offered.split(":");
    const texts = heard.get(runId) ?? [];
    // Either the next reply, or the last one again: the one in doubt, under its id.
    if (Number(seq) === texts.length - 1) expect(text).toBe(texts.at(-1));
    else expect(texts.push(text) - 1, `${offered} is the next of its run`).toBe(Number(seq));
    heard.set(runId, texts);
  }
  const all = [...heard.values()].flat();
  expect(
    all.filter((text, place) => all.indexOf(text) !== place),
    "nothing is said twice",
  ).toEqual([]);
  for (const texts of heard.values()) {
    const [name] = namesIn(texts.at(-1)!);
    expect(texts.slice(-3)).toEqual([`First of ${name}.`, `Second of ${name}.`, `Last of ${name}.`]);
  }
}
