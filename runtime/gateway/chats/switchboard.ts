import { waitUpTo } from "../../async/timeout.ts";
import type { Channel, InboundMessage } from "../../channels/channel.ts";
import { configuredChannels } from "../../channels/configured.ts";
import { messageOf, ReactorError } from "../../config/error.ts";
import type { Config } from "../../config/schema.ts";
import type { ChannelState } from "../../tools/gateway.ts";
import { retrying } from "../patience.ts";

/** A channel that takes longer to start goes on trying in the background. */
const START_WAIT_MS = 5000;

type Receive = (message: InboundMessage) => Promise<void>;

interface Line {
  readonly channel: Channel;
  /** The settings that it was made from. */
  readonly settings: string;
  readonly hungUp: AbortController;
  state: ChannelState;
}

/** Starts and stops the channels. One whose connection a reload does not change stays connected. */
export class Switchboard {
  readonly #lines = new Map<string, Line>();
  #closed = false;
  private readonly own: readonly Channel[];
  private readonly report: (text: string) => void;

  constructor(own: readonly Channel[], report: (text: string) => void) {
    this.own = own;
    this.report = report;
    const twice = own.find(({ id }, index) => own.findIndex((other) => other.id === id) < index);
    if (twice) throw new ReactorError("invalid_option", `Two channels have the id "${twice.id}".`);
  }

  channel(id: string): Channel | undefined {
    return this.#lines.get(id)?.channel;
  }

  states(): Record<string, ChannelState> {
    return Object.fromEntries([...this.#lines].map(([id, { state }]) => [id, state]));
  }

  channelsFor(config: Config): Promise<Channel[]> {
    const kept = [...this.#lines.values()]
      .filter(({ channel, settings }) => !this.own.includes(channel) && settings === settingsOf(config, channel.id))
      .map(({ channel }) => channel);
    return configuredChannels(config, [...this.own, ...kept]);
  }

  /** Has just these channels listen. Rejects if one is refused, though the others go on. */
  async connect(channels: readonly Channel[], config: Config, receive: Receive): Promise<void> {
    const leaving = [...this.#lines.values()].filter(({ channel }) => !channels.includes(channel));
    await Promise.all(leaving.map((line) => this.#hangUp(line)));
    for (const { channel } of leaving) this.#lines.delete(channel.id);
    if (this.#closed) return;

    const arriving = channels.filter(({ id }) => (this.#lines.get(id)?.state ?? "failed") === "failed");
    await Promise.all(arriving.map((channel) => this.#dial(channel, settingsOf(config, channel.id), receive)));
  }

  /** The channels can still send. */
  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#lines.values()].map((line) => this.#hangUp(line)));
  }

  async #dial(channel: Channel, settings: string, onMessage: Receive): Promise<void> {
    const line: Line = { channel, settings, hungUp: new AbortController(), state: "connecting" };
    this.#lines.set(channel.id, line);
    const onError = (error: unknown) => this.report(`${channel.id}: ${messageOf(error)}`);
    let fault: unknown = "It has not answered yet.";
    const start = async () => {
      try {
        await channel.start({ onMessage, onError });
      } catch (error) {
        fault = error;
        throw error;
      }
    };
    const started = retrying(start, forEver(), line.hungUp.signal).then(
      () => {
        line.state = "listening";
      },
      (error) => {
        line.state = "failed";
        throw error;
      },
    );
    await waitUpTo(START_WAIT_MS, started);
    if (line.state !== "connecting") return;
    onError(`${messageOf(fault).replace(/\.?$/, ".")} Still trying.`);
    started.then(
      () => onError("Connected."),
      (error) => line.hungUp.signal.aborted || onError(error),
    );
  }

  async #hangUp({ channel, hungUp }: Line): Promise<void> {
    if (hungUp.signal.aborted) return;
    hungUp.abort();
    try {
      await channel.stop();
    } catch (error) {
      this.report(`${channel.id} did not stop cleanly: ${messageOf(error)}`);
    }
  }
}

/** Those of a channel's settings that its connection depends on. */
function settingsOf({ channels }: Config, id: string): string {
  const { allowFrom, owners, groups, historyLimit, dmHistoryLimit, ...connection } = channels[id] ?? {};
  return JSON.stringify(connection);
}

function* forEver(): Iterable<number> {
  for (let waitMs = 500; ; waitMs = Math.min(waitMs * 2, 30_000)) yield waitMs;
}
