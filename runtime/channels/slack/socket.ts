import type { SocketModeClient } from "@slack/socket-mode";
import { timeout } from "../../async/timeout.ts";
import type { Call } from "../calls.ts";
import type { Receiver } from "../receiver.ts";

/**
 * Connects, and connects again whenever the socket closes. Resolves with the way to hang up.
 * The SDK can do that too, but if the network is down at that moment, its unhandled rejection ends the process.
 */
export async function keepConnected(socket: SocketModeClient, call: Call, receiver: Receiver) {
  let closed: Promise<unknown>;
  const connect = () =>
    call(async () => {
      try {
        await timeout(socket.start(), { ms: 30_000 });
        closed = new Promise((resolve) => socket.once("disconnected", resolve));
      } catch (error) {
        await socket.disconnect();
        throw error ?? new Error("the socket closed before Slack said hello");
      }
    });

  async function watch() {
    for (let failures = 1; ; failures++) {
      const since = Date.now();
      await closed;
      if (Date.now() - since > 10_000) failures = 1;
      if (!(await receiver.backOff(failures))) return;
      await connect().catch((error) => receiver.signal.aborted || receiver.report(error));
    }
  }

  await connect();
  void watch();
  return () => socket.disconnect();
}
