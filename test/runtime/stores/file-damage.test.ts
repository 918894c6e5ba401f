import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { SessionManager } from "@earendil-works/pi-coding-agent";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { openFileStores } from "../../../runtime/stores/files/file-stores.ts";
import { scratch } from "../../support/scratch.ts";
import { address, chain, entry, header, holding } from "./samples.ts";

const line = (record: unknown) => `${JSON.stringify(record)}\n`;
const H = line(header());
const [A = "", B = "", C = "", D = ""] = chain("a", "b", "c", "d").map(line);

async function setUp(content: string | Buffer) {
  const folder = scratch();
  const file = join(folder, "chat.jsonl");
  writeFileSync(file, content);
  const session = (await openFileStores(scratch())).session({ ...address, file });
  const open = () => holding(session, (lease) => session.transcript.open(lease, header("fresh")));
  return { folder, file, session, open };
}

/** The ids from the root to the leaf, as pi itself finds them. */
function branchInPi(file: string): string {
  return SessionManager.open(file)
    .getBranch()
    .map(({ id }) => id)
    .join(" ");
}

describe("a transcript", () => {
  test.each([
    ["a torn last line", H + A + B + C.slice(0, 70), "a b"],
    ["a last line torn just after a part of its message", H + A + B.slice(0, B.indexOf("}") + 1), "a"],
    ["no final newline", H + A + B.trim(), "a b"],
    ["zeros at the end", `${H + A + B}\0\0\0\0`, "a b"],
    ["a bad line in the middle", `${H + A}oops\n${C}${D}`, "a c d"],
    ["a bad first entry", `${H}{"type":\n${B}${C}`, "b c"],
    ["two bad lines in a row", `${H + A + B.slice(0, 60)}\n${C.slice(0, 60)}\n${D}`, "a d"],
    ["a line that was deleted", H + A + C + D, "a c d"],
    ["lines that are JSON but no entries", `${H + A}null\n[]\n7\n{}\n{"type":"message","id":"x"}\n${B}`, "a b"],
    ["an entry glued to a torn one", H + A + B.slice(0, 130) + C + D, "a c d"],
    ["whole entries on one line", H.trim() + A.trim() + B.trim() + C, "a b c"],
    ["a torn entry glued to a whole one", H + A + B.trim() + C.slice(0, 50), "a b"],
    [
      "a torn entry on a side branch",
      `${H + A + B + line(entry("x", "a")).slice(0, 60)}\n${line(entry("y", "x"))}`,
      "a y",
    ],
    ["CRLF", (H + A + B).replaceAll("\n", "\r\n"), "a b"],
    ["a byte-order mark", `\uFEFF${H}${A}${B}`, "a b"],
    ["its beginning stored twice", H + A + H + A + B, "a b"],
    ["a cycle", H + line(entry("a", "c")) + B + C, "a b c"],
    ["an entry that is its own parent", H + A + line(entry("b", "b")) + C, "a b c"],
    ["an id used twice", H + A + B + line(entry("a", "b", "other")) + line(entry("c", "a")), "a b 00000004 c"],
  ])("with %s is repaired, with a backup, and pi reads all that is left", async (_case, content, branch) => {
    const { file, session, open } = await setUp(content);
    const seen = await session.transcript.read();
    expect(seen?.damage).not.toEqual([]);
    expect(readFileSync(file, "utf8")).toBe(content);

    const { entries, damage } = await open();
    expect(entries).toEqual(seen?.entries);
    expect(readFileSync(/kept as (.*)\.$/.exec(damage[0] ?? "")![1]!, "utf8")).toBe(content);
    await holding(session, (lease) => session.transcript.append(lease, [entry("next", entries.at(-1)!.id)]));
    expect((await open()).damage).toEqual([]);
    expect(branchInPi(file)).toBe(`${branch} next`);
  });

  test("torn at any byte and then appended to keeps every whole entry", async () => {
    const text = fc.string({ unit: fc.constantFrom("{", "}", '"', "\\", "é", "😀", '{"type":"message"', "\n") });
    const { file, session } = await setUp("");
    const property = fc.asyncProperty(text, text, fc.nat(), async (torn, glued, at) => {
      const whole = Buffer.from(JSON.stringify(entry("b", "a", torn)));
      const fragment = whole.subarray(0, at % whole.length);
      writeFileSync(file, Buffer.concat([Buffer.from(H + A), fragment, Buffer.from(line(entry("c", "b", glued)))]));
      expect((await session.transcript.read())?.entries).toEqual([entry("a", null), entry("c", "a", glued)]);
    });
    await fc.assert(property, { seed: 5, numRuns: 400 });
  });

  test("whose compaction kept from a lost entry keeps from the next", async () => {
    const compaction = { type: "compaction", id: "k", parentId: "d", summary: "s", firstKeptEntryId: "b" };
    const { open } = await setUp(`${H + A}oops\n${C}${D}${line(compaction)}`);
    expect((await open()).entries.at(-1)).toMatchObject({ firstKeptEntryId: "c" });
  });

  test.each(["", "\n\n", "\uFEFF", "\0\0\0"])("that is blank (%j) begins anew", async (content) => {
    const { file, session, open } = await setUp(content);
    expect(await session.transcript.read()).toBeUndefined();
    expect(await open()).toMatchObject({ entries: [], damage: [expect.stringContaining("empty")] });
    expect(SessionManager.open(file).getSessionId()).toBe("fresh");
  });

  test.each([
    ["text", "Dear diary,\n", "unreadable"],
    ["other JSON", '{\n  "name": "x"\n}\n', "unreadable"],
    ["binary data", Buffer.from([0x89, 0x50, 0, 0xff, 0x0a]), "unreadable"],
    ["a torn header", `${H.slice(0, 30)}\n${A}`, "unreadable"],
    ["no header", A + B, "unreadable"],
    ["a newer version", line({ ...header(), version: 4 }) + A, "newer_format"],
  ])("that holds %s is refused and left alone", async (_case, content, code) => {
    const { folder, file, session, open } = await setUp(content);
    await expect(open()).rejects.toMatchObject({ code, message: expect.stringContaining(file) });
    await expect(session.transcript.read()).rejects.toMatchObject({ code });
    expect(await holding(session, async (lease) => lease.changed)).toBe(true);
    expect(readFileSync(file)).toEqual(Buffer.from(content));
    expect(readdirSync(folder).filter((name) => !name.includes(".sqlite"))).toEqual(["chat.jsonl"]);
  });

  const unlinked = chain("a", "b", "c").map(({ id: _id, parentId: _parent, ...rest }) => rest);
  const hook = { role: "hookMessage", customType: "note", content: "hook", display: true, timestamp: 1 };
  const { timestamp } = header();
  const compaction = { type: "compaction", summary: "earlier", tokensBefore: 9, timestamp };

  test.each([
    [1, [{ ...header(), version: undefined }, ...unlinked, { ...compaction, firstKeptEntryIndex: 2 }]],
    [2, [{ ...header(), version: 2 }, ...chain("a"), { ...entry("h", "a"), message: hook }]],
  ])("of version %i is migrated to what pi makes of it", async (version, records) => {
    const content = records.map(line).join("");
    const [ours, theirs] = [await setUp(content), await setUp(content)];
    const opened = await ours.open();
    expect(opened).toMatchObject({ header: { version: 3 }, damage: [expect.stringContaining(`version ${version}`)] });
    const context = (file: string) => SessionManager.open(file).buildSessionContext().messages;
    expect(context(ours.file)).toEqual(context(theirs.file));
    expect(context(ours.file).length).toBeGreaterThan(1);
  });
});
