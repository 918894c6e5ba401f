// The messages that one run answers, on their way from the inbox into the transcript.
import { timeout } from "../../async/timeout.ts";
import { deliverFiles } from "../../attachments/deliver-files.ts";
import { contextLimits, estimateTokens } from "../../context/window.ts";
import type { RunInput } from "../../pi/extension-hooks.ts";
import type { QueueMode, RunOptions, RunRequest } from "../../stores/run.ts";
import type { Entry, EntryBody, RunMark } from "../../stores/transcript.ts";
import type { Briefing } from "../answer/briefing.ts";
import { isBackground } from "../lanes.ts";
import { answeredBy, hasRecorded, userEntry } from "../transcript/entries.ts";
import type { LiveRun } from "./live-run.ts";
import { isOwner } from "./request.ts";
import { failureOf } from "./result.ts";

export class RunMessages {
  /** The messages that it interrupted, which the model is still to see. */
  interrupted: readonly RunRequest[] = [];
  /** The message that it edits, whose files go with the new text. */
  replaced?: Extract<Entry, { type: "message" }>;
  /** The run that stored the message which this one answers again. */
  regenerated?: string;
  readonly #run: LiveRun;
  readonly #merged: string[] = [];
  #screened?: RunInput;

  constructor(run: LiveRun) {
    this.#run = run;
  }

  /** The run's own message, as extensions have left it. */
  get input(): RunInput {
    return this.#screened ?? inputOf(this.#run.request);
  }

  /** What the run's answers carry, by which a restart tells whose they are and which replies they account for. */
  mark(): RunMark {
    const { request, outbox } = this.#run;
    return {
      id: request.id,
      replies: outbox.replies.length,
      ...(this.#merged.length > 0 && { merged: [...this.#merged] }),
    };
  }

  /** False if an extension has dealt with the message itself. */
  async screen(signal: AbortSignal): Promise<boolean> {
    this.#screened = await this.#screen(this.input, signal);
    return this.#screened !== undefined;
  }

  /** Stores the run's message, after those that it interrupted before they were stored. */
  async store(added: readonly EntryBody[], briefing: Briefing, signal: AbortSignal): Promise<void> {
    const entries = [];
    for (const request of this.interrupted.filter(({ id }) => !this.#isRecorded(id))) {
      entries.push(...(await this.#entriesFor(request, signal, briefing).catch(() => [])));
    }
    signal.throwIfAborted();
    await this.#append([
      ...entries,
      await this.#entry(this.#run.request, this.input.prompt, signal, briefing),
      ...added,
    ]);
  }

  /** Has the run answer the waiting messages of that mode too. Says whether that added to the conversation. */
  async merge(mode: "collect" | "steer", signal: AbortSignal): Promise<boolean> {
    const { session, request } = this.#run;
    const screened = new Map<LiveRun, EntryBody[]>();
    for (const other of session.mergeable) {
      if (queueModeOf(other) !== mode || !mayShareRun(request, other.request)) continue;
      try {
        const isStored = other.stored && this.#isRecorded(other.request.id);
        screened.set(other, isStored ? [] : await this.#entriesFor(other.request, signal));
      } catch (error) {
        signal.throwIfAborted();
        other.stop(failureOf(error));
      }
    }
    if (screened.size === 0) return false;
    const entries = this.#take((other) => screened.has(other)).flatMap((other) => screened.get(other) ?? []);
    await this.#append(entries);
    return entries.length > 0;
  }

  /** After a restart, takes in again the messages that the run had taken in before. */
  rejoin(): void {
    const { conversation } = this.#run.session.record;
    const { id } = this.#run.request;
    const isItsOwn = (other: string) => this.#isRecorded(other) && (answeredBy(conversation, other) ?? id) === id;
    // While it waited for an approval, they may have been compacted away.
    const { merged = [] } = this.#run.stored?.approvals?.at(-1) ?? {};
    this.#take(({ request }) => merged.includes(request.id) || isItsOwn(request.id));
  }

  #isRecorded(runId: string): boolean {
    return hasRecorded(this.#run.session.record.conversation, runId);
  }

  #take(wanted: (other: LiveRun) => boolean): LiveRun[] {
    const taken = this.#run.session.mergeable.filter(wanted);
    this.#run.session.merge(taken, this.#run);
    for (const { request } of taken) this.#merged.push(request.id);
    return taken;
  }

  async #entriesFor(request: RunRequest, signal: AbortSignal, briefing?: Briefing): Promise<EntryBody[]> {
    const input = await this.#screen(inputOf(request), signal);
    return input ? [await this.#entry(request, input.prompt, signal, briefing)] : [];
  }

  /** A message with files is never merged, so it comes with the briefing of the run that stores it. */
  async #entry(request: RunRequest, prompt: string, signal: AbortSignal, briefing?: Briefing): Promise<EntryBody> {
    const { message, run: mark } = (request.redo && this.replaced) ?? {};
    if (mark?.files && Array.isArray(message?.content)) {
      const notes = message.content.slice(1).flatMap((part) => (part.type === "text" ? part.text : []));
      const files = mark.files.map((name) => ({ name, data: "", mimeType: "" }));
      return userEntry({ ...request, files }, prompt, notes);
    }
    if (!briefing || !request.files?.length) return userEntry(request, prompt);
    const { ready, feed, bindings } = this.#run;
    const { model, fixedTokens } = briefing;
    const freeTokens = contextLimits(model, bindings.agent.settings).window - fixedTokens - estimateTokens(prompt);
    const tell = (text: string) => feed.emit({ type: "notice", notice: { kind: "unread_file", text } });
    return userEntry(
      request,
      prompt,
      await deliverFiles(request, { workspace: ready.workspace, freeTokens, signal, tell }),
    );
  }

  #screen(input: RunInput, signal: AbortSignal): Promise<RunInput | undefined> | RunInput {
    const { hooks } = this.#run.session.record.pi ?? {};
    return hooks ? timeout(hooks.input(input), { signal }) : input;
  }

  /** The inbox has the messages on disk already, so this write need not wait for the disk again. */
  #append(entries: readonly EntryBody[]): Promise<void> {
    return this.#run.session.record.append(entries, { sync: false });
  }
}

function inputOf({ prompt, images }: RunRequest): RunInput {
  return { prompt, images: images?.map(({ data, mimeType }) => ({ type: "image", data, mimeType })) };
}

export function queueModeOf({ request, bindings }: LiveRun): QueueMode {
  const isFromUser = (request.trigger ?? "user") === "user";
  return request.queueMode ?? (isFromUser ? bindings.agent.config.messages.queue.mode : "followup");
}

function termsOf(request: RunOptions): string {
  const { chat, model, toolsAllow, disableTools, trigger = "user" } = request;
  return JSON.stringify([isOwner(request), chat, model, toolsAllow, disableTools, trigger]);
}

/** One run may answer both only if that gives neither sender the other's rights, model or chat. */
function mayShareRun(first: RunRequest, second: RunRequest): boolean {
  if (first.output || second.output || second.images?.length || second.files?.length) return false;
  // The host's plain `steer(text)` has no terms of its own, and means whichever run someone is waiting for.
  const takesAny = second.queueMode === "steer" && second.senderId === undefined && termsOf(second) === termsOf({});
  return (takesAny && !isBackground(first)) || termsOf(first) === termsOf(second);
}
