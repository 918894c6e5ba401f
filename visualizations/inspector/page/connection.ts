// The socket to the inspector, which reopens by itself, and the server's clock.
import type { Request, Update } from "../protocol.ts";

/** A try costs nothing on loopback, so the wait does not grow. */
const RETRY_MS = 500;
/** A host that runs answers every two seconds. */
const SILENCE_MS = 6_000;

export class Connection {
  /** `refused`: something answers at this address again, but not to this page's token. */
  status: "connecting" | "connected" | "silent" | "reconnecting" | "refused" = "connecting";
  #socket?: WebSocket;
  #silence?: number;
  #heard = { serverTime: Date.now(), at: Date.now() };
  readonly #apply: (update: Update) => void;
  readonly #changed: () => void;

  constructor(apply: (update: Update) => void, changed: () => void) {
    this.#apply = apply;
    this.#changed = changed;
    this.#connect();
  }

  /** By the server's clock, which stands still while nothing is heard from it. */
  now(): number {
    const { serverTime, at } = this.#heard;
    return this.status === "connected" ? serverTime + Date.now() - at : serverTime;
  }

  send(request: Request): void {
    const isGreeted = this.status === "connected" || this.status === "silent";
    if (isGreeted && this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(request));
  }

  #connect(): void {
    const socket = new WebSocket(`ws://${location.host}/${location.search}`);
    this.#socket = socket;
    socket.onopen = () => socket.send("{}");
    socket.onmessage = ({ data }) => {
      const update: Update = JSON.parse(data);
      clearTimeout(this.#silence);
      this.#silence = setTimeout(() => this.#enter("silent"), SILENCE_MS);
      this.#heard = { serverTime: update.now, at: Date.now() };
      this.status = "connected";
      this.#apply(update);
    };
    socket.onclose = async () => {
      clearTimeout(this.#silence);
      if (this.status !== "refused") this.#enter("reconnecting");
      // A socket does not say why it was refused.
      const answer = await fetch(location.href, { method: "HEAD" }).catch(() => undefined);
      this.#enter(answer?.status === 401 ? "refused" : "reconnecting");
      setTimeout(() => this.#connect(), RETRY_MS);
    };
  }

  #enter(status: Connection["status"]): void {
    this.status = status;
    this.#changed();
  }
}
