import { setTimeout as sleep } from "node:timers/promises";
import type { REST } from "@discordjs/rest";
import type { SessionInfo } from "@discordjs/ws";
import { timeout } from "../../async/timeout.ts";
import { messageOf, ReactorError } from "../../config/error.ts";
import { proxyAgentFor } from "../proxy.ts";
import type { Receiver } from "../receiver.ts";
import type { Events } from "./events.ts";
import { startRelay } from "./relay.ts";

const HANDSHAKE_MS = 10_000;
/** About five minutes of trying. After that the session's own address may be what is gone. */
const RESUME_ATTEMPTS = 15;

interface Connection {
  readonly core: typeof import("@discordjs/core");
  readonly ws: typeof import("@discordjs/ws");
  readonly rest: REST;
  readonly token: string;
  readonly apiRoot: string;
}

/** Opens the gateway, which the SDK then keeps open and resumes. Resolves with the way to hang up. */
export async function openGateway({ core, ws, rest, token, apiRoot }: Connection, events: Events, receiver: Receiver) {
  const { Guilds, GuildMessages, DirectMessages, MessageContent } = core.GatewayIntentBits;
  const { WebSocketShardEvents: Shard, WebSocketShardStatus: Status } = ws;
  // The SDK's own store is shared by every bot in the process.
  const sessions = new Map<number, SessionInfo | null>();
  let failedDials = 0;
  let state: "opening" | "open" | "closed" = "opening";

  const report = (error: unknown) => state === "open" && receiver.report(explain(error));
  const relay = proxyAgentFor(apiRoot) && (await startRelay(report));
  const route = (url: string) => relay?.addressFor(url) ?? url;

  class Manager extends ws.WebSocketManager {
    override async fetchGatewayInformation(force?: boolean) {
      const information = await super.fetchGatewayInformation(force);
      return { ...information, url: route(information.url) };
    }
  }
  const manager = new Manager({
    token,
    rest,
    intents: Guilds | GuildMessages | DirectMessages | MessageContent,
    handshakeTimeout: HANDSHAKE_MS,
    // After a network error the SDK would give the session up, and with it the messages that a resume replays.
    updateSessionInfo(shard, session) {
      if (session || failedDials === 0 || failedDials > RESUME_ATTEMPTS) sessions.set(shard, session);
    },
    // A shard asks this before it dials. It has no backoff of its own, and between connections it misses `destroy`.
    async retrieveSessionInfo(shard) {
      if (failedDials > 0) await receiver.backOff(failedDials);
      if (state === "closed" || (failedDials > 0 && receiver.signal.aborted)) await new Promise(() => {});
      const session = sessions.get(shard);
      return session ? { ...session, resumeURL: route(session.resumeURL) } : null;
    },
  });
  manager.on(Shard.Hello, () => {
    failedDials = 0;
    events.connecting();
  });
  manager.on(Shard.Ready, ({ user }) => events.identified(user.id));
  manager.on(Shard.Dispatch, events.dispatch);
  manager.on(Shard.Error, report);
  manager.on(Shard.SocketError, (error) => {
    failedDials++;
    report(error);
  });

  async function hangUp() {
    state = "closed";
    // Destroyed in mid-handshake, a shard leaves its socket open with no error handler.
    const dialling = async () => (await manager.fetchStatus()).some((status) => status === Status.Connecting);
    for (let waited = 0; waited <= HANDSHAKE_MS && (await dialling()); waited += 50) await sleep(50);
    await manager.destroy();
    relay?.close();
    await events.close();
  }

  try {
    await timeout(manager.connect(), { ms: 60_000 });
  } catch (error) {
    await hangUp();
    throw explain(error);
  }
  state = "open";
  return hangUp;
}

function explain(error: unknown): ReactorError {
  const detail = messageOf(error);
  if (/disallowed intents/i.test(detail)) {
    const remedy = "Turn on Message Content Intent on the Bot page of the developer portal.";
    return new ReactorError("channel_auth", `Discord does not let this bot read messages. ${remedy}`);
  }
  if (/authentication failed/i.test(detail)) {
    return new ReactorError("channel_auth", "Discord refused the credentials. Check channels.discord.token.");
  }
  return new ReactorError("channel_unavailable", `Discord's gateway could not be reached: ${detail}`);
}
