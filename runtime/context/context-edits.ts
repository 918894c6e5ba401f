// pi can drop a message from what the model sees, or replace its content, by a later entry that points back at it.
import type { Entry, Message } from "../stores/transcript.ts";

/** The entries as a model is to read them, in their places. The latest edit of an entry counts. */
export function withEdits(entries: readonly Entry[]): readonly Entry[] {
  const edits = entries.filter((entry) => entry.type === "context_edit");
  if (edits.length === 0) return entries;
  const replacements = new Map(edits.map(({ targetId, replacement }) => [targetId, replacement]));
  return entries.map((entry): Entry => {
    const replacement = replacements.get(entry.id);
    if (replacement === undefined) return entry;
    const { id, parentId, timestamp } = entry;
    if (replacement === null) return { type: "custom", customType: "dropped", id, parentId, timestamp };
    const { content } = replacement;
    if (entry.type === "custom_message") return { ...entry, content } as Entry;
    if (entry.type !== "message") return entry;
    // What the user was shown would otherwise take the place of the new text.
    const run = entry.run && { ...entry.run, shown: undefined };
    return { ...entry, run, message: { ...entry.message, content } as Message };
  });
}
