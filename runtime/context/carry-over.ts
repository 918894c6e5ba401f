// The facts that pass from summary to summary as data, so that no summariser can lose or bend them.
import type { ToolCallPart } from "../stores/transcript.ts";
import { clipToTokens } from "./clip.ts";
import type { CompactionEntry } from "./conversation.ts";
import { type ModelMessage, textOf } from "./entry-message.ts";
import { estimateTokens } from "./window.ts";

const MAX_FILES = 200;
const MAX_FAILURES = 8;
const LINE_TOKENS = 70;

/** A compaction entry's `details`. pi's own hold the two lists of files, under the same names. Lists are oldest first. */
export interface CarryOver {
  readonly readFiles: readonly string[];
  readonly modifiedFiles: readonly string[];
  readonly toolFailures: readonly string[];
  /** The message being answered, word for word, when the cut fell inside its turn. */
  readonly request?: { readonly runIds: readonly string[]; readonly text: string };
  /** How much of the summary the model wrote. The rest is made from these facts. */
  readonly narrativeChars?: number;
}

export function carriedOver(compaction: CompactionEntry | undefined): CarryOver {
  const details: Partial<CarryOver> = compaction?.details ?? {};
  const { request, narrativeChars } = details;
  return {
    readFiles: strings(details.readFiles),
    modifiedFiles: strings(details.modifiedFiles),
    toolFailures: strings(details.toolFailures),
    request: typeof request?.text === "string" ? { runIds: strings(request.runIds), text: request.text } : undefined,
    narrativeChars: typeof narrativeChars === "number" ? narrativeChars : undefined,
  };
}

function strings(list: unknown): string[] {
  return Array.isArray(list) ? list.filter((item) => typeof item === "string") : [];
}

/** The earlier facts and those of `messages`. A file counts only once the call on it has succeeded. */
export function gatherFacts(earlier: CarryOver, messages: readonly ModelMessage[]): CarryOver {
  const read = [...earlier.readFiles];
  const modified = [...earlier.modifiedFiles];
  const failures = [...earlier.toolFailures];
  let calls: ToolCallPart[] = [];
  for (const message of messages) {
    if (message.role === "assistant") calls = message.content.filter((part) => part.type === "toolCall");
    if (message.role !== "toolResult") continue;
    const place = calls.findIndex(({ id }) => id === message.toolCallId);
    const [call] = place < 0 ? [] : calls.splice(place, 1);
    if (!call) continue;
    const paths = pathsOf(call);
    if (message.isError) failures.push(oneLine(`${[call.name, ...paths].join(" ")}: ${textOf(message.content)}`));
    else (call.name === "read" ? read : modified).push(...paths);
  }
  const changed = new Set(modified);
  return {
    readFiles: latest(read, MAX_FILES, (path) => !changed.has(path)),
    modifiedFiles: latest(modified, MAX_FILES),
    toolFailures: latest(failures, MAX_FAILURES),
  };
}

function pathsOf({ name, arguments: args }: ToolCallPart): string[] {
  if (name === "apply_patch") {
    const headers = String(args?.input).matchAll(/^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$/gm);
    return [...headers].map(([, path = ""]) => oneLine(path));
  }
  const path = args?.path ?? args?.file_path;
  return ["read", "write", "edit"].includes(name) && typeof path === "string" ? [oneLine(path)] : [];
}

function oneLine(text: string) {
  return clipToTokens(text, LINE_TOKENS)
    .replace(/\s*\n\s*/g, " ")
    .trim();
}

function latest(items: readonly string[], count: number, wanted = (_item: string) => true) {
  return [...new Set(items.toReversed())].filter(wanted).slice(0, count).reverse();
}

/** What follows the narrative in a summary. The lists share `tokens`, and lose their oldest lines first. */
export function describeFacts(facts: CarryOver, tokens: number): string {
  const lists = [
    { tag: "tool-failures", lines: facts.toolFailures },
    { tag: "modified-files", lines: facts.modifiedFiles },
    { tag: "read-files", lines: facts.readFiles },
  ].filter(({ lines }) => lines.length > 0);
  let left = tokens;
  const blocks = lists.map(({ tag, lines }, place) => {
    const floor = left - left / (lists.length - place);
    const shown: string[] = [];
    for (const line of lines.toReversed()) {
      const size = estimateTokens(line) + 1;
      if (shown.length > 0 && left - size < floor) break;
      left -= size;
      shown.unshift(line);
    }
    if (shown.length < lines.length) shown.unshift(`(and ${lines.length - shown.length} earlier)`);
    return `\n\n<${tag}>\n${shown.join("\n")}\n</${tag}>`;
  });
  if (facts.request) blocks.push(`\n\nThe message that was being answered, word for word:\n${facts.request.text}`);
  return blocks.join("");
}
