// The tool calls that wait for a person, of all sessions. Each is only a row: one timer and one loop serve them all.
import type { Decision, Run } from "../../api.ts";
import { retry } from "../../async/retry.ts";
import { MAX_TIMER_MS, timeout } from "../../async/timeout.ts";
import { messageOf, ReactorError } from "../../config/error.ts";
import type { AskedApproval } from "../../stores/approvals.ts";
import type { Approval } from "../../stores/run.ts";
import type { SessionAddress, Stores } from "../../stores/stores.ts";
import type { AgentServices } from "../agents/agent-services.ts";
import type { SessionDriver } from "../driver.ts";

interface ApprovalsHost {
  readonly stores: Stores;
  servicesOf(agentId: string): AgentServices;
  driverOf(address: SessionAddress): SessionDriver;
  /** Takes up the session's runs that can go on. It never rejects. */
  resume(address: SessionAddress): Promise<unknown>;
  warn(text: string): void;
}

const RETRY = { firstMs: 500, maxMs: 60_000, tries: 12 };
const EXPIRED_AT_ONCE = 100;
/** Another process may have asked for one that expires sooner. */
const LOOK_AGAIN_MS = 60_000;

export function approvalOf({ id, callId, tool, args, origin, createdAt, expiresAt }: AskedApproval): Approval {
  return { id, callId, tool, args, ...origin, createdAt, expiresAt };
}

export function unexpired(waiting: readonly AskedApproval[]): Approval[] {
  return waiting.filter(({ expiresAt }) => expiresAt > Date.now()).map(approvalOf);
}

const addressOf = ({ origin }: AskedApproval): SessionAddress => ({ agentId: origin.agentId, key: origin.sessionKey });

export class Approvals {
  readonly #host: ApprovalsHost;
  readonly #closing = new AbortController();
  readonly #announcing = new Set<string>();
  #heldBack = new Map<string, AskedApproval[]>();
  #expiry?: { readonly at: number; readonly timer: NodeJS.Timeout };

  constructor(host: ApprovalsHost) {
    this.#host = host;
  }

  async list(): Promise<Approval[]> {
    return unexpired(await this.#host.stores.approvals.waiting());
  }

  async decide(id: string, decision: Decision): Promise<Run> {
    const { stores, driverOf, resume } = this.#host;
    const { approved, reason } = decision ?? {};
    if (typeof approved !== "boolean" || !(reason === undefined || typeof reason === "string")) {
      throw new ReactorError("invalid_argument", "A decision is { approved: true or false, reason: optional text }.");
    }
    if (this.#closing.signal.aborted)
      throw new ReactorError("closed", "The runtime is closed, and takes no decisions.");
    const asked = typeof id === "string" ? await stores.approvals.get(id) : undefined;
    const given = asked && asked.expiresAt <= Date.now() ? { approved: false, expired: true } : { approved, reason };
    const decided = asked && (await stores.approvals.decide(id, given));
    const stored = decided && (await stores.session(addressOf(decided)).inbox.get(decided.origin.runId));
    if (!decided || !stored) {
      throw new ReactorError(
        "unknown_approval",
        `There is no approval ${JSON.stringify(id)}. approvals() lists those that wait.`,
      );
    }
    const run = driverOf(addressOf(decided)).runOf(stored);
    if (!stored.parked && !stored.result) void resume(addressOf(decided));
    if (decided.decision?.expired) {
      const when = new Date(decided.expiresAt).toISOString();
      throw new ReactorError(
        "approval_expired",
        `The approval ${JSON.stringify(id)} expired at ${when}, so its call was refused.`,
      );
    }
    if (decided.decision?.aborted) {
      throw new ReactorError(
        "unknown_approval",
        `The approval ${JSON.stringify(id)} is gone: its run was aborted, or its session reset.`,
      );
    }
    return run;
  }

  /** They have just been stored. */
  asked(approvals: readonly AskedApproval[]): void {
    for (const approval of approvals) {
      this.#expireBy(approval.expiresAt);
      void this.#announce(approval);
    }
  }

  /** A run that a decision overtook on its way to being parked was still at work then, and so could not be resumed. */
  async parked(address: SessionAddress, runId: string): Promise<void> {
    const stored = await this.#host.stores
      .session(address)
      .inbox.get(runId)
      .catch(() => undefined);
    if (stored?.approvals && !stored.parked) await this.#host.resume(address);
  }

  /** Takes up what the last process left: those that the host was not told of, and those whose time ran out. */
  async resume(): Promise<void> {
    await this.#expire();
    const untold = (await this.#host.stores.approvals.waiting()).filter(({ announced }) => !announced);
    this.#heldBack = Map.groupBy(untold, ({ origin }) => origin.agentId);
    for (const agentId of [...this.#heldBack.keys()]) this.announceHeldBack(agentId);
  }

  /** An agent that is described in code may get its `onApproval` only after `resume()`. */
  announceHeldBack(agentId: string): void {
    const untold = this.#heldBack.get(agentId);
    if (!untold || !this.#host.servicesOf(agentId).hooks.onApproval) return;
    this.#heldBack.delete(agentId);
    this.asked(untold);
  }

  close(): void {
    this.#closing.abort();
    clearTimeout(this.#expiry?.timer);
  }

  async #announce(approval: AskedApproval): Promise<void> {
    const { servicesOf, stores, warn } = this.#host;
    const { hooks, settings } = servicesOf(approval.origin.agentId);
    const { onApproval } = hooks;
    const { signal } = this.#closing;
    if (!onApproval || this.#announcing.has(approval.id)) return;
    this.#announcing.add(approval.id);
    const tell = async () => {
      const latest = await stores.approvals.get(approval.id);
      if (!latest || latest.decision) return;
      await timeout(Promise.try(onApproval, approvalOf(approval)), {
        ms: settings.deliveryTimeoutSeconds * 1000,
        signal,
      });
      await stores.approvals.announced(approval.id);
    };
    const when = (error: unknown) => {
      if (!signal.aborted) warn(`onApproval failed for ${approval.id}: ${messageOf(error)}`);
      return true;
    };
    // One that is given up on is told again by the next `resume()`.
    await retry(tell, { ...RETRY, when, signal, ref: false }).catch(() => {});
    this.#announcing.delete(approval.id);
  }

  #expireBy(at: number): void {
    if (this.#closing.signal.aborted || (this.#expiry && this.#expiry.at <= at)) return;
    clearTimeout(this.#expiry?.timer);
    const timer = setTimeout(() => void this.#expire(), Math.min(at - Date.now(), MAX_TIMER_MS)).unref();
    this.#expiry = { at, timer };
  }

  async #expire(): Promise<void> {
    const { stores, resume, warn } = this.#host;
    clearTimeout(this.#expiry?.timer);
    this.#expiry = undefined;
    let next: number | undefined;
    try {
      const expired = await stores.approvals.expired(Date.now(), EXPIRED_AT_ONCE);
      await Promise.all(expired.map(({ id }) => stores.approvals.decide(id, { approved: false, expired: true })));
      for (const approval of expired) void resume(addressOf(approval));
      next = await stores.approvals.nextExpiry();
    } catch (error) {
      if (!this.#closing.signal.aborted) warn(`Expired approvals could not be refused: ${messageOf(error)}`);
    }
    this.#expireBy(Math.min(next ?? Infinity, Date.now() + LOOK_AGAIN_MS));
  }
}
