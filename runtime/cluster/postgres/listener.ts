// LISTEN on a connection of its own. What was sent while it was down is lost, so it says when it is back.
import type pg from "pg";
import { filter, map, type Observable, Subject } from "rxjs";
import { retry } from "../../async/retry.ts";
import type { Database } from "../../stores/postgres/database.ts";

const RECONNECT = { firstMs: 100, maxMs: 400, jitter: 0.5, ref: false };
/** A connection that died in silence shows it only when it is used. */
const PING_MS = 10_000;

export class Listener {
  readonly reconnected$ = new Subject<void>();
  readonly #heard = new Subject<pg.Notification>();
  #client?: pg.Client;
  #closed = false;
  private readonly database: Database;
  private readonly channels: readonly string[];

  constructor(database: Database, channels: readonly string[]) {
    this.database = database;
    this.channels = channels;
  }

  on(channel: string): Observable<string> {
    return this.#heard.pipe(
      filter((notification) => notification.channel === channel),
      map(({ payload = "" }) => payload),
    );
  }

  /** Rejects if the first connection fails. Later ones are tried until it is closed. */
  async connect(): Promise<void> {
    const client = this.database.client();
    const drop = () => void client.end();
    this.#client = client.on("error", drop).on("notification", (notification) => this.#heard.next(notification));
    try {
      await client.connect();
      await client.query(this.channels.map((channel) => `LISTEN ${client.escapeIdentifier(channel)}`).join("; "));
    } catch (error) {
      drop();
      throw error;
    }
    // pg has this method, and its types leave it out.
    (client as pg.Client & { unref(): void }).unref();
    const query = { text: "SELECT", query_timeout: PING_MS };
    const ping = setInterval(() => void client.query(query).catch(drop), PING_MS).unref();
    client.once("end", () => {
      clearInterval(ping);
      void this.#reconnect();
    });
  }

  close(): void {
    this.#closed = true;
    this.#heard.complete();
    this.reconnected$.complete();
    void this.#client?.end();
  }

  async #reconnect(): Promise<void> {
    await retry(() => (this.#closed ? undefined : this.connect()), RECONNECT);
    this.reconnected$.next();
  }
}
