// A page of history is what reading the whole transcript gives, whatever happens to the transcript between pages.
import { appendFileSync, mkdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import * as fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { BranchIndex } from "../../../runtime/context/branch-index.ts";
import { currentBranch } from "../../../runtime/context/conversation.ts";
import { historyOf } from "../../../runtime/context/history.ts";
import { storedHistory } from "../../../runtime/context/history-pager.ts";
import { fileStores } from "../../../runtime/stores/files/file-stores.ts";
import { openPostgresStores } from "../../../runtime/stores/postgres/postgres-stores.ts";
import type { Stores } from "../../../runtime/stores/stores.ts";
import { startBot } from "../../support/bot.ts";
import { newSchema, usePostgres } from "../../support/postgres.ts";
import { scratch } from "../../support/scratch.ts";
import { chain, entry, header, holding } from "../stores/samples.ts";

const postgres = usePostgres();
const usage = { input: 1, output: 1, cacheRead: 0, cacheWrite: 0, totalTokens: 2, cost: { total: 0 } };
const said = (role: string, text: string, run?: object) => ({
  type: "message",
  message: { role, content: [{ type: "text", text }], stopReason: "stop", usage, timestamp: 1 },
  run,
});

const BODIES: ((n: number) => object)[] = [
  (n) => said("user", `żółw 😀 ${n}`),
  (n) => said("user", `asked ${n}`, { id: `r${n % 3}` }),
  (n) => said("user", "Check in.", { id: `r${n % 7}`, trigger: "heartbeat" }),
  (n) => said("assistant", `HEARTBEAT_OK ${n}`, { id: `r${n % 7}` }),
  (n) => said("assistant", `<think>hm</think>answer ${n}`, { id: `r${n % 3}` }),
  (n) => said("assistant", `plain ${n}`),
  () => said("assistant", "NO_REPLY"),
  (n) => said("toolResult", `result ${n}`),
  (n) => ({ type: "compaction", summary: "So far.", firstKeptEntryId: `e${n - 2}`, tokensBefore: 1 }),
  () => ({ type: "custom", customType: "note" }),
];

const LINKS = ["leaf", "fork", "root", "orphan", "sameId", "noId", "twin"] as const;
const link = fc.oneof(
  { arbitrary: fc.constant("leaf"), weight: 12 },
  { arbitrary: fc.constantFrom(...LINKS), weight: 1 },
);
const draft = fc.record({ body: fc.nat(BODIES.length - 1), link, pick: fc.nat() }, { noNullPrototype: true });
const drafts = fc.array(draft, { minLength: 1, maxLength: 25, size: "max" });
const stepsOf = (changes: string[]) =>
  fc.array(
    fc.record({
      change: fc.oneof(fc.constant("append"), fc.constantFrom(...changes)),
      drafts,
      pick: fc.nat(),
      limit: fc.constantFrom(0, 1, 2, 5, 20, Number.POSITIVE_INFINITY),
    }),
    { minLength: 2, maxLength: 8, size: "max" },
  );

/** Turns drafts into entries, most of which follow `leaf`. */
function entryMaker() {
  const made: any[] = [];
  return (wanted: any[], leaf: string | null) =>
    wanted.map(({ body, link, pick }) => {
      const other = made[pick % made.length];
      const parentId = { fork: other?.id, root: null, orphan: `e${pick % 90}` }[link as string];
      const id = link === "sameId" ? other?.id : link === "noId" ? undefined : `e${made.length}`;
      const place = { id, parentId: parentId === undefined ? leaf : parentId, timestamp: header().timestamp };
      made.push(link === "twin" && other ? other : { ...place, ...BODIES[body](made.length) });
      leaf = made.at(-1).id ?? leaf;
      return made.at(-1);
    });
}

const outcome = (work: Promise<unknown>) => work.catch(({ code, message }) => ({ code, message }));
const entriesOf = async (stores: Stores, key: string) =>
  (await stores.session({ agentId: "main", key }).transcript.read())?.entries ?? [];
const leafOf = async (stores: Stores, key: string) => (await entriesOf(stores, key).catch(() => [])).at(-1)?.id ?? null;

async function expectSamePages(
  stores: Stores,
  key: string,
  history: (page: any) => Promise<any>,
  { limit, pick }: any,
) {
  const whole = entriesOf(stores, key);
  const ids = (await whole.catch(() => [])).map(({ id }) => id);
  const pages = [undefined, ids[pick % ids.length], ids.at(-1), "unknown", undefined].map((before) => ({
    before,
    limit,
  }));
  const expected = pages.map((page) => outcome(whole.then((entries) => historyOf(currentBranch(entries), page))));
  expect(await Promise.all(pages.map((page) => outcome(history(page))))).toEqual(await Promise.all(expected));
}

const linesOf = (records: object[]) => records.map((record) => `${JSON.stringify(record)}\n`).join("");
const editLine = (edit: (line: string) => string) => (text: string, pick: number) => {
  const lines = text.split("\n");
  return lines.with(pick % lines.length, edit(lines[pick % lines.length])).join("\n");
};
const EDITS: Record<string, (text: string, pick: number) => string> = {
  crlf: (text) => text.replace(/\r?\n/g, "\r\n"),
  mark: (text) => `\uFEFF${text}`,
  trim: (text) => text.trimEnd(),
  tear: (text, pick) => text.slice(0, -1 - (pick % 80)),
  zeros: (text) => `${text}\0\0\0`,
  twice: (text) => text + text,
  empty: () => "",
  older: (text) => text.replace('"version":3,', ""),
  drop: editLine(() => ""),
  cut: editLine((line) => line.slice(0, 50)),
  reword: editLine((line) => line.replace('"text":"', '"text":"more ')),
  reparent: editLine((line) => line.replace(/"parentId":"e\d/, '"parentId":"e1')),
};
const FILE_CHANGES = [...Object.keys(EDITS), "remove", "restart"];

function changeFile(file: string, { change, pick }: any, added: string) {
  const stats = statSync(file, { throwIfNoEntry: false });
  mkdirSync(dirname(file), { recursive: true });
  if (change === "remove") return rmSync(file, { force: true });
  if (!stats?.size || change === "restart") return writeFileSync(file, linesOf([header()]) + added);
  if (change === "append") return appendFileSync(file, added);
  const text = EDITS[change](readFileSync(file, "utf8"), pick);
  if (pick % 3 === 0) {
    writeFileSync(`${file}~`, text);
    return renameSync(`${file}~`, file);
  }
  // No person saves within the same tick of the file system's clock as the write before.
  do writeFileSync(file, text);
  while (statSync(file).ctimeMs === stats.ctimeMs);
  if (pick % 3 === 1) appendFileSync(file, added);
}

const fileOf = (stateDir: string, key: string) => join(stateDir, "agents/main/sessions", `${key}.jsonl`);

test("on files that grow, fork, are damaged and are saved by editors", async () => {
  const stateDir = scratch();
  const stores = fileStores(stateDir);
  let sessions = 0;
  const property = fc.asyncProperty(stepsOf(FILE_CHANGES), async (steps) => {
    const [key, make] = [`s${sessions++}`, entryMaker()];
    for (const step of steps) {
      changeFile(fileOf(stateDir, key), step, linesOf(make(step.drafts, await leafOf(stores, key))));
      await expectSamePages(stores, key, (page) => storedHistory(stores, { agentId: "main", key }, page), step);
    }
  });
  await fc.assert(property, { seed: 11, numRuns: 300 });
});

test("on PostgreSQL, across resets and deletions", async (context) => {
  const stores = await openPostgresStores({ databaseUrl: (await postgres(context)).url, schema: newSchema() });
  onTestFinished(() => stores.close());
  let sessions = 0;
  const property = fc.asyncProperty(stepsOf(["restart", "erase"]), async (steps) => {
    const address = { agentId: "main", key: `s${sessions++}` };
    const session = stores.session(address);
    let make = entryMaker();
    for (const step of steps) {
      if (step.change === "erase") await holding(session, (lease) => session.erase(lease));
      if (step.change !== "append") make = entryMaker();
      await holding(session, async (lease) => {
        await session.transcript[step.change === "restart" ? "restart" : "open"](lease, header());
        await session.transcript.append(lease, make(step.drafts, await leafOf(stores, address.key)));
      });
      await expectSamePages(stores, address.key, (page) => storedHistory(stores, address, page), step);
    }
  });
  await fc.assert(property, { seed: 12, numRuns: 40 });
});

test("in a warm session, across turns, branches, resets and writes by others", async () => {
  const { runtime, stateDir } = await startBot({ strict: false, respond: "Noted." });
  const stores = fileStores(stateDir);
  let sessions = 0;
  const acts = ["send", "send", "branch", "reset", "compact"];
  const property = fc.asyncProperty(stepsOf([...acts, ...acts, ...FILE_CHANGES]), async (steps) => {
    const [session, make] = [runtime.session(`s${sessions++}`), entryMaker()];
    const { key } = session;
    for (const step of steps) {
      const leaf = await leafOf(stores, key);
      if (step.change === "send") await session.send("Hello").result;
      else if (step.change === "branch") await outcome(session.branch(`e${step.pick % 10}`));
      else if (step.change === "reset") await session.reset();
      else if (step.change === "compact") await session.compact();
      else changeFile(fileOf(stateDir, key), step, linesOf(make(step.drafts, leaf)));
      await expectSamePages(stores, key, (page) => session.history(page), step);
      await outcome(session.prewarm());
      await expectSamePages(stores, key, (page) => session.history(page), step);
    }
  });
  await fc.assert(property, { seed: 13, numRuns: 60, endOnFailure: true });
});

test("paging through a transcript that is being added to reads it whole only once", async () => {
  const stateDir = scratch();
  const real = fileStores(stateDir);
  const address = { agentId: "main", key: "long" };
  const parts = real.session(address).transcript.parts();
  const read = { wholes: 0, entries: 0 };
  const counting = {
    ...parts,
    all: () => parts.all().finally(() => read.wholes++),
    at: (spots: any[]) => parts.at(spots).finally(() => (read.entries += spots.length)),
  };
  const stores: any = { session: () => ({ transcript: { parts: () => counting } }) };
  const ids = Array.from({ length: 1000 }, (_, n) => `e${n}`);
  changeFile(fileOf(stateDir, "long"), { change: "append" }, linesOf(chain(...ids)));

  const seen: string[] = [];
  for (let n = 1000; n < 1020; n++) {
    seen.unshift(...(await storedHistory(stores, address, { before: seen[0], limit: 50 })).map(({ id }) => id));
    appendFileSync(fileOf(stateDir, "long"), linesOf([entry(`e${n}`, `e${n - 1}`)]));
  }
  expect(seen).toEqual(ids);
  expect(read).toEqual({ wholes: 1, entries: 950 });
});

/** Changes a file in place, as some editors do. */
const overwrite = (file: string, from: string, to: string) =>
  writeFileSync(file, readFileSync(file, "utf8").replace(from, to));

test.each(["at once", "and a turn follows"])("an edit that keeps the length is noticed: %s", async (when) => {
  const stateDir = scratch();
  const [stores, file] = [fileStores(stateDir), fileOf(stateDir, "chat")];
  const ids = async () =>
    (await storedHistory(stores, { agentId: "main", key: "chat" }, { limit: 9 })).map(({ id }) => id);
  changeFile(file, { change: "append" }, linesOf(chain("a", "b", "c", "d")));
  expect(await ids()).toEqual(["a", "b", "c", "d"]);

  overwrite(file, '"parentId":"b"', '"parentId":"a"');
  if (when !== "at once") appendFileSync(file, linesOf([entry("e", "d")]));
  expect(await ids()).toEqual(when === "at once" ? ["a", "c", "d"] : ["a", "c", "d", "e"]);
});

test("a word that is blanked out by hand while a turn is under way leaves the history", async () => {
  const { runtime, provider, stateDir } = await startBot({ respond: "Noted." });
  const session = runtime.session("chat");
  const first = async () => (await session.history())[0]?.text;
  await session.send("It is hunter2").result;
  let during: string | undefined;
  provider.queue(async () => {
    const editedAt = Date.now() + 2;
    do overwrite(fileOf(stateDir, "chat"), "hunter2", "*******");
    while (statSync(fileOf(stateDir, "chat")).ctimeMs < editedAt);
    during = await first();
    return "Done.";
  });
  await session.send("Forget that").result;
  expect([during, await first()]).toEqual(["It is *******", "It is *******"]);
});

test("no message is kept in memory for a transcript whose lines are glued together", async () => {
  const stateDir = scratch();
  const stores = fileStores(stateDir);
  const page = () => storedHistory(stores, { agentId: "main", key: "chat" }, { limit: 9 });
  changeFile(fileOf(stateDir, "chat"), { change: "append" }, linesOf(chain("a", "b")).replace("\n", ""));
  const parts = stores.session({ agentId: "main", key: "chat" }).transcript.parts();
  const all = await parts.all();
  expect(BranchIndex.of((await parts.stamp())!, all, all.entries)).toBeUndefined();
  for (const items of [await page(), await page()]) expect(items.map(({ id }) => id)).toEqual(["a", "b"]);
});
