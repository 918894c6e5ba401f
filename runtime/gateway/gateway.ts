// A host of the public API: it joins chat channels, an HTTP endpoint and paired nodes to a runtime.
import { firstValueFrom, merge, take } from "rxjs";
import type { Runtime, RuntimeOptions } from "../api.ts";
import { waitUpTo } from "../async/timeout.ts";
import type { Chat } from "../channels/channel.ts";
import { defaultAgentOf } from "../config/agent-settings.ts";
import { messageOf, ReactorError } from "../config/error.ts";
import { gatewaySchema } from "../config/gateway.ts";
import { loadConfig, refuseForGateway } from "../config/load.ts";
import { resolveStateDir } from "../config/state-dir.ts";
import { createRuntimeWith } from "../create-runtime.ts";
import { openStores } from "../open-stores.ts";
import { checkOptionNames } from "../session/agents/option-names.ts";
import { type GatewayControl, type GatewayStatus, gatewayTool } from "../tools/gateway.ts";
import { createNodeHub } from "../tools/nodes/hub.ts";
import { nodesTool } from "../tools/nodes/nodes-tool.ts";
import { ChatApprovals } from "./chats/approvals.ts";
import { channelStorage } from "./chats/channel-storage.ts";
import { Connections } from "./chats/connections.ts";
import { Aliases } from "./chats/conversation.ts";
import { createInbound } from "./chats/inbound.ts";
import { Outbound } from "./chats/outbound.ts";
import type { Route } from "./chats/routing.ts";
import { describeRerouted, reroutedChats, reviewJobs } from "./chats/stored-chats.ts";
import type { Transcribe } from "./chats/transcription.ts";
import { configEditor } from "./config/editor.ts";
import { routesFor } from "./http/routes.ts";
import { startHttpServer } from "./http/server.ts";
import { modelOf } from "./model-of.ts";
import { type Observe, Runtimes } from "./runtimes.ts";

const DEFAULT_DRAIN_MS = 30_000;
/** What a channel gets to hang up, and a command's answer to leave, however short the drain. */
const GRACE_MS = 3000;

/** `channels` are the host's own. `onBlockReply` gets only the replies that belong to no chat. */
export interface GatewayOptions extends RuntimeOptions {
  /** Takes the place of `gateway.port`. */
  readonly port?: number;
  /** Hears what the operator should know: a channel's trouble, a stranger turned away, a run that failed. */
  readonly onNotice?: (text: string) => void;
  /** Called with the runtime before it does anything, and with each one that a reload puts in its place. */
  readonly observe?: Observe;
  /** Chooses the agent for a message that is let in, ahead of `bindings`. */
  readonly route?: Route;
  /** Turns a voice note into text, in place of `tools.media.audio`. */
  readonly transcribe?: Transcribe;
}

export interface Gateway {
  /** The address of the HTTP endpoint. */
  readonly url: string;
  /** Without one, the endpoint serves only the health check. */
  readonly hasToken: boolean;
  /** A reload replaces it. */
  readonly runtime: Runtime;
  status(): GatewayStatus;
  /** Reads the configuration again and applies it, all but `gateway`. If it is not valid, nothing changes. */
  reload(): Promise<void>;
  /** Stops listening, lets runs finish, and leaves those unfinished at the deadline for the next start. */
  close(options?: { timeoutMs?: number }): Promise<void>;
}

