// Carries what a run's observables emit from its worker to its caller, by NOTIFY on the caller's channel.
// Replies and results are relayed only once they are stored, so a caller that misses them finds them in the tables.
import { filter, map, mergeMap, type Observable, scan } from "rxjs";
import type { ToolActivity } from "../../streams/tool-activity.ts";
import type { RunEvent } from "../diagnostics/runtime-event.ts";
import type { Database } from "../stores/postgres/database.ts";
import type { RunKey } from "./postgres/sent-runs.ts";

export type Emission =
  | RunEvent
  /** A piece of `text$`, and where in the whole it begins. */
  | { readonly type: "text"; readonly at: number; readonly text: string }
  | { readonly type: "partial"; readonly text: string }
  | { readonly type: "reasoning"; readonly text: string }
  | { readonly type: "tool"; readonly activity: ToolActivity };

/** Of one run. */
export interface Parcel extends RunKey {
  /** The caller is to look for earlier runs to adopt before it opens this. */
  readonly behind: boolean;
  /** How old the run was when this worker took it up. A worker that has been replaced gives a lower figure. */
  readonly since: number;
  readonly emissions: Emission[];
}

/** How long all but replies and results may wait for company. */
const GATHER_MS = 40;
/** A notification holds under 8,000 bytes. */
const PIECE_CHARS = 7900;
/** These keep no order among one another. */
const STREAMED = new Set<Emission["type"]>(["message_update", "text", "partial", "reasoning"]);

export class Relay {
  /** By caller, in the order of their emissions. */
  #waiting = new Map<string, Parcel[]>();
  #timer?: NodeJS.Timeout;
  #sending?: Promise<void>;
  #due = false;
  private readonly database: Database;

  constructor(database: Database) {
    this.database = database;
  }

  add(caller: string, label: Omit<Parcel, "emissions">, emission: Emission): void {
    const parcels = this.#waiting.get(caller) ?? [];
    this.#waiting.set(caller, parcels);
    const last = parcels.findLast((parcel) => parcel.session === label.session);
    if (last?.id === label.id && last.since === label.since) gather(last.emissions, emission);
    else parcels.push({ ...label, emissions: [emission] });
    if (emission.type === "reply" || emission.type === "run_end") void this.flush();
    else this.#timer ??= setTimeout(() => void this.flush(), GATHER_MS);
  }

  /** One statement at a time, which keeps the order. What comes meanwhile shares the next. */
  flush(): Promise<void> {
    this.#due = true;
    this.#sending ??= this.#send();
    return this.#sending;
  }

  async #send(): Promise<void> {
    do {
      await undefined;
      clearTimeout(this.#timer);
      this.#timer = undefined;
      this.#due = false;
      const pieces = [...this.#waiting].flatMap(([caller, parcels]) => cut(parcels).map((text) => ({ caller, text })));
      this.#waiting = new Map();
      if (pieces.length === 0) continue;
      const values = [pieces.map(({ caller }) => caller), pieces.map(({ text }) => text)];
      const notify =
        "SELECT count(pg_notify(channel, text)) FROM unnest($1::text[], $2::text[]) AS sent (channel, text)";
      await this.database.query(notify, values).catch(() => {});
    } while (this.#due);
    this.#sending = undefined;
  }
}

/** A delta joins the one before it, and a snapshot replaces the one before it. */
function gather(emissions: Emission[], next: Emission): void {
  if (next.type === "partial") {
    const earlier = emissions.findLastIndex(({ type }) => type === "partial");
    if (earlier >= 0) emissions.splice(earlier, 1);
  }
  const at = emissions.findLastIndex(({ type }) => type === next.type || !STREAMED.has(type));
  const last = emissions[at];
  if (next.type === "message_update" && last?.type === "message_update" && last.kind === next.kind) {
    emissions[at] = { ...last, delta: last.delta + next.delta };
  } else if (next.type === "text" && last?.type === "text") {
    emissions[at] = { ...last, text: last.text + next.text };
  } else {
    emissions.push(next);
  }
}

/** Each piece opens with how many follow it. PostgreSQL would deliver two that are the same as one. */
function cut(parcels: readonly Parcel[]): string[] {
  const text = Buffer.from(JSON.stringify(parcels)).toString("base64");
  const count = Math.ceil(text.length / PIECE_CHARS);
  return Array.from(
    { length: count },
    (_, index) => `${count - 1 - index} ${text.slice(index * PIECE_CHARS, (index + 1) * PIECE_CHARS)}`,
  );
}

/** The pieces of one statement arrive together. A connection that breaks among them leaves a start that is dropped. */
export function parcelsOf(pieces$: Observable<string>): Observable<Parcel> {
  return pieces$.pipe(
    map((piece) => piece.split(" ")),
    scan(
      (before, [count, text = ""]) => {
        const left = Number(count);
        return { left, text: left === before.left - 1 ? before.text + text : text };
      },
      { left: 0, text: "" },
    ),
    filter(({ left }) => left === 0),
    mergeMap(({ text }) => parse(text)),
  );
}

function parse(base64: string): Parcel[] {
  try {
    return JSON.parse(Buffer.from(base64, "base64").toString());
  } catch {
    return [];
  }
}
