import type { WSClient } from "@larksuiteoapi/node-sdk";
import { timeout } from "../../async/timeout.ts";
import { ReactorError } from "../../config/error.ts";
import { proxyAgentFor } from "../proxy.ts";
import type { Receiver } from "../receiver.ts";
import { silentLogger } from "../silent-logger.ts";
import type { FeishuEvent, FeishuPress } from "./inbound.ts";
import type { App, OpenApi } from "./open-api.ts";

const LIVENESS = { handshakeTimeoutMs: 10_000, wsConfig: { pingTimeout: 30 } };

/**
 * Opens the long connection, which the SDK then keeps open. Resolves with the way to hang up.
 * `take` says whether an event may be acknowledged.
 */
export async function openSocket(
  { appId, appSecret, apiRoot }: App,
  { sdk, call }: OpenApi,
  receiver: Receiver,
  take: { message(event: FeishuEvent): Promise<boolean>; press(event: FeishuPress): Promise<boolean> },
): Promise<() => Promise<void>> {
  const { lark } = await sdk();
  // The SDK answers a throw with status 500, and Feishu sends the event again.
  const acknowledge = async (stored: Promise<boolean>) => {
    if (!(await stored)) throw new Error("The message was not stored.");
  };
  const eventDispatcher = new lark.EventDispatcher({ logger: silentLogger }).register({
    "im.message.receive_v1": (event: FeishuEvent) => acknowledge(take.message(event)),
    "card.action.trigger": (event: FeishuPress) => acknowledge(take.press(event)),
  });

  let socket: WSClient | undefined;
  const hangUp = async () => socket?.close();
  const ready = new Promise<void>((onReady, reject) => {
    const onError = (error: Error) => {
      reject(error);
      receiver.report(new ReactorError("channel_unavailable", `Feishu's connection gave up: ${error.message}`));
    };
    const app = { appId, appSecret, domain: apiRoot, agent: proxyAgentFor(apiRoot), logger: silentLogger };
    socket = new lark.WSClient({ ...app, ...LIVENESS, onReady, onError });
    socket.start({ eventDispatcher }).catch(reject);
  });
  await call(() => timeout(ready, { ms: 60_000 })).catch(async (error) => {
    await hangUp();
    throw error;
  });
  return hangUp;
}
