// Search over the workspace's notes: MEMORY.md and the Markdown files under memory/. It needs no index and no model.
import { relative } from "node:path";
import { setImmediate as breathe } from "node:timers/promises";
import type { Workspace } from "../sandbox/workspace.ts";
import type { OwnTool } from "./guard.ts";
import { fold, type SearchTerm, termsOf } from "./search-terms.ts";
import { changesDone, MAX_FILE_BYTES } from "./text-files.ts";
import { markedEncoding, pageOfFile } from "./text-page.ts";
import { textResult } from "./tool.ts";

const MAX_NOTES = 5000;
const MAX_SEARCHED_BYTES = 50 * 1024 * 1024;
/** Notes are read this many at a time, and other sessions get a turn in between. */
const BATCH = 100;
const PASSAGE_CHARS = 700;
const PIECES = new RegExp(`[^]{1,${PASSAGE_CHARS}}(?:\\s|$)|[^]{1,${PASSAGE_CHARS}}`, "gu");

interface Passage {
  readonly path: string;
  readonly from: number;
  to: number;
  text: string;
}

export const memorySearchTool: OwnTool<{ query: string; maxResults?: number }> = {
  name: "memory_search",
  description: "Search your notes (MEMORY.md, memory/*.md) by keywords.",
  parameters: {
    type: "object",
    properties: { query: { type: "string" }, maxResults: { type: "integer", minimum: 1 } },
    required: ["query"],
  },
  async execute(_id, { query, maxResults = 6 }, signal, _onUpdate, { workspace }) {
    await changesDone(workspace, signal);
    const terms = termsOf(query);
    const matches: { passage: Passage; found: SearchTerm[] }[] = [];
    const skipped: string[] = [];
    let passageCount = 0;
    for await (const { path, bytes } of notesOf(workspace)) {
      signal.throwIfAborted();
      if (!bytes) {
        skipped.push(path);
        continue;
      }
      const title = fold(path.replace(/^memory\/?|\.md$/gi, ""));
      for (const passage of passagesOf(path, new TextDecoder(markedEncoding(bytes)).decode(bytes))) {
        const text = `${title}\n${fold(passage.text)}`;
        const found = terms.filter(({ pattern }) => pattern.test(text));
        if (found.length > 0) matches.push({ passage, found });
        if (++passageCount % 500 === 0) await breathe();
      }
    }

    // A term counts for more the fewer passages have it.
    const rarity = (term: SearchTerm) =>
      Math.log(1 + passageCount / matches.filter(({ found }) => found.includes(term)).length);
    const weights = new Map(terms.map((term) => [term, term.weight * rarity(term)]));
    const best = matches
      .map(({ passage, found }) => ({ passage, score: found.reduce((sum, term) => sum + (weights.get(term) ?? 0), 0) }))
      .sort((a, b) => b.score - a.score)
      .slice(0, Math.min(maxResults, 50))
      .map(({ passage: { path, from, to, text } }) => `${path}, lines ${from}-${to}:\n${text.trim()}`);
    const unread =
      skipped.length > 0
        ? `\n\n[Not searched, being unreadable or past the limits: ${skipped.slice(0, 10).join(", ")}]`
        : "";
    return textResult((best.join("\n\n") || "No notes match.") + unread);
  },
};

export const memoryGetTool: OwnTool<{ path: string; from?: number; lines?: number }> = {
  name: "memory_get",
  description: "Read lines of one of your notes.",
  parameters: {
    type: "object",
    properties: {
      path: { type: "string" },
      from: { type: "integer", minimum: 0 },
      lines: { type: "integer", minimum: 0 },
    },
    required: ["path"],
  },
  async execute(_id, { path, from, lines }, signal, _onUpdate, { workspace }) {
    await changesDone(workspace, signal);
    const hostPath = await workspace.resolve(path);
    const isNote = /^memory([\\/].+)?\.md$/i.test(relative(workspace.root, hostPath));
    if (!isNote && hostPath !== (await workspace.resolve("MEMORY.md"))) {
      throw new Error(`${path} is not a note. Notes are MEMORY.md and the .md files under memory/.`);
    }
    const bytes = await workspace.readFile(path, MAX_FILE_BYTES);
    return textResult(pageOfFile(bytes, { offset: from, limit: lines }, "from"));
  },
};

/** Latest name first, so that of two daily notes that match alike the newer wins. What was not read has no bytes. */
async function* notesOf(workspace: Workspace): AsyncGenerator<{ path: string; bytes?: Buffer }> {
  if (await workspace.stat("MEMORY.md").catch(() => undefined)) {
    yield { path: "MEMORY.md", bytes: await workspace.readFile("MEMORY.md", MAX_FILE_BYTES).catch(() => undefined) };
  }
  const folders = ["memory"];
  let visited = 0;
  let budget = MAX_SEARCHED_BYTES;
  for (const folder of folders) {
    const entries = (await workspace.list(folder).catch(() => [])).sort((a, b) => (a.name < b.name ? 1 : -1));
    folders.push(...entries.filter((entry) => entry.isDirectory()).map(({ name }) => `${folder}/${name}`));
    const names = entries.filter((entry) => entry.isFile() && /\.md$/i.test(entry.name)).map(({ name }) => name);
    for (let at = 0; at < names.length; at += BATCH) {
      if (visited >= MAX_NOTES) return yield { path: `${folder}/${names[at]} and all older notes` };
      const batch = names.slice(at, at + BATCH);
      const contents = await workspace.readFiles(folder, batch, Math.min(budget, MAX_FILE_BYTES)).catch(() => []);
      for (const [index, name] of batch.entries()) {
        budget -= contents[index]?.length ?? 0;
        yield { path: `${folder}/${name}`, bytes: contents[index] };
      }
      visited += batch.length;
    }
    if (folders.length > MAX_NOTES) return yield { path: `the folders in ${folder}` };
  }
}

/** A passage ends before a heading, or where it would grow too long. A long line is cut between words. */
function passagesOf(path: string, text: string): Passage[] {
  const passages: Passage[] = [];
  for (const [index, line] of text.split(/\r?\n/).entries()) {
    if (line === "") continue;
    for (const piece of line.length > PASSAGE_CHARS ? (line.match(PIECES) ?? []) : [line]) {
      const last = passages.at(-1);
      if (last && !piece.startsWith("#") && last.text.length + piece.length < PASSAGE_CHARS) {
        last.text += `\n${piece}`;
        last.to = index + 1;
      } else passages.push({ path, from: index + 1, to: index + 1, text: piece });
    }
  }
  return passages;
}
