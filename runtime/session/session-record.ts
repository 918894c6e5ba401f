import { randomUUID } from "node:crypto";
import { timeout } from "../async/timeout.ts";
import type { AgentSettings } from "../config/agents.ts";
import { messageOf, ReactorError } from "../config/error.ts";
import { Conversation } from "../context/conversation.ts";
import { RequestView } from "../context/request.ts";
import type { Mirrored } from "../pi/agent-session.ts";
import type { PiAgent } from "../pi/pi-agent.ts";
import type { Lease, SessionStore } from "../stores/stores.ts";
import type { EntryBody, TranscriptHeader } from "../stores/transcript.ts";

/** A lease that is free comes well within this, so a run that is stopped at once is still recorded. */
const LEASE_GRACE_MS = 250;

/** A session's stored state: the lease on it, and the part of its transcript that is kept in memory. */
export class SessionRecord {
  sessionId = "";
  /** The profile that last worked, by provider. */
  readonly profiles = new Map<string, string>();
  /** pi's side of the session. It goes when the transcript that it mirrors does. */
  pi?: PiAgent;
  #conversation?: Conversation;
  #view?: { readonly settings: AgentSettings; readonly view: RequestView };
  #stale = true;
  #holders = 0;
  #lease?: Lease;
  #leasing?: { readonly ready: Promise<void>; readonly cancel: AbortController };
  #released: Promise<unknown> = Promise.resolve();
  readonly key: string;
  readonly store: SessionStore;
  /** Runs under a new lease before anyone else, if the session may have been written meanwhile. */
  private readonly onChanged: () => Promise<void>;
  private readonly onReleased: () => void;

  constructor(key: string, store: SessionStore, onChanged: () => Promise<void>, onReleased: () => void) {
    this.key = key;
    this.store = store;
    this.onChanged = onChanged;
    this.onReleased = onReleased;
  }

  get isHeld(): boolean {
    return this.#holders > 0 || this.#lease !== undefined;
  }

  /** The transcript is in memory, and is what is stored. */
  get isOpen(): boolean {
    return !this.#stale;
  }

  get lease(): Lease {
    if (!this.#lease) throw new Error("The session is written only inside hold().");
    return this.#lease;
  }

  get conversation(): Conversation {
    if (!this.#conversation) throw new Error("The transcript is not open.");
    return this.#conversation;
  }

  /** Runs `work` under the lease, which all holders share and the last to finish gives back. */
  async hold<T>(work: () => Promise<T>, giveUp?: AbortSignal): Promise<T> {
    this.#holders += 1;
    this.#leasing ??= this.#acquire();
    const leasing = this.#leasing;
    try {
      await (giveUp ? timeout(leasing.ready, { signal: giveUp, graceMs: LEASE_GRACE_MS }) : leasing.ready);
      return await work();
    } finally {
      this.#holders -= 1;
      if (this.#holders === 0) {
        this.#leasing = undefined;
        if (!this.#lease) leasing.cancel.abort();
        // A lease that cannot be given back runs out by itself.
        this.#released = leasing.ready.finally(() => this.#release()).catch(() => {});
        await this.#released;
        this.onReleased();
      }
    }
  }

  /** Gives up waiting for a lease that another process holds. One that is free still comes, so messages are stored. */
  stopWaiting(): void {
    if (this.#lease || !this.#leasing) return;
    const { ready, cancel } = this.#leasing;
    const timer = setTimeout(() => cancel.abort(new ReactorError("closed", "The runtime was closed.")), LEASE_GRACE_MS);
    const clear = () => clearTimeout(timer);
    ready.then(clear, clear);
  }

  #acquire() {
    const cancel = new AbortController();
    const ready = this.#released.then(async () => {
      this.#lease = await this.store.acquire(cancel.signal);
      if (!this.#lease.changed && !this.#stale) return;
      this.#stale = true;
      await this.onChanged();
    });
    return { ready, cancel };
  }

  async #release(): Promise<void> {
    try {
      await this.#lease?.release();
    } finally {
      this.#lease = undefined;
    }
  }

  /** Loads the transcript unless it is in memory, and gives a sentence for each repair that it needed. */
  async open(cwd: string, sessionId?: string): Promise<readonly string[]> {
    if (!this.#stale) return [];
    await this.forget();
    const { header, entries, damage } = await this.store.transcript.open(this.lease, this.#header(cwd, sessionId));
    this.sessionId = header.id;
    this.#conversation = new Conversation(entries);
    this.#stale = false;
    return damage;
  }

  view(settings: AgentSettings): RequestView {
    if (this.#view?.settings !== settings)
      this.#view = { settings, view: new RequestView(this.conversation, settings) };
    return this.#view.view;
  }

  async append(bodies: readonly EntryBody[], options?: { sync: boolean }): Promise<void> {
    if (bodies.length === 0) return;
    if (this.#stale) throw new ReactorError("storage", "The transcript has changed, or a write to it has failed.");
    const { lease, conversation } = this;
    try {
      const entries = bodies.map((body) => conversation.append(body));
      await this.store.transcript.append(lease, entries, options);
    } catch (error) {
      // Memory is now ahead of the store.
      this.#stale = true;
      throw error;
    }
  }

  /** The transcript as pi's extensions see it. They may write between runs too. */
  mirror(warn: (text: string) => void): Mirrored {
    return {
      sessionId: this.sessionId,
      entries: () => this.#conversation?.entries ?? [],
      append: (body) => {
        const stored = this.#holders > 0 && this.#lease ? this.append([body]) : this.hold(() => this.append([body]));
        stored.catch((error) => warn(`An extension's entry was not stored: ${messageOf(error)}`));
      },
    };
  }

  async restart(cwd: string): Promise<void> {
    await this.store.transcript.restart(this.lease, this.#header(cwd));
    await this.forget();
  }

  /** A leaf is whatever was stored last, so a branch is made durable by a marker that hangs from the older entry. */
  async branch(entryId: string, cwd: string): Promise<void> {
    const { entries } = await this.store.transcript.open(this.lease, this.#header(cwd));
    if (!entries.some((entry) => entry.id === entryId)) {
      throw new ReactorError("unknown_entry", `The session has no entry "${entryId}". history() lists the ids.`);
    }
    const place = { id: randomUUID(), parentId: entryId, timestamp: new Date().toISOString() };
    await this.store.transcript.append(this.lease, [{ type: "custom", customType: "pi-reactor.branch", ...place }]);
    await this.forget();
  }

  /** Lets go of all that is in memory. */
  async forget(): Promise<void> {
    this.#stale = true;
    await this.dropPi();
    this.#conversation = undefined;
    this.#view = undefined;
  }

  /** The next run loads the extensions afresh. */
  async dropPi(): Promise<void> {
    const { pi } = this;
    this.pi = undefined;
    await pi?.hooks?.close();
  }

  #header(cwd: string, id: string = randomUUID()): TranscriptHeader {
    return { type: "session", version: 3, id, timestamp: new Date().toISOString(), cwd, sessionKey: this.key };
  }
}
