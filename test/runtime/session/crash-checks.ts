// What must hold after any number of kills and freezes, judged from the hosts' own log and from the transcripts.
import { SessionManager } from "@earendil-works/pi-coding-agent";
import { expect } from "vitest";
import { storedMessages, transcriptFiles } from "../../support/bot.ts";

export const namesIn = (text: string): string[] => text.match(/<[\w-]+>/g) ?? [];

const valuesOf = (facts: any[], name: string): string[] => facts.flatMap((fact) => fact[name] ?? []);
const distinct = (values: string[]) => [...new Set(values)].sort();
const isUndecided = (name: string) => name.startsWith("<undecided");

export function checkAll(facts: any[], stateDir: string, sessions: readonly string[]) {
  const batches = Math.max(0, ...facts.map(({ batch = 0 }) => batch)) + 1;
  const accepted = distinct(valuesOf(facts, "accepted"));
  expect(accepted).toHaveLength(batches * sessions.length * 2);
  checkMessages(facts, stateDir, accepted);
  checkTools(facts, accepted);
  checkReplies(facts);
}

function checkMessages(facts: any[], stateDir: string, accepted: string[]) {
  const files = transcriptFiles(stateDir);
  const said = files.flatMap(storedMessages).filter((line) => line.startsWith("user:"));
  expect(said.flatMap(namesIn).sort(), "each message is stored once").toEqual(accepted);
  expect(distinct(valuesOf(facts, "ended")), "each has a result").toEqual(accepted.filter((one) => !isUndecided(one)));
  expect(facts.filter(({ ended, status }) => ended && status !== "answered")).toEqual([]);

  for (const file of files) {
    const stored = storedMessages(file);
    const open = stored.join().split(/pay\(\)|refund\(\)/).length - 1;
    const results = stored.filter((line) => line.startsWith("toolResult:"));
    expect(results, "each call has one result").toHaveLength(open - (file.endsWith("undecided.jsonl") ? 2 : 0));
    expect(SessionManager.open(file).buildSessionContext().messages).toHaveLength(stored.length);
  }
}

function checkTools(facts: any[], accepted: string[]) {
  const paid = valuesOf(facts, "paid");
  expect(paid.toSorted(), "no tool runs twice").toEqual(distinct(paid));

  const asked = new Map(facts.flatMap(({ id, asked }) => (asked ? [[id, asked] as [string, string]] : [])));
  const needed = accepted.filter((name) => name.includes("decided")).flatMap((name) => [`${name} 1`, `${name} 2`]);
  expect([...asked.values()].sort(), "each call is asked about, under one id").toEqual(needed);
  for (const [id, invoice] of asked) {
    if (isUndecided(invoice) || !invoice.endsWith("1")) expect(paid, "it was not approved").not.toContain(invoice);
    // Only a host that was killed between storing the start and running the tool leaves an approved call undone.
    else if (!paid.includes(invoice)) {
      const { pid } = facts.findLast(({ starting }) => starting === id) ?? {};
      expect(
        facts.findLast((fact) => fact.pid === pid),
        `${invoice} was approved`,
      ).toHaveProperty("stopped");
    }
  }
}

function checkReplies(facts: any[]) {
  const heard = new Map<string, string[]>();
  /** Who last offered each reply, unless that host has been stopped since. */
  const offeredBy = new Map<string, number>();
  for (const { stopped, offered, text, pid } of facts) {
    if (stopped) for (const [id, host] of offeredBy) if (host === pid) offeredBy.delete(id);
    if (!offered) continue;
    if (offeredBy.has(offered)) {
      const story = facts.filter((fact) => fact.stopped || fact.offered === offered);
      expect.fail(`Only a kill or a freeze may put a reply in doubt: ${JSON.stringify(story)}`);
    }
    offeredBy.set(offered, pid);
    const [runId, seq] = offered.split(":");
    const texts = heard.get(runId) ?? [];
    // Either the next reply, or the last one again: the one in doubt, under its id.
    if (Number(seq) === texts.length - 1) expect(text).toBe(texts.at(-1));
    else expect(texts.push(text) - 1, `${offered} is the next of its run`).toBe(Number(seq));
    heard.set(runId, texts);
  }
  const all = [...heard.values()].flat();
  expect(all.toSorted(), "nothing is said twice").toEqual(distinct(all));
  for (const texts of heard.values()) {
    const [name] = namesIn(texts.at(-1)!);
    if (isUndecided(name)) expect(texts).toEqual([`Paying ${name}.`]);
    else expect(texts.slice(-3)).toEqual([`First of ${name}.`, `Second of ${name}.`, `Last of ${name}.`]);
  }
}
