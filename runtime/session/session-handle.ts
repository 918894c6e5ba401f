import { concat, defer, filter, map, of } from "rxjs";
import type { AppendedMessage, CompactResult, Run, SendOptions, Session, SessionExport } from "../api.ts";
import { ReactorError } from "../config/error.ts";
import { checkedPage, type HistoryItem, type HistoryPage, latestOf } from "../context/history.ts";
import { storedHistory } from "../context/history-pager.ts";
import { type RunReport, runReport } from "../diagnostics/session-report.ts";
import type { Approval, Redo, RunRequest } from "../stores/run.ts";
import { SETTLED_RUNS_KEPT } from "../stores/runs.ts";
import type { SessionAddress } from "../stores/stores.ts";
import type { HostSchema, ValueOf } from "../tools/host-schema.ts";
import type { AgentServices } from "./agents/agent-services.ts";
import { outputSchema, withParsedOutput } from "./answer/typed-output.ts";
import { unexpired } from "./approvals/approvals.ts";
import type { Bindings, DriverHost, SessionDriver, SessionDrivers } from "./driver.ts";
import { refusedRun } from "./events/ended-run.ts";
import { repliesOf } from "./events/event-bus.ts";
import { sessionIdOf } from "./events/run-feed.ts";
import { exportSession } from "./export.ts";
import { freeCallersSlot } from "./lanes.ts";
import {
  checkAppended,
  checkControls,
  checkRequest,
  originOf,
  requestOf,
  withOwnData,
  withoutNulls,
} from "./run/request.ts";
import { transformMessage } from "./run/transform-input.ts";

export interface HandleHost extends DriverHost {
  readonly drivers: SessionDrivers;
  /** Set once the runtime takes no more work. */
  closed?: boolean;
  /** Removes what is kept for a session outside its own store. */
  onDelete?(address: SessionAddress): Promise<unknown>;
  /** The same for what its runs write until they have stopped. */
  onDeleted?(address: SessionAddress): Promise<void>;
  onReset?(address: SessionAddress): Promise<void>;
  onAbort?(address: SessionAddress): Promise<void>;
}

/** The session that a host holds. It holds nothing itself, so the session behind it can be put away and come back. */
export class SessionHandle implements Session {
  readonly agentId: string;
  readonly key: string;
  readonly #address: SessionAddress;
  readonly #bind: () => Bindings;
  readonly #host: HandleHost;

  constructor(host: HandleHost, address: SessionAddress, bind: () => Bindings) {
    const { agentId, key } = address;
    if (typeof key !== "string") throw new TypeError(`A session key must be a string, not ${typeof key}.`);
    this.agentId = agentId;
    this.key = key;
    this.#address = address;
    this.#bind = bind;
    this.#host = host;
  }

  send<const Output extends HostSchema>(prompt: string, options?: SendOptions<Output>): Run<ValueOf<Output>> {
    return this.start(prompt, options);
  }

  regenerate<const Output extends HostSchema>({
    entryId,
    ...options
  }: SendOptions<Output> & { entryId?: string } = {}): Run<ValueOf<Output>> {
    return this.start("", { ...options, queueMode: "followup" }, { kind: "regenerate", entryId });
  }

  edit<const Output extends HostSchema>(
    entryId: string,
    text: string,
    options?: SendOptions<Output>,
  ): Run<ValueOf<Output>> {
    return this.start(text, { ...options, queueMode: "followup" }, { kind: "edit", entryId: String(entryId) });
  }

