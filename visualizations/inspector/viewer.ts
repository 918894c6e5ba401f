// One open page. It has no queue: it is sent what has changed when it asks for more.
import type { WebSocket } from "ws";
import type { Listing } from "./listing.ts";
import type { Greeting, Request, SessionRow, Update } from "./protocol.ts";
import type { Recorder } from "./recorder.ts";
import { redactedJson } from "./secrets.ts";

const UPDATE_MS = 80;
/** With nothing to tell, it still answers this often, so that the page can tell a quiet host from a stopped one. */
const HEARTBEAT_MS = 2_000;
const POLL_MS = 1_000;
/** These keep each update short to make, so that catching a page up never holds the event loop. */
const MAX_UPDATE_CHARS = 200_000;
const MAX_UPDATE_ROWS = 1_000;

/** What is read from the stores, since another process may change it. */
type Polled = Pick<Update, "profiles" | "approvals">;

export class Viewer {
  readonly #socket: WebSocket;
  readonly #recorder: Recorder;
  readonly #listing: Listing;
  readonly #greeting: Greeting;
  readonly #rows = new Map<number, SessionRow>();
  #watched?: number;
  #from = 0;
  #version = -1;
  #warnings?: readonly string[];
  #polled: { at: number; json: string; unsent?: Polled } = { at: 0, json: "" };
  #isPolling = false;
  #sentAt = 0;
  #asked = false;

  constructor(socket: WebSocket, recorder: Recorder, listing: Listing, greeting: Greeting) {
    this.#socket = socket;
    this.#recorder = recorder;
    this.#listing = listing;
    this.#greeting = greeting;
    const timer = setInterval(() => this.#answer(), UPDATE_MS);
    socket.on("close", () => clearInterval(timer));
    socket.on("error", () => socket.terminate());
    socket.on("message", (data) => {
      try {
        this.#ask(JSON.parse(String(data)));
      } catch {
        socket.close(1007, "That is not a request.");
      }
    });
  }

  #ask({ watch, from = 0 }: Request): void {
    if (!Number.isSafeInteger(from)) throw new TypeError("`from` is a whole number.");
    if (watch !== this.#watched) this.#polled.at = 0;
    if (watch !== this.#watched || from < (this.#session()?.next ?? 0)) this.#version = -1;
    this.#asked = true;
    this.#watched = watch;
    this.#from = from;
  }

  /** Only the first answer waits for the stores. */
  #answer(): void {
    if (!this.#asked || this.#socket.bufferedAmount > 0) return;
    if (!this.#isPolling && Date.now() - this.#polled.at >= POLL_MS) void this.#poll();
    if (this.#isPolling && this.#sentAt === 0) return;
    const hasNews = this.#polled.unsent || this.#version !== this.#recorder.version;
    if (!hasNews && Date.now() - this.#sentAt < HEARTBEAT_MS) return;
    this.#socket.send(redactedJson(this.#changes(), this.#recorder.runtimes.redact));
    this.#asked = false;
    this.#sentAt = Date.now();
    this.#polled.unsent = undefined;
  }

  async #poll(): Promise<void> {
    this.#isPolling = true;
    await this.#listing.refresh();
    this.#polled.at = Date.now();
    try {
      const unsent = await this.#read();
      const json = JSON.stringify(unsent);
      if (json !== this.#polled.json) Object.assign(this.#polled, { json, unsent });
    } catch (error) {
      this.#recorder.warn(`The auth profiles and approvals could not be read: ${error}`);
    }
    this.#isPolling = false;
  }

  async #read(): Promise<Polled> {
    const [runtime] = this.#recorder.runtimes.open;
    if (!runtime) return {};
    const { agentId = "main", key } = this.#session()?.row ?? {};
    const [profiles, waiting] = await Promise.all([
      runtime.agent(agentId).profiles(),
      this.#greeting.hasPlayground ? runtime.approvals() : [],
    ]);
    const approvals = waiting
      .filter((approval) => approval.agentId === agentId && approval.sessionKey === key)
      .map(({ id, tool, args }) => ({ id, agentId, key: key ?? "", tool, args }));
    return { profiles, approvals };
  }

  #changes(): Update {
    const { history, warnings, version } = this.#recorder;
    const gone = [...this.#rows.keys()].filter((id) => !history.byId.has(id));
    for (const id of gone) this.#rows.delete(id);
    const changed = [...history.byId.values()].map(({ row }) => row).filter((row) => this.#rows.get(row.id) !== row);
    const rows = changed.sort((a, b) => b.updatedAt - a.updatedAt).slice(0, MAX_UPDATE_ROWS);
    for (const row of rows) this.#rows.set(row.id, row);

    const session = this.#session();
    const entries = session?.from(this.#from, MAX_UPDATE_CHARS) ?? [];
    if (rows.length === changed.length) this.#version = version;

    const update = {
      now: Date.now(),
      greeting: this.#sentAt === 0 ? this.#greeting : undefined,
      rows,
      gone,
      history: session && { id: session.row.id, from: this.#from, oldest: session.oldest, entries },
      warnings: warnings === this.#warnings ? undefined : warnings,
      ...this.#polled.unsent,
    };
    this.#warnings = warnings;
    return update;
  }

  #session() {
    return this.#watched === undefined ? undefined : this.#recorder.history.byId.get(this.#watched);
  }
}
