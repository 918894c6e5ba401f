// One sender's chat with one agent: all that a protocol can do to a session.
import type { Decision, Run, SendOptions, Session } from "../api.ts";
import { hasCode } from "../config/error.ts";
import type { HistoryItem } from "../context/history.ts";
import type { Approval, AttachedFile } from "../stores/run.ts";
import { type Answer, rejoin } from "./answer-stream.ts";
import type { Shown } from "./answer-view.ts";
import { checked } from "./body.ts";
import type { Exchange } from "./exchange.ts";
import { clientIdOf, idSchema, newVersionOf } from "./message-ids.ts";
import { Refusal, statusOf } from "./refusal.ts";
import { chatSessionKey, mayDecide } from "./sender.ts";

export interface Message {
  /** The client's. The same id sent twice is one run. */
  readonly id?: string;
  readonly text: string;
  readonly files: readonly AttachedFile[];
}

/** The codes of refusals whose own message speaks only of what the sender sent. */
const TOLD_IN_FULL = ["invalid_file", "invalid_option", "prompt_too_long"];

export function chatOf(exchange: Exchange, chatId: string, agentId = exchange.query.get("agent")): Chat {
  const key = chatSessionKey(exchange.sender.senderId, checked(idSchema, chatId, "a chat's id"));
  return new Chat(exchange, key, agentId);
}

export class Chat {
  readonly exchange: Exchange;
  readonly session: Session;

  constructor(exchange: Exchange, key: string, agentId: string | null) {
    const { agents } = exchange.sender;
    const id = agentId ?? agents[0];
    if (id === undefined || !agents.includes(id)) {
      const known = agents.length > 0 ? `You can talk to: ${agents.join(", ")}.` : "You can talk to none.";
      throw new Refusal("model_not_found", `There is no such agent. ${known}`, { param: "model" });
    }
    this.exchange = exchange;
    this.session = exchange.runtime.agent(id).session(key);
  }

  /** Resolves once the message is stored. */
  send({ id, text, files }: Message, options?: SendOptions): Promise<Run> {
    const attached = files.length > 0 ? files : undefined;
    return this.#accepted(this.session.send(text, { ...this.#terms, messageId: id, files: attached, ...options }));
  }

  /** Goes back to a message and answers it again, or its new text. One that never arrived is sent now. */
  async redo(kind: "edit" | "regenerate", { id, text, files }: Message & { id: string }): Promise<Run> {
    await this.stop();
    const messageId = newVersionOf(id);
    const entryId = (await this.findMessage(id))?.id;
    if (entryId === undefined) return this.send({ id: messageId, text, files });
    if (kind === "regenerate") return this.#accepted(this.session.regenerate({ ...this.#terms, entryId }));
    const attached = files.length > 0 ? files : undefined;
    return this.#accepted(this.session.edit(entryId, text, { ...this.#terms, messageId, files: attached }));
  }

  /** Aborts the answers under way. One that waits for approval is not under way. */
  async stop(): Promise<void> {
    const runs = await this.#workingRuns();
    for (const run of runs) run.abort();
    await Promise.all(runs.map(({ result }) => result));
  }

  /** The answer under way, or else the last one: it may have ended while the client was away. */
  async latestAnswer(): Promise<Answer | undefined> {
    // In this order, a run that has not ended by the time of the first is found by the second.
    const [last] = await this.session.history({ limit: 1, toolCalls: true });
    const [run] = await this.#workingRuns();
    if (run) return rejoin(this, { runId: run.id, run });
    const runId = last?.runId;
    if (runId === undefined) return undefined;
    const hasAnswer = last?.role === "assistant" || (await this.messagesOf(runId)).length > 0;
    return hasAnswer || (await this.session.run(runId)?.result)?.error ? this.answer(runId) : undefined;
  }

  async answer(runId: string, shown?: Shown): Promise<Answer> {
    const run = this.session.run(runId) ?? (await this.session.openRuns()).find(({ id }) => id === runId);
    return rejoin(this, { runId, run, shown });
  }

  /**
   * Stores the decisions, and gives the rest of the answer that they belong to. `lastRunId` names that answer if none
   * of them waits any more, as when a request is sent twice.
   */
  async decide(
    decisions: ReadonlyMap<string, Decision>,
    lastRunId: string | undefined,
    shownOf: (runId: string) => Shown,
  ): Promise<Answer> {
    const { runtime, sender } = this.exchange;
    const approvals = (await this.approvals()).filter(({ id }) => decisions.has(id));
    if (!sender.mayDecide || (await this.decidable(approvals)).length < approvals.length) {
      throw new Refusal("forbidden", "You may not decide on this call.");
    }
    let run: Run | undefined;
    for (const { id } of approvals) {
      run = await runtime.decide(id, decisions.get(id) as Decision).catch((error) => {
        if (hasCode(error, "approval_expired", "unknown_approval")) return undefined;
        throw error;
      });
    }
    const refused = approvals.filter(({ id }) => !decisions.get(id)?.approved).map(({ callId }) => callId);
    if (run) return rejoin(this, { runId: run.id, run, shown: shownOf(run.id), refused });
    if (lastRunId && (await this.messagesOf(lastRunId)).length > 0) return this.answer(lastRunId, shownOf(lastRunId));
    throw new Refusal("unknown_approval", "No such call waits for approval in this chat.");
  }

  async approvals(runId?: string): Promise<Approval[]> {
    return (await this.session.approvals()).filter((approval) => runId === undefined || approval.runId === runId);
  }

  async decidable(approvals: readonly Approval[]): Promise<Approval[]> {
    const { sender, report } = this.exchange;
    const verdicts = await Promise.all(approvals.map((approval) => mayDecide(sender, approval, report)));
    return approvals.filter((_, index) => verdicts[index]);
  }

  history(): Promise<HistoryItem[]> {
    return this.session.history({ toolCalls: true });
  }

  async messagesOf(runId: string): Promise<HistoryItem[]> {
    return (await this.history()).filter((item) => item.role === "assistant" && item.runId === runId);
  }

  async findMessage(clientId: string): Promise<HistoryItem | undefined> {
    return (await this.session.history()).findLast((item) => item.role === "user" && clientIdOf(item) === clientId);
  }

  async #workingRuns(): Promise<Run[]> {
    const open = await this.session.openRuns();
    const waiting = open.length > 0 ? await this.approvals() : [];
    return open.filter(({ id }) => !waiting.some(({ runId }) => runId === id));
  }

  /** Each request has a response of its own, so no run answers another's message. */
  get #terms(): SendOptions {
    const { senderId, senderName, senderIsOwner = false, context } = this.exchange.sender;
    return { senderId, senderName, senderIsOwner, context, queueMode: "followup" };
  }

  async #accepted(run: Run): Promise<Run> {
    try {
      await run.accepted;
      return run;
    } catch (cause) {
      const { error } = await run.result;
      // The one option that a sender gives is the schema of the output.
      if (!error || (error.code === "invalid_option" && !error.message.startsWith("output "))) throw cause;
      if (statusOf(error.code) >= 500 && error.code !== "closed") this.exchange.report(cause);
      throw new Refusal(error.code, TOLD_IN_FULL.includes(error.code) ? error.message : error.userMessage);
    }
  }
}
