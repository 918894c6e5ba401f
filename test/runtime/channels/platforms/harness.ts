import { Socket } from "node:net";
import { expect, onTestFinished, vi } from "vitest";
import type { ChannelListener, ChannelStorage, InboundMessage } from "../../../../runtime/channels/channel.ts";
import type { PlatformServer } from "./server.ts";

export const until = (check: () => unknown) => vi.waitUntil(check, { timeout: 30_000, interval: 10 });

/** A platform for this test. The test fails if the bot breaks one of its rules, or dials anything but loopback. */
export async function startPlatform<Server extends PlatformServer>(Platform: new () => Server): Promise<Server> {
  const dialled = keepToLoopback();
  const server = await new Platform().start();
  onTestFinished(async () => {
    await server.close();
    expect(server.violations).toEqual([]);
    expect(dialled).toEqual([]);
  });
  return server;
}

/** Starts a channel on the platform, and collects what it hears. `store` stands for the write to disk. */
export async function listenTo(
  server: PlatformServer,
  store?: (message: InboundMessage) => unknown,
  more: Partial<ChannelListener> = {},
) {
  const channel = server.createChannel();
  const messages: InboundMessage[] = [];
  const errors: Error[] = [];
  onTestFinished(() => channel.stop());
  await channel.start({
    async onMessage(message) {
      await store?.(message);
      messages.push(message);
    },
    onError: (error) => errors.push(error),
    ...more,
  });
  const heard = async (count: number) => {
    await until(() => messages.length >= count);
    return messages;
  };
  return { channel, messages, errors, heard };
}

/** Keeps JSON, as a host's disk would. */
export function memoryStorage(): ChannelStorage {
  let json: string | undefined;
  return {
    read: async () => json && JSON.parse(json),
    async write(value) {
      json = JSON.stringify(value);
    },
  };
}

/** Refuses any other host before it is even looked up, and lists it. */
function keepToLoopback(): string[] {
  const refused: string[] = [];
  const { connect } = Socket.prototype;
  Socket.prototype.connect = function (this: Socket, ...args: any[]) {
    const { host = "127.0.0.1" } = args.flat()[0];
    if (host === "127.0.0.1") return connect.apply(this, args as never);
    refused.push(host);
    throw new Error(`A test tried to reach ${host}.`);
  };
  onTestFinished(() => {
    Socket.prototype.connect = connect;
  });
  return refused;
}
