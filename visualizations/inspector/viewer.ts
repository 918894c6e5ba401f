// One open page. It has no queue: it is sent what has changed when it asks for more.
import type { WebSocket } from "ws";
import type { InspectedRuntime } from "./inspected-runtime.ts";
import type { HostedView, Profile, Request, SessionRow, Update } from "./protocol.ts";
import type { Recorder } from "./recorder.ts";
import { redactedJson } from "./secrets.ts";

const UPDATE_MS = 80;
const PROFILES_MS = 1_000;
const LISTING_MS = 30_000;
/** These keep each update short to make, so that catching a page up never holds the event loop. */
const MAX_UPDATE_CHARS = 200_000;
const MAX_UPDATE_ROWS = 1_000;

export class Viewer {
  readonly #rows = new Map<number, SessionRow>();
  #watched?: number;
  #from = 0;
  #version = -1;
  #warnings?: readonly string[];
  #profiles = { agentId: "", readAt: 0, json: "" };
  #listedAt = 0;
  #asked = false;
  #working = false;
  private readonly socket: WebSocket;
  private readonly runtime: InspectedRuntime;
  private readonly recorder: Recorder;
  private hosted: HostedView | undefined;

  constructor(socket: WebSocket, runtime: InspectedRuntime, recorder: Recorder, hosted: HostedView | undefined) {
    this.socket = socket;
    this.runtime = runtime;
    this.recorder = recorder;
    this.hosted = hosted;
    const timer = setInterval(() => void this.#answer(), UPDATE_MS);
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
    if (watch !== this.#watched || from < (this.#session()?.next ?? 0)) this.#version = -1;
    this.#asked = true;
    this.#watched = watch;
    this.#from = from;
  }

  async #answer(): Promise<void> {
    if (!this.#asked || this.#working || this.socket.bufferedAmount > 0) return;
    this.#working = true;
    await this.#list().catch((error) => this.recorder.warn(`The sessions could not be listed: ${error}`));
    const profiles = await this.#changedProfiles().catch((error) => {
      this.recorder.warn(`The auth profiles could not be read: ${error}`);
      return undefined;
    });
    this.#working = false;
    if (!profiles && this.#version === this.recorder.version) return;
    this.#asked = false;
    this.socket.send(redactedJson({ ...this.#changes(), profiles }, (text) => this.runtime.redact(text)));
  }

  async #list(): Promise<void> {
    if (this.recorder.runtimeClosed || Date.now() - this.#listedAt < LISTING_MS) return;
    this.#listedAt = Date.now();
    this.recorder.history.reconcile(await this.runtime.sessions(), this.#listedAt);
    this.recorder.version += 1;
  }

  async #changedProfiles(): Promise<readonly Profile[] | undefined> {
    const agentId = this.#session()?.row.agentId ?? "main";
    const last = this.#profiles;
    if (this.recorder.runtimeClosed) return undefined;
    if (agentId === last.agentId && Date.now() - last.readAt < PROFILES_MS) return undefined;
    this.#profiles = { agentId, readAt: Date.now(), json: last.json };
    const profiles = await this.runtime.agent(agentId).profiles();
    this.#profiles.json = JSON.stringify(profiles);
    return this.#profiles.json === last.json ? undefined : profiles;
  }

  #changes(): Update {
    const { history, warnings, version } = this.recorder;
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
      rows,
      gone,
      history: session && { id: session.row.id, from: this.#from, oldest: session.oldest, entries },
      warnings: warnings === this.#warnings ? undefined : warnings,
      hosted: this.hosted,
    };
    this.#warnings = warnings;
    this.hosted = undefined;
    return update;
  }

  #session() {
    return this.#watched === undefined ? undefined : this.recorder.history.byId.get(this.#watched);
  }
}
