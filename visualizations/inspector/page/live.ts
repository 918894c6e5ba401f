// The page's copy of what the server knows, kept current over a socket that it reopens by itself.
import type { HostedView, Profile, Request, SessionRow, Update } from "../protocol.ts";
import { type SessionName, Story } from "./story.ts";

const RETRY_MS = { first: 250, most: 5_000 };

export class Live {
  /** `refused`: something answers at this address again, but not to this page's token. */
  status: "connecting" | "connected" | "reconnecting" | "refused" = "connecting";
  readonly rows = new Map<number, SessionRow>();
  profiles: readonly Profile[] = [];
  warnings: readonly string[] = [];
  hosted?: HostedView;
  story?: Story;
  #watched?: number;
  #nextSeq = 0;
  #socket?: WebSocket;
  #retryMs = RETRY_MS.first;
  #skew = 0;
  private wanted: SessionName | undefined;
  private readonly changed: () => void;

  /** `wanted` is shown as soon as it is listed. Until then, the most recently active session is. */
  constructor(wanted: SessionName | undefined, changed: () => void) {
    this.wanted = wanted;
    this.changed = changed;
    this.#connect();
  }

  get row(): SessionRow | undefined {
    return this.#watched === undefined ? undefined : this.rows.get(this.#watched);
  }

  /** By the server's clock. */
  now(): number {
    return Date.now() + this.#skew;
  }

  watch(row: SessionRow): void {
    this.wanted = row;
    this.#show(row);
    this.#ask();
    this.changed();
  }

  #show(row: SessionRow | undefined): void {
    if (row && row.id === this.#watched) return;
    this.#watched = row?.id;
    this.#nextSeq = 0;
    this.story = row && new Story({ agentId: row.agentId, key: row.key });
  }

  #ask(): void {
    const request: Request = { watch: this.#watched, from: this.#nextSeq };
    if (this.status === "connected" && this.#socket?.readyState === WebSocket.OPEN)
      this.#socket.send(JSON.stringify(request));
  }

  #connect(): void {
    const socket = new WebSocket(`ws://${location.host}/${location.search}`);
    this.#socket = socket;
    socket.onopen = () => socket.send("{}");
    socket.onmessage = ({ data }) => this.#apply(JSON.parse(data));
    socket.onclose = async () => {
      // A socket does not say why it was refused.
      const answer = await fetch(location.href, { method: "HEAD" }).catch(() => undefined);
      this.status = answer?.status === 401 ? "refused" : "reconnecting";
      this.changed();
      setTimeout(() => this.#connect(), this.#retryMs);
      this.#retryMs = Math.min(this.#retryMs * 2, RETRY_MS.most);
    };
  }

  #apply({ now, rows, gone, history, profiles, warnings, hosted }: Update): void {
    if (this.status !== "connected") {
      // It may be another process, whose ids mean other sessions.
      this.status = "connected";
      this.#retryMs = RETRY_MS.first;
      this.#watched = undefined;
      this.wanted ??= this.story?.session;
      this.rows.clear();
      this.hosted = hosted;
    }
    this.#skew = now - Date.now();
    for (const id of gone) this.rows.delete(id);
    for (const row of rows) this.rows.set(row.id, row);
    this.profiles = profiles ?? this.profiles;
    this.warnings = warnings ?? this.warnings;
    if (history && history.id === this.#watched && history.from === this.#nextSeq) {
      this.story?.append(history.entries, history.oldest);
      this.#nextSeq = Math.max(this.#nextSeq, history.oldest) + history.entries.length;
    }
    const wanted = rows.find(({ agentId, key }) => agentId === this.wanted?.agentId && key === this.wanted.key);
    this.#show(wanted ?? this.row ?? this.rows.values().next().value);
    this.#ask();
    this.changed();
  }
}
