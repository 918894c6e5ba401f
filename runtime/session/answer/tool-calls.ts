// A run's tool calls: each is recorded as started before it runs, so that none runs twice, and some wait for approval.
import { setMaxListeners } from "node:events";
import { unansweredCalls } from "../../context/conversation.ts";
import type { AskedApproval, Approval as StoredApproval } from "../../stores/approvals.ts";
import type { AssistantMessage, EntryBody, RunMark, ToolCallPart, ToolResultMessage } from "../../stores/transcript.ts";
import type { ToolScope } from "../../tools/tool.ts";
import type { LiveRun } from "../run/live-run.ts";
import { faultOf } from "../run/result.ts";
import { callsEntry, lastCaller, messageEntry } from "../transcript/entries.ts";
import {
  callKey,
  callsEntryId,
  errorResult,
  hasStarted,
  NOT_RUN,
  OUTCOME_UNKNOWN,
  WAITS,
} from "../transcript/open-calls.ts";

type Call = Parameters<NonNullable<ToolScope["startCall"]>>[0];

export class ToolCalls {
  readonly #run: LiveRun;
  /** By `#keyOf`. */
  readonly #started = new Set<string>();
  /** The calls of the latest message that need a decision. */
  readonly #asked = new Map<string, Call>();
  /** The calls that were stored before a restart or a decision, and are still to be made. */
  #toMake: readonly ToolCallPart[] = [];
  #running?: AbortController;

  constructor(run: LiveRun) {
    this.#run = run;
  }

  get hasCallsToMake(): boolean {
    return this.#toMake.length > 0;
  }

  get needsApproval(): boolean {
    return this.#asked.size > 0;
  }

  /** The rows to store for the calls that need a decision. They carry the bill, which the run takes up again. */
  get approvals(): AskedApproval[] {
    const { feed, calls, bindings, session, messages } = this.#run;
    const createdAt = Date.now();
    const expiresAt = createdAt + bindings.agent.settings.approvalTimeoutSeconds * 1000;
    const shared = {
      entryId: callsEntryId(session.record.conversation),
      origin: feed.origin,
      createdAt,
      expiresAt,
      calls,
      merged: messages.mark().merged,
    };
    return Array.from(this.#asked.values(), ({ id, name, params }) => ({
      id: this.#keyOf(id),
      callId: id,
      tool: name,
      args: params,
      ...shared,
    }));
  }

  /** Takes up the calls that the run had stored before a crash or a decision. Only one that never began will be made. */
  async resume(): Promise<void> {
    const { session, stored, messages } = this.#run;
    const { record } = session;
    const due = this.#decidedAndNotAnswered();
    // The session has answered other messages meanwhile, so the calls are put to its end again.
    if (due[0] && unansweredCalls(record.conversation).length === 0) {
      await record.append([callsEntry(record.conversation, due, { ...messages.mark(), repeats: due[0].entryId })]);
    }
    const open = unansweredCalls(record.conversation);
    const texts = open.map(({ id }) =>
      hasStarted(stored, this.#keyOf(id)) ? OUTCOME_UNKNOWN : refusalOf(this.#approvalFor(id)),
    );
    this.#toMake = open.filter((_, index) => !texts[index]);
    await record.append(open.flatMap((call, index) => (texts[index] ? this.#errorEntry(call, texts[index]) : [])));
  }

  /** The stored message with the calls that are still to be made, once. */
  takeCallsToMake(): AssistantMessage | undefined {
    const message = this.hasCallsToMake ? lastCaller(this.#run.session.record.conversation)?.message : undefined;
    const content = [...this.#toMake];
    this.#toMake = [];
    return message && { ...message, content, stopReason: "toolUse" };
  }

  /** Wraps the running of one call. An approved one gets exactly the arguments that were shown. */
  async run<T>(
    call: { id: string; params: unknown },
    signal: AbortSignal,
    execute: (params: unknown, signal: AbortSignal) => Promise<T>,
  ): Promise<T> {
    const { stopwatch, slot } = this.#run;
    this.#running ??= new AbortController();
    const running = this.#running.signal;
    setMaxListeners(0, running, signal);
    if (signal.aborted) this.stop();
    const stop = () => this.stop();
    signal.addEventListener("abort", stop);
    const run = () => execute(this.#approvalFor(call.id)?.args ?? call.params, running);
    try {
      return await stopwatch.timeTool(slot ? () => slot.runTool(run) : run);
    } finally {
      signal.removeEventListener("abort", stop);
    }
  }

  /** The last step before a tool's own code. It rejects if the call is not to run now. */
  async start(call: Call): Promise<void> {
    const { session, request } = this.#run;
    if (!this.#approvalFor(call.id)?.decision?.approved && (await call.needsApproval())) {
      if (!request.resumable) throw new Error("This call needs a person's approval, and nobody can give one here.");
      this.#asked.set(call.id, structuredClone({ id: call.id, name: call.name, params: call.params }) as Call);
      throw new Error(WAITS);
    }
    this.#running?.signal.throwIfAborted();
    const key = this.#keyOf(call.id);
    // Under the lease: a process that stood still while another took the run over must not run it too.
    await session.record.store.inbox.startTool(session.record.lease, request.id, key).catch((error) => {
      this.#run.actor?.send(faultOf(error));
      throw error;
    });
    this.#started.add(key);
  }

  waits(callId: string): boolean {
    return this.#asked.has(callId);
  }

  /** Ends what the run's tools left going in the background, in any of its attempts. */
  stop(): void {
    this.#running?.abort();
  }

  resultEntry(result: ToolResultMessage): EntryBody {
    return messageEntry(result, this.#markFor(result.toolCallId));
  }

  /** A result for each call that has none, as the run ends. */
  missingResults(): EntryBody[] {
    const { session, stored } = this.#run;
    return unansweredCalls(session.record.conversation).map((call) => {
      const key = this.#keyOf(call.id);
      return this.#errorEntry(call, this.#started.has(key) || hasStarted(stored, key) ? OUTCOME_UNKNOWN : NOT_RUN);
    });
  }

  #keyOf(callId: string): string {
    return callKey(this.#run.session.record.conversation, this.#run.request.id, callId);
  }

  #markFor(callId: string): RunMark {
    const approval = this.#approvalFor(callId)?.id;
    return { id: this.#run.request.id, ...(approval && { approval }) };
  }

  #approvalFor(callId: string): StoredApproval | undefined {
    const approvals = this.#run.stored?.approvals;
    return approvals?.length ? approvals.find(({ id }) => id === this.#keyOf(callId)) : undefined;
  }

  #decidedAndNotAnswered(): StoredApproval[] {
    const { stored, session } = this.#run;
    const approvals = stored?.approvals ?? [];
    const isAnswered = (id: string) =>
      session.record.conversation.entries.some((entry) => entry.type === "message" && entry.run?.approval === id);
    return approvals.filter(({ id, entryId }) => entryId === approvals.at(-1)?.entryId && !isAnswered(id));
  }

  #errorEntry(call: ToolCallPart, text: string): EntryBody {
    return errorResult(call, text, this.#markFor(call.id));
  }
}

function refusalOf(approval: StoredApproval | undefined): string | undefined {
  const { approved = true, expired, reason } = approval?.decision ?? {};
  if (approved) return undefined;
  return `This call was not run: ${expired ? "nobody approved it in time" : "it was refused"}${reason ? `: ${reason}` : "."}`;
}