/** Resolves once it is listening and interrupted runs have resumed. If it rejects, nothing is left running. */
export async function startGateway(options: GatewayOptions = {}): Promise<Gateway> {
  checkOptionNames("createRuntime", options, ["port", "onNotice", "observe", "route", "transcribe"]);
  const { port, onNotice, observe, route, transcribe, ...runtimeOptions } = options;
  const stateDir = resolveStateDir(options.stateDir);
  const { config } = await loadConfig(options.config, stateDir);
  const token = config.gateway.auth.token ?? (process.env.PI_REACTOR_GATEWAY_TOKEN?.trim() || undefined);
  const hub = token === undefined ? undefined : createNodeHub({ token });
  const connections = new Connections(options.channels ?? [], report);
  const stores = await openStores(config, stateDir);
  const startedAt = Date.now();
  let phase: "starting" | "serving" | "stopping" = "starting";
  let reloading: Promise<void> | undefined;
  let closing: Promise<void> | undefined;

  function report(text: string): void {
    try {
      onNotice?.(text);
    } catch {
      // There is nobody left to tell, and the chats must go on.
    }
  }

  const runtimes = new Runtimes(observe);
  const aliases = new Aliases(stores);
  const outbound = new Outbound(connections, aliases, report);
  const approvals = new ChatApprovals({ stores, outbound, aliases, report });
  const onMessage = createInbound({
    runtimes,
    outbound,
    aliases,
    approvals,
    stores,
    route,
    transcribe,
    hooks: options,
    report,
  });
  const control: GatewayControl = { status, reload, ...configEditor(options.config, stateDir, runtimes) };
  const builtins = [gatewayTool(control), ...(hub ? [nodesTool(hub)] : [])];

  function status(): GatewayStatus {
    const channels = connections.states();
    const whole = Object.values(channels).every((state) => state === "listening");
    return {
      status: phase !== "serving" ? phase : whole ? "ok" : "degraded",
      uptimeSeconds: Math.round((Date.now() - startedAt) / 1000),
      channels,
      nodes: hub?.nodes().map(({ name }) => name) ?? [],
    };
  }

  async function onChatMoved(from: Chat, to: Chat): Promise<void> {
    await aliases.rememberMove(from, to);
    await checkJobs();
  }

  function checkJobs(): Promise<void> {
    return reviewJobs(stores, runtimes.current.config, route).catch((error) =>
      report(`Scheduled jobs could not be checked: ${messageOf(error)}`),
    );
  }

  /** Nothing is touched until the new runtime exists. */
  async function applyConfig(): Promise<void> {
    const loaded = await loadConfig(options.config, stateDir);
    const { config, file } = loaded;
    refuseForGateway(loaded, options.channels);
    const channels = await connections.channelsFor(config);
    const runtime = await createRuntimeWith(
      {
        ...runtimeOptions,
        channels,
        onBlockReply: (reply) => (reply.chat ? outbound.deliver(reply.chat, reply) : options.onBlockReply?.(reply)),
        onApproval: (approval) =>
          Promise.all([approvals.announce(approval, runtimes.current), options.onApproval?.(approval)]),
        onResult: (result) => Promise.all([outbound.tellIfFailed(result), options.onResult?.(result)]),
      },
      builtins,
    );
    await runtimes.install(runtime);
    await checkJobs();
    // In a cluster the keys are the workers'.
    if (!config.cluster.databaseUrl)
      await modelOf(runtime, defaultAgentOf(config) ?? "main").catch((error) => report(messageOf(error)));
    await connections.connect(channels, config, (id) => ({
      onMessage,
      onChatMoved,
      storage: channelStorage(stores, id),
    }));
    await reroutedChats(stores, config, route).then(
      (rerouted) => describeRerouted(rerouted, stateDir, file).forEach(report),
      (error) => report(`The stored chats could not be checked: ${messageOf(error)}`),
    );
  }

  async function takeOver(): Promise<void> {
    for (const run of await runtimes.takeOver(DEFAULT_DRAIN_MS)) {
      run.replies$.pipe(take(1)).subscribe(({ chat }) => chat && outbound.follow(chat, run));
      outbound.tellUnread(
        run,
        firstValueFrom(merge(run.replies$, run.result)).then(({ chat }) => chat),
      );
    }
  }

  async function reload(): Promise<void> {
    if (phase !== "serving") throw new ReactorError("closed", `The gateway is ${phase}.`);
    if (reloading) throw new ReactorError("reloading", "The last reload is still letting its runs finish.");
    const applied = applyConfig();
    // Not awaited: the run that asked for the reload is one of those that have to finish.
    reloading = applied
      .catch(() => {})
      .then(takeOver)
      .catch((error) => report(`Runs could not be resumed after the reload: ${messageOf(error)}`))
      .finally(() => {
        reloading = undefined;
      });
    await applied;
    report("The configuration was reloaded.");
  }

  // Before any channel starts, so that a second gateway on this port fails without taking the first one's messages.
  const http = await startHttpServer({
    ...config.gateway,
    port: port ?? config.gateway.port,
    // With no token there is only the health check, which is no reason to keep a second bot from starting.
    anyPortWillDo: !token && port === undefined && config.gateway.port === gatewaySchema.parse({}).port,
    token,
    hub,
    health: () => status().status,
    routes: routesFor(runtimes, control, report),
    report,
  }).catch(async (error) => {
    await stores.close();
    throw error;
  });

  async function close(timeoutMs: number): Promise<void> {
    phase = "stopping";
    await waitUpTo(GRACE_MS, connections.close());
    await runtimes.close(timeoutMs);
    await reloading;
    await waitUpTo(GRACE_MS, outbound.idle());
    outbound.close();
    await hub?.close();
    await Promise.all([http.close(), stores.close()]);
  }

  try {
    await applyConfig();
    await takeOver();
  } catch (error) {
    await close(0);
    throw error;
  }
  phase = "serving";

  return {
    url: http.url,
    hasToken: token !== undefined,
    get runtime() {
      return runtimes.current;
    },
    status,
    reload,
    close({ timeoutMs = DEFAULT_DRAIN_MS } = {}) {
      closing ??= close(timeoutMs);
      return closing;
    },
  };
}
