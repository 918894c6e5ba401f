// The entries that a host writes to a transcript itself: a message with no run, and the marker of a branch.
import type { AppendedMessage } from "../../api.ts";
import { noUsage, textPart } from "../../context/entry-message.ts";
import type { Redo } from "../../stores/run.ts";
import type { Entry, EntryBody } from "../../stores/transcript.ts";

export const BRANCH = "pi-reactor.branch";

/** On the marker of a branch that a run made: the user's message that it went back to. */
export interface BranchMark extends Required<Redo> {
  readonly runId: string;
}

export function branchedFor(entry: Entry): BranchMark | undefined {
  return entry.type === "custom" && entry.customType === BRANCH ? (entry.data as BranchMark | undefined) : undefined;
}

export function appendedEntry(id: string, { role, text, author }: AppendedMessage): EntryBody {
  const said = { content: [textPart(text)], timestamp: Date.now() };
  const run = { id, appended: true, author };
  if (role === "user") return { type: "message", message: { role, ...said }, run: { ...run, sender: author } };
  const source = { api: "none", provider: "host", model: "none", usage: noUsage(), stopReason: "stop" as const };
  // No tag or directive in a person's words means anything.
  return { type: "message", message: { role, ...said, ...source }, run: { ...run, shown: text, media: [] } };
}
