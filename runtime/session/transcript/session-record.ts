import { randomUUID } from "node:crypto";
import type { AgentSettings } from "../../config/agents.ts";
import { ReactorError } from "../../config/error.ts";
import { Conversation } from "../../context/conversation.ts";
import { RequestView } from "../../context/request.ts";
import type { Mirrored } from "../../pi/agent-session.ts";
import type { PiAgent } from "../../pi/pi-agent.ts";
import type { Lease, SessionStore } from "../../stores/stores.ts";
import type { Entry, EntryBody, TranscriptHeader } from "../../stores/transcript.ts";
import { BRANCH, type BranchMark } from "./host-entries.ts";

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
  #lease?: Lease;
  readonly key: string;
  readonly store: SessionStore;

  constructor(key: string, store: SessionStore) {
    this.key = key;
    this.store = store;
  }

  /** The transcript is in memory, and is what is stored. */
  get isOpen(): boolean {
    return !this.#stale;
  }

  get lease(): Lease {
    if (!this.#lease) throw new Error("The session is written only while its chart holds the lease.");
    return this.#lease;
  }

  get conversation(): Conversation {
    if (!this.#conversation) throw new Error("The transcript is not open.");
    return this.#conversation;
  }

  /** Waits for the lease, and says whether another process may have written the session since it was last held. */
  async acquire(signal: AbortSignal): Promise<boolean> {
    this.#lease = await this.store.acquire(signal);
    this.#stale ||= this.#lease.changed;
    return this.#lease.changed;
  }

  /** Rejects if the lease is lost. It asks the store, since a process that stood still cannot know. */
  checkLease(): Promise<void> {
    return this.store.outbox.add(this.lease, []);
  }

  async release(): Promise<void> {
    const lease = this.#lease;
    this.#lease = undefined;
    await lease?.release();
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

  mirror(append: Mirrored["append"]): Mirrored {
    return { sessionId: this.sessionId, entries: () => this.#conversation?.entries ?? [], append };
  }

  async restart(cwd: string): Promise<void> {
    await this.store.transcript.restart(this.lease, this.#header(cwd));
    await this.forget();
  }

  /** A leaf is whatever was stored last, so a branch is made durable by a marker that hangs from the older entry. */
  async branch(entryId: string | null, cwd: string, data?: BranchMark): Promise<readonly Entry[]> {
    const { entries } = await this.store.transcript.open(this.lease, this.#header(cwd));
    if (entryId !== null && !entries.some((entry) => entry.id === entryId)) {
      throw new ReactorError("unknown_entry", `The session has no entry "${entryId}". history() lists the ids.`);
    }
    const place = { id: randomUUID(), parentId: entryId, timestamp: new Date().toISOString() };
    const marker: Entry = { type: "custom", customType: BRANCH, data, ...place };
    await this.store.transcript.append(this.lease, [marker]);
    await this.forget();
    return [...entries, marker];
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
