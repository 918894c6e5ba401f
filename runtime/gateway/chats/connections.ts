import { retry } from "../../async/retry.ts";
import { waitUpTo } from "../../async/timeout.ts";
import type { Channel, ChannelListener } from "../../channels/channel.ts";
import { configuredChannels } from "../../channels/configured.ts";
import { connectionOf } from "../../config/channels.ts";
import { hasCode, messageOf, ReactorError } from "../../config/error.ts";
import type { Config } from "../../config/schema.ts";
import type { ChannelState } from "../../tools/gateway.ts";

/** A channel that takes longer to start goes on trying in the background. */
const START_WAIT_MS = 5000;

/** Whether a platform's fault may pass. */
export function isPassing(error: unknown): boolean {
  return hasCode(error, "channel_unavailable", "fetch_failed");
}

type Listen = (channelId: string) => Omit<ChannelListener, "onError">;

interface Connection {
  readonly channel: Channel;
  /** The settings that it was made from. */
  readonly settings: string;
  readonly stopped: AbortController;
  state: ChannelState;
}

/** Starts and stops the channels. One whose connection a reload does not change stays connected. */
export class Connections {
  readonly #connections = new Map<string, Connection>();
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
    return this.#connections.get(id)?.channel;
  }

  states(): Record<string, ChannelState> {
    return Object.fromEntries([...this.#connections].map(([id, { state }]) => [id, state]));
  }

  channelsFor(config: Config): Promise<Channel[]> {
    const kept = [...this.#connections.values()]
      .filter(({ channel, settings }) => !this.own.includes(channel) && settings === settingsOf(config, channel.id))
      .map(({ channel }) => channel);
    return configuredChannels(config, [...this.own, ...kept]);
  }

  /** Has just these channels listen. Rejects if one is refused, though the others go on. */
  async connect(channels: readonly Channel[], config: Config, listen: Listen): Promise<void> {
    const leaving = [...this.#connections.values()].filter(({ channel }) => !channels.includes(channel));
    await Promise.all(leaving.map((connection) => this.#stop(connection)));
    for (const { channel } of leaving) this.#connections.delete(channel.id);
    if (this.#closed) return;

    const arriving = channels.filter(({ id }) => (this.#connections.get(id)?.state ?? "failed") === "failed");
    await Promise.all(arriving.map((channel) => this.#start(channel, settingsOf(config, channel.id), listen)));
  }

  /** The channels can still send. */
  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#connections.values()].map((connection) => this.#stop(connection)));
  }

  async #start(channel: Channel, settings: string, listen: Listen): Promise<void> {
    const connection: Connection = { channel, settings, stopped: new AbortController(), state: "connecting" };
    this.#connections.set(channel.id, connection);
    const onError = (error: unknown) => this.report(`${channel.id}: ${messageOf(error)}`);
    let fault: unknown = "It has not answered yet.";
    const start = async () => {
      try {
        await channel.start({ ...listen(channel.id), onError });
      } catch (error) {
        fault = error;
        throw error;
      }
    };
    const started = retry(start, {
      firstMs: 500,
      maxMs: 30_000,
      when: isPassing,
      signal: connection.stopped.signal,
    }).then(
      () => {
        connection.state = "listening";
      },
      (error) => {
        connection.state = "failed";
        throw error;
      },
    );
    await waitUpTo(START_WAIT_MS, started);
    if (connection.state !== "connecting") return;
    onError(`${messageOf(fault).replace(/\.?$/, ".")} Still trying.`);
    started.then(
      () => onError("Connected."),
      (error) => connection.stopped.signal.aborted || onError(error),
    );
  }

  async #stop({ channel, stopped }: Connection): Promise<void> {
    if (stopped.signal.aborted) return;
    stopped.abort();
    try {
      await channel.stop();
    } catch (error) {
      this.report(`${channel.id} did not stop cleanly: ${messageOf(error)}`);
    }
  }
}

function settingsOf({ channels }: Config, id: string): string {
  return JSON.stringify(connectionOf(channels[id]));
}
