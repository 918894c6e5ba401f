// A run's tool calls: each is recorded as started before it runs, so that none runs twice, and some wait for approval.
import { createHash } from "node:crypto";
import { setMaxListeners } from "node:events";
import { unansweredCalls } from "../context/conversation.ts";
import type { AskedApproval, Approval as StoredApproval } from "../stores/approvals.ts";
import type { StoredRun } from "../stores/stores.ts";
import type { AssistantMessage, EntryBody, ToolCallPart, ToolResultMessage } from "../stores/transcript.ts";
import type { ToolScope } from "../tools/tool.ts";
import { callsEntry, lastCaller, messageEntry } from "./entries.ts";
import type { LiveRun } from "./live-run.ts";
import { faultOf } from "./result.ts";

const OUTCOME_UNKNOWN =
  "The outcome of this call is unknown: the run was stopped while it may have been running. It was not run again. " +
  "Check what it did before you repeat it.";
const NOT_RUN = "This call was not run: the run ended first.";
const WAITS =
  "This call has not run: it still waits for a person's approval. Do not call it again. You will get its result if it is approved.";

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
    const { feed, calls, bindings } = this.#run;
    const createdAt = Date.now();
    const expiresAt = createdAt + bindings.agent.settings.approvalTimeoutSeconds * 1000;
    const shared = { entryId: this.#entryId, origin: feed.origin, createdAt, expiresAt, calls };
    return Array.from(this.#asked.values(), ({ id, name, params }) => ({
      id: this.#keyOf(id),
      callId: id,
      tool: name,
      args: params,
      ...shared,
    }));
  }

  /** Gives a result to each call that another run left without one. */
  async closeOthers(): Promise<void> {
    const { session, request } = this.#run;
    const { conversation, store } = session.record;
    const open = unansweredCalls(conversation);
    const runId = open.length > 0 ? lastCaller(conversation)?.run?.id : request.id;
    if (runId === request.id) return;
    const other = runId === undefined ? undefined : await store.inbox.get(runId);
    const textFor = ({ id }: ToolCallPart) => {
      const approval = other?.approvals?.find((asked) => asked.id === this.#keyOf(id, runId));
      if (!approval || hasStarted(other, approval.id)) return OUTCOME_UNKNOWN;
      return approval.decision?.approved === false || other?.result ? NOT_RUN : WAITS;
    };
    await session.record.append(open.map((call) => this.#errorEntry(call, textFor(call))));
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
    const approval = this.#approvalFor(result.toolCallId)?.id;
    return messageEntry(result, { id: this.#run.request.id, ...(approval && { approval }) });
  }

  /** A result for each call that has none, as the run ends. */
  missingResults(): EntryBody[] {
    const { session, stored } = this.#run;
    return unansweredCalls(session.record.conversation).map((call) => {
      const key = this.#keyOf(call.id);
      return this.#errorEntry(call, this.#started.has(key) || hasStarted(stored, key) ? OUTCOME_UNKNOWN : NOT_RUN);
    });
  }

  /** The entry in which the model made the calls that are open. */
  get #entryId(): string {
    const entry = lastCaller(this.#run.session.record.conversation);
    return entry?.run?.repeats ?? entry?.id ?? "";
  }

  /** Names a call for good, and is its approval's id. Its own id will not do, as some servers use one again and again. */
  #keyOf(callId: string, runId = this.#run.request.id): string {
    const call = JSON.stringify([runId, this.#entryId, callId]);
    return createHash("sha256").update(call).digest("hex").slice(0, 24);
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

  #errorEntry({ id: toolCallId, name: toolName }: ToolCallPart, text: string): EntryBody {
    const result = { toolCallId, toolName, content: [{ type: "text" as const, text }], isError: true };
    return this.resultEntry({ role: "toolResult", ...result, timestamp: Date.now() });
  }
}

/** Of a run that an earlier version stored, any call may have. */
function hasStarted(stored: StoredRun | undefined, key: string): boolean {
  return stored !== undefined && (stored.startedTools?.includes(key) ?? true);
}

function refusalOf(approval: StoredApproval | undefined): string | undefined {
  const { approved = true, expired, reason } = approval?.decision ?? {};
  if (approved) return undefined;
  return `This call was not run: ${expired ? "nobody approved it in time" : "it was refused"}${reason ? `: ${reason}` : "."}`;
}
