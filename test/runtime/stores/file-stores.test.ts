import * as fs from "node:fs";
import { join } from "node:path";
import { SessionManager } from "@earendil-works/pi-coding-agent";
import { expect, test } from "vitest";
import { openFileStores } from "../../../runtime/stores/files/file-stores.ts";
import { scratch } from "../../support/scratch.ts";
import { address, chain, counter, entry, header, holding, request, turn } from "./samples.ts";

async function setUp() {
  const state = join(scratch(), "deep", "state");
  const stores = await openFileStores(state);
  const folder = join(state, "agents/main/sessions");
  return { state, stores, folder, file: join(folder, "chat.jsonl"), session: stores.session(address) };
}

const read = (file: string) => fs.readFileSync(file, "utf8");

test("pi opens our transcript, and we notice and read what pi adds to it", async () => {
  const { session, file } = await setUp();
  await turn(session, "r");
  const pi = SessionManager.open(file);
  expect(pi.buildSessionContext().messages).toHaveLength(2);
  const answer = (text: string) => pi.appendMessage({ role: "assistant", content: [{ type: "text", text }] } as any);
  const leaf = () =>
    holding(
      session,
      async (lease) => lease.changed && (await session.transcript.open(lease, header())).entries.at(-1)?.id,
    );

  const between = answer("between two leases");
  expect([await leaf(), await leaf()]).toEqual([between, false]);
  const during = await holding(session, async () => answer("during a lease"));
  expect([await leaf(), await leaf()]).toEqual([during, false]);
});

test("a line that someone else left torn during our lease does not take our next entry with it", async () => {
  const { session, file } = await setUp();
  await turn(session, "r");
  await holding(session, async (lease) => {
    fs.appendFileSync(file, '{"type":"mess');
    await session.transcript.append(lease, [entry("next", "r")]);
  });
  expect(SessionManager.open(file).getBranch()).toHaveLength(3);
  expect(await holding(session, async (lease) => lease.changed)).toBe(true);
});

test("entries longer than a read, in any script, come back whole", async () => {
  const { session } = await setUp();
  const entries = [entry("a", null, "€😀".repeat(500_000)), entry("b", "a")];
  await holding(session, async (lease) => {
    await session.transcript.open(lease, header());
    await session.transcript.append(lease, entries);
  });
  expect(await session.transcript.read()).toMatchObject({ entries, damage: [] });
});

test("everything is private, only live transcripts end in .jsonl, and erasing leaves nothing", async () => {
  const { state, stores, session, folder, file } = await setUp();
  await turn(session, "first");
  fs.appendFileSync(file, "torn");
  fs.chmodSync(file, 0o644);
  await turn(session, "second", "first");
  await holding(session, (lease) => session.transcript.restart(lease, header("s2")));
  await stores.document(counter).update((current) => ({ ...current, count: 1 }));

  for (const name of ["", ...fs.readdirSync(state, { recursive: true, encoding: "utf8" })]) {
    const stats = fs.statSync(join(state, name));
    expect(stats.mode & 0o777, name).toBe(stats.isDirectory() ? 0o700 : 0o600);
  }
  const names = fs.readdirSync(folder);
  expect(names.map((name) => name.split(".").at(-1)).sort()).toEqual(["archive", "bak", "jsonl"]);
  expect(read(join(folder, names.find((name) => name.endsWith(".archive"))!))).toContain("text of second");

  fs.writeFileSync(`${file}.notes`, "not ours");
  await holding(session, (lease) => session.erase(lease));
  expect(fs.readdirSync(folder)).toEqual(["chat.jsonl.notes"]);
});

test("a transcript that was dropped into the folder is listed under an address that opens it", async () => {
  const { stores, session, folder, file } = await setUp();
  await turn(session, "r");
  const theirs = [header("theirs"), ...chain("a")].map((record) => `${JSON.stringify(record)}\r\n`).join("");
  fs.writeFileSync(join(folder, "3f2a-77.jsonl"), `\uFEFF${theirs}`);
  fs.copyFileSync(file, join(folder, "Copy of chat.jsonl"));
  fs.writeFileSync(join(folder, "log.jsonl"), '{"level":"info"}\n');
  fs.mkdirSync(join(folder, "folder.jsonl"));
  fs.writeFileSync(join(folder, "../../.DS_Store"), "");

  const listed = await stores.list();
  expect(listed.map(({ key }) => key).sort()).toEqual(["3f2a-77", "Copy of chat", "chat"]);
  for (const summary of listed) {
    expect((await stores.session(summary).transcript.read())?.header.id).toBe(summary.sessionId);
  }
  const copy = stores.session(listed.find(({ key }) => key.startsWith("Copy"))!);
  await holding(copy, (lease) => copy.inbox.accept(lease, request("open")));
  expect(await stores.unsettled()).toEqual([
    { ...address, key: "Copy of chat", file: join(folder, "Copy of chat.jsonl") },
  ]);
});

test("a file that the host chose gets its folders, and a link to it is the same session", async () => {
  const { stores } = await setUp();
  const [file, link] = [join(scratch(), "a/b/talk.log"), join(scratch(), "link")];
  await turn(stores.session({ ...address, file }), "r");
  fs.symlinkSync(file, link);
  const linked = stores.session({ ...address, file: link });
  expect(await linked.inbox.recent(9)).toHaveLength(1);
  await holding(linked, (lease) => linked.transcript.restart(lease, header("s2")));
  expect([fs.readlinkSync(link), JSON.parse(read(file)).id]).toEqual([file, "s2"]);
});

test("a place that cannot be written is named in one clear error", async () => {
  const { stores } = await setUp();
  const blocker = join(scratch(), "file");
  fs.writeFileSync(blocker, "");
  for (const path of [blocker, join(blocker, "below")]) {
    const error = { code: "storage", message: expect.stringContaining(`The state folder ${path} cannot be written`) };
    await expect(openFileStores(path)).rejects.toMatchObject(error);
  }
  for (const file of [join(blocker, "a/chat.jsonl"), fs.mkdtempSync(`${blocker}-folder`)]) {
    const error = { code: "storage", message: expect.stringContaining(blocker) };
    await expect(turn(stores.session({ ...address, file }), "r")).rejects.toMatchObject(error);
  }
});

test("a document may be edited by hand, and one that is broken is neither quoted nor overwritten", async () => {
  const { stores } = await setUp();
  const file = join(scratch(), "keys.json");
  const document = stores.document({ ...counter, file });
  fs.writeFileSync(file, '\uFEFF{\r\n"version": 1, "count": 4}\r\n');
  expect(await document.read()).toEqual({ version: 1, count: 4 });

  fs.writeFileSync(file, '{"key": sk-secret}');
  const error = await document.update((current) => ({ ...current, count: 5 })).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "unreadable", message: expect.stringContaining(file) });
  expect([error.message, error.cause].join()).not.toContain("sk-");
  expect(read(file)).toBe('{"key": sk-secret}');
});
