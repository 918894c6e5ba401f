// The context files and skills of a workspace, read again only when one of them has changed.
import { existsSync } from "node:fs";
import { LRUCache } from "lru-cache";
import { INSTRUCTION_FILES, SKILLS_FOLDER } from "../sandbox/instructions.ts";
import type { Workspace } from "../sandbox/workspace.ts";
import { isUnchanged, Scan, type TextFile, type Watched } from "./scan.ts";
import { loadSkills } from "./skill-files.ts";
import type { Skill } from "./skills.ts";

const MAX_FILE_BYTES = 4 * 1024 * 1024;
const MAX_SKILL_BYTES = 256 * 1024;
const MAX_SKILLS = 300;
const NO_SKILL = /^\.|^(?:node_modules|__MACOSX|readme\.md)$|\p{Cc}/iu;

export interface WorkspaceNotes {
  /** Changes whenever the rest may have. Zero for every workspace that has no notes. */
  readonly version: number;
  readonly files: readonly TextFile[];
  readonly skills: readonly Skill[];
}

const NONE: WorkspaceNotes = { version: 0, files: [], skills: [] };

export function createNotesReader(warn: (text: string) => void) {
  const cache = new LRUCache<string, { watched: Watched[]; notes: WorkspaceNotes }>({
    maxSize: 8_000_000,
    sizeCalculation: ({ notes, watched }) =>
      notes.files.reduce((chars, { text }) => chars + text.length, 4000 + watched.length * 300),
  });
  let versions = 0;

  async function load(scan: Scan): Promise<WorkspaceNotes> {
    const names = await scan.list(".");
    for (const name of names) {
      const meant = INSTRUCTION_FILES.find((known) => spelledLike(name, known) && !names.includes(known));
      if (meant) scan.complain(`${name} is not read. To have it in the prompt, name it ${meant}.`);
    }
    const present = INSTRUCTION_FILES.filter((name) => names.includes(name));
    const files = (await scan.read(present, MAX_FILE_BYTES)).filter(({ text }) => text !== "");
    const paths = names.includes(SKILLS_FOLDER) ? await findSkills(scan) : [];
    const skillFiles = await scan.read(paths, MAX_SKILL_BYTES);
    const { skills, problems } = skillFiles.length > 0 ? await loadSkills(skillFiles) : { skills: [], problems: [] };
    for (const problem of problems) scan.complain(problem);
    return files.length + skills.length === 0 ? NONE : { version: ++versions, files, skills };
  }

  return async (workspace: Workspace): Promise<WorkspaceNotes> => {
    const cached = cache.get(workspace.root);
    if (cached && isUnchanged(cached.watched)) return cached.notes;
    if (!existsSync(workspace.root)) return NONE;
    const scan = new Scan(workspace, warn);
    const notes = await load(scan);
    cache.set(workspace.root, { watched: scan.watched, notes });
    return notes;
  };
}

/** The files `skills/<skill>/SKILL.md`, `skills/<group>/<skill>/SKILL.md` and, as in pi, `skills/<skill>.md`. */
async function findSkills(scan: Scan): Promise<string[]> {
  const paths: string[] = [];
  let seen = 0;
  async function search(folder: string, depth: number) {
    const names = (await scan.list(folder)).filter((name) => !NO_SKILL.test(name));
    const own = depth > 0 && names.find((name) => spelledLike(name, "SKILL.md"));
    if (own) paths.push(`${folder}/${own}`);
    if (own || depth === 2) return;
    for (const path of names.map((name) => `${folder}/${name}`)) {
      if (++seen > MAX_SKILLS) return;
      if (scan.isFolder(path)) await search(path, depth + 1);
      else if (depth === 0 && /\.md$/i.test(path)) paths.push(path);
    }
  }
  await search(SKILLS_FOLDER, 0);
  if (seen > MAX_SKILLS) scan.complain(`only the first ${MAX_SKILLS} entries in skills/ are read.`);
  return paths;
}

/** In any letter case, or with the ending that Notepad adds. */
function spelledLike(name: string, known: string): boolean {
  return name.toLowerCase().replace(/\.txt$/, "") === known.toLowerCase();
}
