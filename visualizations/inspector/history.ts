// What the inspector remembers: a row for each session, and its latest events as JSON, within fixed bounds.
import type { StoredSession } from "./inspected-runtime.ts";
import type { Entry, Fact, SessionName, SessionRow } from "./protocol.ts";

const LIMITS = { sessions: 10_000, charsPerSession: 2_000_000, chars: 32_000_000 };

export class SessionHistory {
  /** Replaced, never changed, so that a viewer can tell by identity whether it has seen it. */
  row: SessionRow;
  /** The `seq` of the first entry that is still kept. */
  oldest = 0;
  chars = 0;
  /** It has been listed, or has called a model. If a later listing lacks it, it was deleted. */
  wasStored = false;
  #lines: string[] = [];

  constructor(row: SessionRow) {
    this.row = row;
  }

  get next(): number {
    return this.oldest + this.#lines.length;
  }

  add(fact: Fact, at: number, runId: string): void {
    const line = JSON.stringify({ seq: this.next, at, runId, ...fact });
    this.#lines.push(line);
    this.chars += line.length;
  }

  /** The entries from `seq` on, up to about `maxChars` of them. */
  from(seq: number, maxChars: number): Entry[] {
    const entries: Entry[] = [];
    for (let index = Math.max(0, seq - this.oldest), left = maxChars; left > 0; index += 1) {
      const line = this.#lines[index];
      if (line === undefined) break;
      entries.push(JSON.parse(line));
      left -= line.length;
    }
    return entries;
  }

  shrinkTo(chars: number): void {
    let count = 0;
    while (this.chars > chars) this.chars -= this.#lines[count++]?.length ?? 0;
    this.#lines = this.#lines.slice(count);
    this.oldest += count;
  }
}

export class History {
  readonly byId = new Map<number, SessionHistory>();
  readonly #byName = new Map<string, SessionHistory>();
  #chars = 0;
  #lastId = 0;
  private readonly limits: typeof LIMITS;

  constructor(limits = LIMITS) {
    this.limits = limits;
  }

  /** The page knows a session only by its name as `shown`, which is another if it has a secret in it. */
  find(name: SessionName, shown: (text: string) => string): SessionHistory | undefined {
    const isShownAs = ({ row }: SessionHistory) => shown(row.agentId) === name.agentId && shown(row.key) === name.key;
    return this.#byName.get(nameOf(name)) ?? this.byId.values().find(isShownAs);
  }

  session(agentId: string, key: string, updatedAt: number): SessionHistory {
    const name = nameOf({ agentId, key });
    const known = this.#byName.get(name);
    if (known) return known;
    if (this.byId.size >= this.limits.sessions) {
      for (const old of this.#stalestFirst().slice(0, Math.ceil(this.limits.sessions / 10))) this.#forget(old);
    }
    const session = new SessionHistory({ id: ++this.#lastId, agentId, key, state: "idle", updatedAt, waiting: 0 });
    this.#byName.set(name, session);
    this.byId.set(session.row.id, session);
    return session;
  }

  /** Past a bound, a quarter goes at once, so that making room is rare. */
  add(session: SessionHistory, fact: Fact, at: number, runId: string): void {
    const { charsPerSession, chars } = this.limits;
    this.#chars -= session.chars;
    session.add(fact, at, runId);
    if (session.chars > charsPerSession) session.shrinkTo(charsPerSession * 0.75);
    this.#chars += session.chars;
    if (this.#chars <= chars) return;
    for (const old of this.#stalestFirst()) {
      if (this.#chars <= chars * 0.75) break;
      this.#empty(old);
    }
  }

  /** Adds the sessions that are only on disk, and forgets those that had been deleted by `listedAt`. */
  reconcile(stored: readonly StoredSession[], listedAt: number): void {
    const names = new Set(stored.map(nameOf));
    for (const [name, session] of this.#byName) {
      const { updatedAt, status } = session.row;
      // A run that was refused stores nothing, and is just what one comes here to find.
      const wasRefused = status === "failed" && !session.wasStored;
      if (names.has(name)) session.wasStored = true;
      else if (!isBusy(session) && updatedAt < listedAt && !wasRefused) this.#forget(session);
    }
    for (const { agentId, key, updatedAt } of stored.toSorted((a, b) => b.updatedAt - a.updatedAt)) {
      if (this.byId.size < this.limits.sessions) this.session(agentId, key, updatedAt);
    }
  }

  #stalestFirst(): SessionHistory[] {
    return [...this.byId.values()].sort((a, b) => +isBusy(a) - +isBusy(b) || a.row.updatedAt - b.row.updatedAt);
  }

  #empty(session: SessionHistory): void {
    this.#chars -= session.chars;
    session.shrinkTo(0);
  }

  #forget(session: SessionHistory): void {
    this.#empty(session);
    this.#byName.delete(nameOf(session.row));
    this.byId.delete(session.row.id);
  }
}

const nameOf = ({ agentId, key }: SessionName) => `${agentId.length}:${agentId}${key}`;

const isBusy = ({ row }: SessionHistory) => row.state !== "idle" || row.waiting > 0;
