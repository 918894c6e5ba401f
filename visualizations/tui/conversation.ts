import type { Component } from "@earendil-works/pi-tui";
import type { Reply } from "../../streams/reply.ts";
import type { ToolActivity } from "../../streams/tool-activity.ts";
import { type Entry, excerpt, isStep, renderEntry } from "./entries.ts";
import { fitted } from "./fitted.ts";

/** Older entries leave the screen, a batch at a time, since every frame looks at each line. */
const MAX_ENTRIES = 2000;

/** What has been said, then the answer as far as it has streamed, then the messages that wait to steer it. */
export class Conversation implements Component {
  readonly steering = new Map<string, Entry>();
  #entries: Entry[] = [];
  #unfolded = false;
  #rendered = new WeakMap<Entry, string[]>();
  #width = 0;
  /** Text that has been cut into a reply, shown until that reply is stored and arrives. */
  #cut?: Entry;
  #draft?: Entry;
  /** The last draft that was withdrawn because its call broke off. */
  #withdrawn?: Entry;
  readonly #tools = new Map<string, Entry>();

  add(entry: Entry): void {
    this.#entries.push(entry);
    if (this.#entries.length > MAX_ENTRIES) this.#entries.splice(0, MAX_ENTRIES / 2);
  }

  clear(): void {
    this.#entries = [];
    this.steering.clear();
    this.endRun(false);
  }

  toggleFolds(): void {
    this.#unfolded = !this.#unfolded;
    this.invalidate();
  }

  showPartial(text: string): void {
    if (text === "") this.#withdrawn = this.#draft;
    else if (this.#draft && !continues(text, this.#draft.text)) this.#cut ??= this.#draft;
    this.#draft = text === "" ? undefined : { kind: "answer", text };
  }

  showReply({ text, mediaUrls = [] }: Reply): void {
    if (this.#draft && !this.#cut && continues(text, this.#draft.text)) this.#draft = undefined;
    this.#cut = undefined;
    if (text) this.add({ kind: "answer", text });
    for (const url of mediaUrls) this.add({ kind: "note", text: `Attachment: ${url}` });
  }

  showReasoning(delta: string): void {
    const last = this.#entries.at(-1);
    if (last?.kind === "reasoning") this.#replace(last, { ...last, text: last.text + delta });
    else if (delta.trim()) this.add({ kind: "reasoning", text: delta });
  }

  startTool({ toolCallId, summary }: ToolActivity): void {
    const entry: Entry = { kind: "tool", text: summary };
    this.dropDrafts();
    this.#tools.set(toolCallId, entry);
    this.add(entry);
  }

  endTool(toolCallId: string, output: string, isError: boolean): void {
    const entry = this.#tools.get(toolCallId);
    this.#tools.delete(toolCallId);
    if (entry) this.#replace(entry, { kind: "tool", text: entry.text, output: excerpt(output), isError });
  }

  /** The call waits for approval, and starts again if it gets it. */
  dropTool(toolCallId: string): void {
    const dropped = this.#tools.get(toolCallId);
    this.#tools.delete(toolCallId);
    this.#entries = this.#entries.filter((entry) => entry !== dropped);
  }

  /** The run has taken this waiting message in, or all of them. */
  admit(runId?: string): void {
    for (const [id, { text }] of this.steering) {
      if (runId !== undefined && id !== runId) continue;
      this.steering.delete(id);
      this.add({ kind: "user", text });
    }
  }

  dropDrafts(): void {
    this.#cut = this.#draft = this.#withdrawn = undefined;
  }

  /** `keepDraft` leaves on the screen what had streamed of an answer that was stopped. */
  endRun(keepDraft: boolean): void {
    const unfinished = this.#draft ?? this.#withdrawn;
    if (keepDraft && unfinished) this.add({ kind: "unfinished", text: unfinished.text });
    this.dropDrafts();
    for (const id of [...this.#tools.keys()]) this.endTool(id, "Stopped.", true);
  }

  invalidate(): void {
    this.#rendered = new WeakMap();
  }

  render(width: number): string[] {
    if (width !== this.#width) this.invalidate();
    this.#width = width;
    const entries = [...this.#entries, this.#cut, this.#draft, ...this.steering.values()].filter((entry) => !!entry);
    return entries.flatMap((entry, index) => {
      const lines = this.#rendered.get(entry) ?? fitted(width, (room) => renderEntry(entry, room, this.#unfolded));
      this.#rendered.set(entry, lines);
      const previous = entries[index - 1];
      return previous && isStep(previous) && isStep(entry) ? lines : ["", ...lines];
    });
  }

  #replace(old: Entry, entry: Entry): void {
    const place = this.#entries.lastIndexOf(old);
    if (place >= 0) this.#entries[place] = entry;
  }
}

/** Only the openings are compared: a draft may end in white space or a fence that its reply does not have. */
function continues(text: string, draft: string): boolean {
  return text.trimStart().startsWith(draft.trim().slice(0, 200));
}
