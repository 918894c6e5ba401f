// `logging.requests`: each session's latest requests, in its stores, so that a cluster's callers can read and erase them.
import { z } from "zod";
import { KeyedMutex } from "../async/keyed-mutex.ts";
import { messageOf } from "../config/error.ts";
import type { SessionAddress, Stores } from "../stores/stores.ts";
import type { ModelRequest, SentRequest } from "./model-request.ts";

/** `number` counts the session's requests, from 1. */
export type KeptRequest = SentRequest & { readonly number: number };

/** For each session. The last request is kept whatever its size. */
const KEPT = { requests: 20, chars: 4_000_000 };

const schema = z.object({ version: z.literal(1), requests: z.array(z.custom<KeptRequest>()).default([]) });

const nameOf = ({ agentId, key }: SessionAddress) => `requests/${encodeURIComponent(agentId)}/${key}`;

export class RequestLog {
  readonly #stores: Stores;
  readonly #warn: (text: string) => void;
  readonly #writes = new KeyedMutex();

  constructor(stores: Stores, warn: (text: string) => void) {
    this.#stores = stores;
    this.#warn = warn;
  }

  /** No run waits for it, or fails with it. */
  add({ response: _response, ...request }: ModelRequest): void {
    const address = { agentId: request.agentId, key: request.sessionKey };
    const write = () =>
      this.#document(address).update(({ version, requests }) => {
        const number = (requests.at(-1)?.number ?? 0) + 1;
        return { version, requests: withinBounds([...requests, { number, ...request }]) };
      });
    this.#writes
      .run(nameOf(address), write)
      .catch((error) => this.#warn(`A request was not logged: ${messageOf(error)}`));
  }

  /** Oldest first. */
  async read(address: SessionAddress): Promise<readonly KeptRequest[]> {
    return (await this.#document(address).read()).requests;
  }

  erase(address: SessionAddress): Promise<void> {
    return this.#writes.run(nameOf(address), () => this.#document(address).remove());
  }

  idle(): Promise<void> {
    return this.#writes.idle();
  }

  #document(address: SessionAddress) {
    return this.#stores.document({ name: nameOf(address), parse: (stored) => schema.parse(stored ?? { version: 1 }) });
  }
}

function withinBounds(requests: readonly KeptRequest[]): KeptRequest[] {
  let chars = 0;
  const fits = ({ body }: KeptRequest, age: number) => {
    chars += body.length;
    return age === 0 || (age < KEPT.requests && chars <= KEPT.chars);
  };
  return requests.toReversed().filter(fits).reverse();
}