  protected start<Value>(prompt: string, given?: SendOptions, redo?: Redo): Run<Value> {
    const options = withoutNulls(given);
    const request = { ...this.#request(prompt, options), ...(redo && { redo }) };
    const { signal, onBlockReply } = options;
    try {
      checkControls(options);
      checkRequest(request, this.#agent.settings);
      const output = options.output === undefined ? undefined : outputSchema(options.output);
      const stored = { ...withOwnData(request), ...(output && { output: output.json }) };
      freeCallersSlot();
      const run = this.#driver.send(stored, { signal, onBlockReply, parseOutput: output?.parse, ...this.#bind() });
      return (output ? withParsedOutput(run, output) : run) as Run<Value>;
    } catch (error) {
      return refusedRun(request, this.#address, this.#host.bus, error) as Run<Value>;
    }
  }

  steer(text: string, options?: SendOptions): Run {
    return this.send(text, { ...options, queueMode: "steer" });
  }

  async compact({ instructions, ...options }: Parameters<Session["compact"]>[0] = {}): Promise<CompactResult> {
    checkControls(options);
    const request = { ...this.#request("", options), trigger: "compaction", resumable: false } as const;
    return this.#driver.compact(request, { ...this.#bind(), signal: options.signal }, instructions);
  }

  async abort(): Promise<void> {
    await Promise.all([
      this.#host.drivers.open(this.#address, this.#agent).abort(),
      this.#host.onAbort?.(this.#address),
    ]);
  }

  async reset(): Promise<void> {
    await this.#driver.change({ kind: "reset" });
    await this.#host.onReset?.(this.#address);
  }

  async delete(): Promise<void> {
    await Promise.all([this.#driver.change({ kind: "delete" }), this.#host.onDelete?.(this.#address)]);
    await this.#host.onDeleted?.(this.#address);
  }

  async branch(entryId: string): Promise<void> {
    await this.#driver.change({ kind: "branch", entryId: String(entryId) });
  }

  async append(given: AppendedMessage): Promise<void> {
    checkAppended(given);
    const agent = this.#agent;
    const origin = originOf(this.agentId, this.key, this.#request("", { senderName: given.author }));
    // With no hook it joins the queue at once, and so ahead of whatever the host does next.
    const { text } = agent.hooks.transformInput ? await transformMessage(agent, { text: given.text }, origin) : given;
    const message = { role: given.role, text, author: given.author };
    checkAppended(message);
    await this.#driver.change({ kind: "append", message, id: origin.runId });
  }

  export(): Promise<SessionExport> {
    return exportSession(this.#host.stores, this.#address);
  }

  async prewarm(): Promise<void> {
    await this.#driver.prewarm();
  }

  async history(options: Partial<HistoryPage> = {}): Promise<HistoryItem[]> {
    const page = checkedPage(options);
    const { drivers, stores } = this.#host;
    const inMemory = page.before === undefined ? drivers.peek(this.#address)?.conversation?.() : undefined;
    return (inMemory && latestOf(inMemory, page)) ?? storedHistory(stores, this.#address, page);
  }

  async recentRuns(limit: number): Promise<RunReport[]> {
    const most = Math.min(checkedPage({ limit }).limit, SETTLED_RUNS_KEPT);
    return (await this.#host.stores.session(this.#address).inbox.recent(most)).map(runReport);
  }

  run(id: string): Run | undefined {
    return this.#host.drivers.peek(this.#address)?.run(id);
  }

  async approvals(): Promise<Approval[]> {
    return unexpired(await this.#host.stores.approvals.waiting(this.#address));
  }

  activeRuns(): Run[] {
    return this.#host.drivers.peek(this.#address)?.activeRuns() ?? [];
  }

  async openRuns(): Promise<Run[]> {
    const stored = await this.#host.stores.session(this.#address).inbox.unfinished();
    const runs = stored.filter(({ request }) => request.trigger !== "compaction").map((run) => this.#driver.runOf(run));
    return [...new Set([...runs, ...this.activeRuns()])];
  }

  get events$() {
    return this.#host.bus.guard(this.#follow("events"));
  }

  get replies$() {
    return this.#host.bus.guard(repliesOf(this.#follow("lifecycle")));
  }

  get state$() {
    const current = defer(() => of(this.#host.drivers.peek(this.#address)?.state ?? "idle"));
    const entered = this.#follow("lifecycle").pipe(
      filter((event) => event.type === "state"),
      map((event) => event.state),
    );
    return this.#host.bus.guard(concat(current, entered));
  }

  #follow(detail: "events" | "lifecycle") {
    return this.#host.bus.session$(sessionIdOf(this.agentId, this.key), detail);
  }

  get #agent(): AgentServices {
    return this.#bind().agent;
  }

  get #driver(): SessionDriver {
    if (this.#host.closed) throw new ReactorError("closed", "The runtime is closed, and takes no more messages.");
    return this.#host.drivers.open(this.#address, this.#agent);
  }

  #request(prompt: string, options: SendOptions): RunRequest {
    return requestOf(this.#address, this.#agent.isCustom, prompt, options);
  }
}
