// Follows one session at a time, as any subscriber could, and keeps the conversation and the status line up to date.
import { Subscription } from "rxjs";
import type { ThinkLevel } from "../../machines/failure.ts";
import { describeCall, type WaitingCall } from "../approval.ts";
import { failureOf } from "../error-gist.ts";
import { Conversation } from "./conversation.ts";
import type { TuiEvent, TuiHost, TuiResult, TuiRun, TuiSession } from "./host.ts";
import { StatusLine } from "./status-line.ts";

const HISTORY_SHOWN = 40;

/** A reply for each paragraph, so that an abort keeps nearly all that was read, and room for any fence or table. */
const REPLY_SETTINGS = {
  chunking: { minChars: 1, maxChars: 16_000, breakPreference: "paragraph" },
  blockReplyBreak: "text_end",
  coalesceDelayMs: 0,
} as const;

export class Chat {
  readonly conversation = new Conversation();
  readonly status = new StatusLine();
  session: TuiSession;
  /** What the user has chosen. Otherwise the agent's own settings hold. */
  model?: string;
  thinkLevel?: ThinkLevel;
  /** The calls that the user has been shown, and so may decide. */
  readonly waiting = new Map<string, WaitingCall>();
  #following = new Subscription();
  /** The runs that were sent from here and have not ended. */
  readonly #sent = new Set<string>();
  /** The runs whose text is being shown. */
  readonly #followed = new Set<string>();
  readonly host: TuiHost;
  private readonly redraw: () => void;

  constructor(host: TuiHost, sessionKey: string, redraw: () => void) {
    this.host = host;
    this.redraw = redraw;
    this.session = host.session(sessionKey);
  }

  get isBusy(): boolean {
    return this.session.activeRuns().length > 0;
  }

  /** Shows a session from its stored history on. It may be in the middle of a run, as a subagent's is. */
  async open(key = this.session.key): Promise<void> {
    const session = this.host.session(key);
    const history = await session.history({ limit: HISTORY_SHOWN + 1 });
    const waiting = (await this.host.approvals()).filter(({ sessionKey }) => sessionKey === key);
    this.close();
    this.session = session;
    Object.assign(this.status, { sessionKey: key, profile: undefined, contextTokens: undefined });
    this.conversation.clear();
    if (history.length > HISTORY_SHOWN) this.note("Earlier messages are not shown.");
    for (const message of history.slice(-HISTORY_SHOWN)) {
      if (message.role === "user") this.conversation.add({ kind: "user", text: message.text });
      else this.conversation.showReply(message);
    }
    this.#forget(() => true);
    for (const call of waiting) this.showWaiting(call);
    this.#following = new Subscription();
    this.#following.add(this.host.approvals$.subscribe((call) => this.showWaiting(call)));
    this.#following.add(session.events$.subscribe(this.#drawn((event) => this.#hear(event))));
    this.#following.add(session.state$.subscribe(this.#drawn((state) => (this.status.state = state))));
    const [underWay] = session.activeRuns();
    if (underWay) this.#follow(underWay);
    this.redraw();
  }

  close(): void {
    this.#following.unsubscribe();
    this.#followed.clear();
  }

  async chooseModel(name: string | undefined): Promise<void> {
    const { ref, contextWindow } = await this.host.model(name);
    this.model = name === undefined ? undefined : ref;
    Object.assign(this.status, { model: ref, profile: undefined, contextWindow });
  }

  chooseThinking(level: ThinkLevel | undefined): void {
    this.thinkLevel = this.status.thinkLevel = level;
  }

  /** Starts a run, or steers the one under way. */
  send(text: string): void {
    const steers = this.isBusy;
    if (!steers) this.conversation.add({ kind: "user", text });
    const { model, thinkLevel, host } = this;
    const { id } = this.session.steer(text, { ...REPLY_SETTINGS, model, thinkLevel, context: host.context });
    this.#sent.add(id);
    if (steers) this.conversation.steering.set(id, { kind: "steering", text });
  }

  note(text: string, kind: "note" | "notice" | "error" = "note"): void {
    this.conversation.add({ kind, text });
    this.redraw();
  }

  showWaiting(call: WaitingCall): void {
    this.waiting.set(call.id, call);
    this.status.waiting = this.waiting.size;
    this.conversation.dropTool(call.callId);
    this.conversation.add({ kind: "approval", text: describeCall(call) });
    this.redraw();
  }

  async decide({ id, tool }: WaitingCall, approved: boolean, reason?: string): Promise<void> {
    this.#forget((call) => call.id === id);
    await this.host.decide(id, { approved, reason });
    this.note(`${approved ? "Approved" : "Denied"}: ${tool}`);
  }

  #forget(which: (call: WaitingCall) => boolean): void {
    for (const call of this.waiting.values().filter(which)) this.waiting.delete(call.id);
    this.status.waiting = this.waiting.size;
  }

  #hear(event: TuiEvent): void {
    const { conversation, status } = this;
    const { runId = "" } = event;
    if (event.type === "run_start") {
      conversation.admit(runId);
      const run = this.session.run(runId);
      if (run) this.#follow(run);
    } else if (event.type === "call_start" && event.purpose === "answer") {
      conversation.dropDrafts();
      conversation.admit();
      Object.assign(status, { model: `${event.provider}/${event.model}`, profile: event.profileId });
    } else if (event.type === "call_end" && event.call.purpose === "answer") {
      status.contextTokens = event.call.usage.total || status.contextTokens;
    } else if (event.type === "reply") {
      conversation.showReply(event.reply);
    } else if (event.type === "tool_execution_end") {
      conversation.endTool(event.toolCallId, event.text, event.isError);
    } else if (event.type === "notice") {
      this.note(event.notice.text, "notice");
    } else if (event.type === "run_end") {
      this.#end(runId, event.result);
    }
  }

  #follow({ id, partials$, reasoning$, tools$ }: TuiRun): void {
    if (this.#followed.has(id)) return;
    this.#followed.add(id);
    const { conversation } = this;
    this.#following.add(partials$.subscribe(this.#drawn((text) => conversation.showPartial(text))));
    this.#following.add(reasoning$.subscribe(this.#drawn((text) => conversation.showReasoning(text))));
    this.#following.add(tools$.subscribe((tool) => tool.phase === "start" && conversation.startTool(tool)));
  }

  #end(runId: string, result: TuiResult): void {
    const { status, mergedInto, meta } = result;
    const isOurs = this.#sent.delete(runId);
    this.#followed.delete(runId);
    this.#forget((call) => call.runId === runId);
    const neverTaken = this.conversation.steering.get(runId);
    this.conversation.steering.delete(runId);
    if (mergedInto) return;
    if (neverTaken) {
      this.note(`Not sent: ${neverTaken.text}`);
    } else {
      this.conversation.endRun(status === "aborted" || status === "failed");
      this.status.contextWindow = meta.agentMeta.contextWindow ?? this.status.contextWindow;
      if (status === "aborted") this.note("Aborted.", "notice");
      if (status === "silent" && isOurs) this.note("The agent chose to say nothing.");
    }
    const failure = failureOf(result);
    if (failure) this.note(failure, "error");
  }

  #drawn<T>(apply: (value: T) => void): (value: T) => void {
    return (value) => {
      apply(value);
      this.redraw();
    };
  }
}
