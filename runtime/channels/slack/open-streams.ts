// The streamed messages that no reply has taken over yet, so that those which a crash left can be removed.
import { z } from "zod";
import { KeyedMutex } from "../../async/keyed-mutex.ts";
import type { ChannelStorage } from "../channel.ts";

const schema = z.object({ streams: z.array(z.object({ channel: z.string(), ts: z.string() })) });

export type Stream = z.output<typeof schema>["streams"][number];

export class OpenStreams {
  readonly #saving = new KeyedMutex<void>();
  #streams: Stream[] = [];
  #storage?: ChannelStorage;

  /** Gives those that an earlier process left. */
  async load(storage: ChannelStorage | undefined): Promise<Stream[]> {
    this.#storage = storage;
    this.#streams = schema.safeParse(await storage?.read()).data?.streams ?? [];
    return this.#streams;
  }

  add(stream: Stream): Promise<void> {
    return this.#save([...this.#streams, stream]);
  }

  remove({ channel, ts }: Stream): Promise<void> {
    return this.#save(this.#streams.filter((other) => other.channel !== channel || other.ts !== ts));
  }

  async #save(streams: Stream[]): Promise<void> {
    this.#streams = streams;
    await this.#saving.run(undefined, async () => this.#storage?.write({ streams: this.#streams }));
  }
}
