import { z } from "zod";
import { COOLING_REASONS, type Cooldown, isForgotten } from "../../machines/cooldown.ts";
import { messageOf } from "../config/error.ts";
import type { Document } from "../stores/stores.ts";
import { type AgentPlace, agentDocument } from "./profile-store.ts";

const time = z.number();
const cooldown = z.object({ reason: z.enum(COOLING_REASONS), since: time, until: time, strikes: time, triedAt: time });

/** By a credential's fingerprint, then by model. */
const fileSchema = z.object({ version: z.literal(1), cooldowns: z.record(z.string(), z.record(z.string(), cooldown)) });

type Table = Readonly<Record<string, Readonly<Record<string, Cooldown>>>>;

type Stored = { readonly version: 1; readonly cooldowns: Table };

/** It is applied to this process's view and again to what is stored, so applying it twice must be harmless. */
type Change = (previous: Cooldown | undefined) => Cooldown | undefined;

/** Stands for the model where a profile is disabled for all of them. */
export const ALL_MODELS = "*";

/**
 * An agent's cooldowns: what is stored, with the changes that are still on their way there laid over it. They only
 * save wasted requests, so a store that fails is reported to `warn` and fails no run.
 */
export class Cooldowns {
  readonly #document: Document<Stored>;
  readonly #pending = new Set<(table: Table) => Table>();
  #stored: Stored | undefined;
  #base: Table = {};
  #view: Table = {};
  #writes = 0;
  #lastWarning = "";
  private readonly warn: (text: string) => void;

  constructor(place: AgentPlace, warn: (text: string) => void) {
    this.warn = warn;
    this.#document = place.stores.document<Stored>({
      ...agentDocument(place, "auth-cooldowns"),
      parse: (stored) => fileSchema.safeParse(stored).data ?? { version: 1, cooldowns: {} },
    });
  }

  of(fingerprint: string): Readonly<Record<string, Cooldown>> | undefined {
    return this.#view[fingerprint];
  }

  /** Takes in what other processes have written. */
  async load(): Promise<void> {
    const writes = this.#writes;
    try {
      const stored = await this.#document.read();
      // A write that ended meanwhile knows better.
      if (writes === this.#writes && stored !== this.#stored) this.#adopt(stored);
    } catch (error) {
      this.#report(error);
    }
  }

  /** Takes effect at once. Resolves once it is stored, with false if there was nothing to change, here or there. */
  async change(fingerprint: string, model: string, change: Change): Promise<boolean> {
    const apply = (table: Table) => withChange(table, fingerprint, model, change);
    const view = apply(this.#view);
    if (view === this.#view) return false;
    this.#view = view;
    this.#pending.add(apply);
    let changed = true;
    let stored: Stored | undefined;
    try {
      stored = await this.#document.update((current) => {
        const cooldowns = apply(current.cooldowns);
        changed = cooldowns !== current.cooldowns;
        return { version: 1, cooldowns };
      });
    } catch (error) {
      this.#base = apply(this.#base);
      this.#report(error);
    }
    this.#writes++;
    this.#pending.delete(apply);
    if (stored) this.#adopt(stored);
    return changed;
  }

  /** Forgets the cooldowns of these credentials. Unlike the rest, it rejects if that cannot be stored. */
  async clear(fingerprints: readonly string[]): Promise<void> {
    const stored = await this.#document.update(({ cooldowns }) => ({
      version: 1,
      cooldowns: Object.fromEntries(Object.entries(cooldowns).filter(([key]) => !fingerprints.includes(key))),
    }));
    this.#writes++;
    this.#adopt(stored);
  }

  #adopt(stored: Stored): void {
    this.#stored = stored;
    this.#base = stored.cooldowns;
    this.#view = [...this.#pending].reduce((table, apply) => apply(table), this.#base);
  }

  #report(error: unknown): void {
    const warning = `Cooldowns are kept in memory only. ${messageOf(error)}`;
    if (warning !== this.#lastWarning) this.warn(warning);
    this.#lastWarning = warning;
  }
}

/** Gives back `table` itself if nothing changes. A change also sweeps out the records that no longer matter. */
function withChange(table: Table, fingerprint: string, model: string, change: Change): Table {
  const previous = table[fingerprint]?.[model];
  const next = change(previous);
  if (next === previous) return table;
  const now = Date.now();
  const swept: Record<string, Record<string, Cooldown>> = {};
  for (const [key, models] of Object.entries({ ...table, [fingerprint]: { ...table[fingerprint], [model]: next } })) {
    for (const [ref, record] of Object.entries(models)) {
      if (record && !isForgotten(record, now)) swept[key] = { ...swept[key], [ref]: record };
    }
  }
  return swept;
}
