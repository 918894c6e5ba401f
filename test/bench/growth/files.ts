// The tools that work on the workspace's files.
import { crc32, deflateSync } from "node:zlib";
import { line, lines, times, type Work } from "./work.ts";

const someOf = (count: number, some: number) => times(some, (n) => line((n * count) / some));
const editOf = (oldText: string) => ({ oldText, newText: "Changed." });

/** A grey gradient. */
function png(pixels: number) {
  const side = Math.round(Math.sqrt(pixels));
  const number = (value: number) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
  const chunk = (type: string, data: Buffer) => {
    const body = Buffer.concat([Buffer.from(type), data]);
    return Buffer.concat([number(data.length), body, number(crc32(body))]);
  };
  const rows = times(side, (y) => Buffer.alloc(side + 1, y % 256).fill(0, 0, 1));
  return Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    chunk("IHDR", Buffer.concat([number(side), number(side), Buffer.from([8, 0, 0, 0, 0])])),
    chunk("IDAT", deflateSync(Buffer.concat(rows))),
    chunk("IEND", Buffer.alloc(0)),
  ]);
}

export const FILES: Work[] = [
  ["read, lines in the file", 2000, ({ put, tool }, n) => tool("read", { path: put(lines(n)), offset: n - 100 })],
  ["write, lines", 2000, ({ tool }, n) => tool("write", { path: "written.txt", content: lines(n) })],
  [
    "edit, lines, of which 20 change",
    2000,
    ({ put, tool }, n) => tool("edit", { path: put(lines(n)), edits: someOf(n, 20).map(editOf) }),
  ],
  [
    "edit, characters of one repetitive line, of which 2% change",
    100_000,
    ({ put, tool }, n) => {
      const oldText = `${"0,".repeat(n / 200)}1,${"0,".repeat(n / 200)}`;
      return tool("edit", { path: put("0,".repeat(n / 2) + oldText), edits: [editOf(oldText)] });
    },
  ],
  [
    "apply_patch, lines, of which 20 change",
    2000,
    ({ put, tool }, n) => {
      const hunks = someOf(n, 20).map((old) => `@@\n-${old}\n+Changed.\n`);
      const input = `*** Begin Patch\n*** Update File: ${put(lines(n))}\n${hunks.join("")}*** End Patch`;
      return tool("apply_patch", { input });
    },
  ],
  [
    "memory_search, notes of 20 lines",
    200,
    ({ once, put, tool }, n) => {
      once(n, () => times(n, (note) => put(lines(20), `memory/${note}.md`)));
      return tool("memory_search", { query: "garden line 7" });
    },
  ],
  [
    "memory_get, lines in the note",
    2000,
    ({ put, tool }, n) => tool("memory_get", { path: put(lines(n), "memory/long.md"), from: n - 100 }),
  ],
  [
    "image, pixels, sent as they are",
    400_000,
    ({ put, tool }, n) => tool("image", { image: put(png(n), "picture.png") }),
  ],
  [
    "image, pixels, which are shrunk",
    4_100_000,
    ({ put, tool }, n) => tool("image", { image: put(png(n), "picture.png") }),
  ],
];
