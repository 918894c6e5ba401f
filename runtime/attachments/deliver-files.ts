// A message's files, put into the workspace and told to the model.
import { extname, join } from "node:path";
import { messageOf } from "../config/error.ts";
import { equalShare, headWithin } from "../context/clip.ts";
import { estimateTokens } from "../context/window.ts";
import { imageHeader } from "../sandbox/image-header.ts";
import type { Workspace } from "../sandbox/workspace.ts";
import type { RunRequest } from "../stores/run.ts";
import { untrusted } from "../tools/web/untrusted.ts";
import { bytesOf } from "./check-files.ts";
import { type FileText, textOfFile } from "./file-text.ts";

const MAX_TOKENS = 50_000;
const MAX_CHARS = MAX_TOKENS * 4;
/** At four bytes each, with an ending and a number, a name stays within the 255 bytes that file systems take. */
const MAX_STEM_CHARS = 50;

interface Destination {
  readonly workspace: Workspace;
  /** What the model's window has left beside the system prompt, the tools and the message. */
  readonly freeTokens: number;
  readonly signal: AbortSignal;
  /** Hears, in a sentence for the sender, of a file that the model does not get whole. */
  tell(text: string): void;
}

/** The model's note of each file. Doing it again, as after a crash, writes the same files. */
export async function deliverFiles({ id, files = [] }: RunRequest, to: Destination): Promise<string[]> {
  const taken = new Set<string>();
  const delivered = [];
  for (const file of files) {
    const bytes = bytesOf(file);
    const name = safeName(file.name, taken);
    const place = await save(bytes, id.slice(0, 12), name, to.workspace);
    const content = imageHeader(bytes) ? undefined : await textOfFile(bytes, MAX_CHARS, to.signal);
    delivered.push({ name, place, content, size: bytes.length });
  }
  const sizes = delivered.map(({ content }) => (content && "text" in content ? estimateTokens(content.text) : 0));
  // A third, so that the conversation and the answer have room too.
  const share = equalShare(sizes, Math.max(0, Math.min(MAX_TOKENS, to.freeTokens / 3)));
  return delivered.map(({ name, place, content, size }) => {
    const heading = `The message came with the file ${name} (${size} bytes). ${place}`;
    return content
      ? noteOf(heading, content, share, (words) => to.tell(words.replace("%", `\`${name}\``)))
      : `[${heading}]`;
  });
}

function noteOf(heading: string, content: FileText, tokens: number, tell: (words: string) => void): string {
  if ("fault" in content) {
    tell(`I could not read the text of %: ${content.fault}.`);
    return `[${heading} Its text is not shown: ${content.fault}.]`;
  }
  const text = (tokens === Infinity ? content.text : headWithin(content.text, tokens)).toWellFormed();
  const isWhole = content.isWhole && text.length === content.text.length;
  if (!isWhole) tell("% is long, so I was shown only its beginning.");
  const extent = isWhole ? "Its text follows." : `Only its first ${text.length} characters follow.`;
  return `[${[heading, content.caveat, extent].filter(Boolean).join(" ")}]\n${untrusted(text)}`;
}

/** Letters, digits and a few signs: it is no path, option or hidden file, and needs no quotes in a command. */
export function safeName(given: string, taken: Set<string>): string {
  const base = (given.normalize().split(/[/\\]/).at(-1) ?? "").replace(/[^\p{L}\p{M}\p{N}._-]+/gu, "_");
  const ending = /^\.\w{1,10}$/.exec(extname(base))?.[0] ?? "";
  const letters = [...base.slice(0, base.length - ending.length).replace(/^[._-]+/, "")];
  const stem = letters.slice(0, MAX_STEM_CHARS).join("") || "file";
  let name = stem + ending;
  for (let copy = 2; taken.has(name.toLowerCase()); copy++) name = `${stem}-${copy}${ending}`;
  taken.add(name.toLowerCase());
  return name;
}

/** Says where the file is. A link, even one inside the workspace, could lead to a file that must not be replaced. */
async function save(bytes: Buffer, folder: string, name: string, workspace: Workspace): Promise<string> {
  if (workspace.unavailable) return "It could not be saved: there is no workspace.";
  for (const path of [`attachments/${folder}/${name}`, `attachments-${folder}/${name}`]) {
    if ((await workspace.resolve(path).catch(() => undefined)) !== join(workspace.root, path)) continue;
    return workspace.writeFile(path, bytes, { isOwner: false }).then(
      () => `It is in the workspace at ${path}.`,
      (error) => `It could not be saved: ${messageOf(error)}`,
    );
  }
  return "It could not be saved: a link is in its place.";
}
