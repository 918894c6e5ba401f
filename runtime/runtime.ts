// Puts a runtime together from a configuration, stores, and somewhere for sessions to run.
import type { Agent, AgentOptions, Run, Runtime, RuntimeOptions, Session } from "./api.ts";
import { recentImagesOf } from "./attachments/recent-images.ts";
import { codeOf, messageOf, ReactorError } from "./config/error.ts";
import type { LoadedConfig } from "./config/load.ts";
import { attachDiagnostics } from "./diagnostics/attach.ts";
import { RequestLog } from "./diagnostics/request-log.ts";
import type { AgentServices, AgentSource } from "./session/agents/agent-services.ts";
import { Agents } from "./session/agents/agents.ts";
import { standaloneTools } from "./session/agents/builtins.ts";
import { checkCharts } from "./session/agents/charts.ts";
import { hooksOf } from "./session/agents/hooks.ts";
import { ignoredKeysWarning } from "./session/answer/notices.ts";
import { Approvals } from "./session/approvals/approvals.ts";
import type { DriverHost, SessionDrivers } from "./session/driver.ts";
import { EventBus, repliesOf } from "./session/events/event-bus.ts";
import { type HandleHost, SessionHandle } from "./session/session-handle.ts";
import { Subagents } from "./session/subagents.ts";
import { UnknownAgentSession } from "./session/unknown-agent.ts";
import { forgetAliases } from "./stores/chat-aliases.ts";
import { forgetPreferences } from "./stores/chat-preferences.ts";
import type { SessionAddress, Stores } from "./stores/stores.ts";
import { cronTool } from "./tools/cron/cron-tool.ts";
import { heartbeatsOf } from "./tools/cron/heartbeat.ts";
import { type Alarm, createScheduler } from "./tools/cron/scheduler.ts";
import { sessionTools } from "./tools/sessions/session-tools.ts";
import type { BuiltinTool } from "./tools/tool.ts";

const DEFAULT_DRAIN_MS = 30_000;

/** What differs between one process on files, a cluster's caller and its workers. */
export interface RuntimeParts extends LoadedConfig {
  readonly stateDir: string;
  readonly stores: Stores;
  drivers(host: DriverHost, servicesOf: (id: string, given?: AgentOptions) => AgentServices): SessionDrivers;
  /** Drives the scheduler in place of a timer. */
  readonly alarm?: Alarm;
  /** More built-in tools, such as a gateway's. */
  readonly builtins?: readonly BuiltinTool[];
}

export function assembleRuntime(options: RuntimeOptions, parts: RuntimeParts): Runtime {
  const { config, stateDir, stores, ignored } = parts;
  const bus = new EventBus();
  const requestLog = new RequestLog(stores, bus.warn);
  if (config.logging.requests) bus.requests.subscribe((request) => requestLog.add(request));
  const { onBlockReply, onResult } = options;
  const driverHost: DriverHost = {
    stores,
    bus,
    onBlockReply,
    onResult,
    charts: checkCharts(options.charts),
    afterRun: (...run) => subagents.afterRun(...run),
    resumeApprovals: () => approvals.resume(),
    onAsked: (asked) => approvals.asked(asked),
    onParked: (address, runId) => void approvals.parked(address, runId),
  };
  const agents = new Agents({ config, sourceOf, busy: () => drivers.busy(), warn: bus.warn });
  const drivers = parts.drivers(driverHost, servicesOf);
  const host: HandleHost = {
    ...driverHost,
    drivers,
    onAbort: (address) => subagents.abort(address),
    async onReset(address) {
      await Promise.all([subagents.deleteDescendants(address), recentImagesOf(stores, address).remove()]);
    },
    onDeleted: (address) => requestLog.erase(address),
    onDelete: (address) =>
      Promise.all([
        scheduler.removeSession(address.agentId, address.key),
        subagents.delete(address),
        forgetPreferences(stores, address),
        forgetAliases(stores, address, config),
        recentImagesOf(stores, address).remove(),
      ]),
  };
  const subagents = new Subagents(host, servicesOf, sessionOf);

  const approvals = new Approvals({
    stores,
    servicesOf,
    driverOf: (address) => drivers.open(address, servicesOf(address.agentId)),
    resume: resumeSession,
    warn: bus.warn,
  });

  /** Sessions whose resuming waits for the host to give their agent its options again. */
  const heldBack = new Map<string, Map<string, SessionAddress>>();
  let closing: Promise<void> | undefined;

  const scheduler = createScheduler({
    stores,
    heartbeats: heartbeatsOf(config),
    warn: bus.warn,
    alarm: parts.alarm,
    isBusy: (agentId, key) =>
      drivers.isBusy?.({ agentId, key }) ?? (drivers.peek({ agentId, key })?.activeRuns().length ?? 0) > 0,
    async send({ agentId, sessionKey: key, prompt, options }) {
      if (await awaitsAgent({ agentId, key }))
        throw new Error(`The agent "${agentId}" has not been given its options.`);
      await sessionOf(agentId, key).send(prompt, options).accepted;
    },
  });

  function servicesOf(id: string, given?: AgentOptions): AgentServices {
    if (given) agents.describe(id, given);
    return agents.services(id);
  }

  function sourceOf(id: string, given: AgentOptions = {}): AgentSource {
    const own = given.tools ?? [];
    const shared = (options.tools ?? []).filter((tool) => !own.some((other) => other?.name === tool?.name));
    return {
      ...options,
      ...given,
      id,
      config,
      configFile: parts.file,
      stateDir,
      stores,
      hooks: hooksOf(options, given),
      tools: [...shared, ...own],
      builtins: (settings) => [
        ...standaloneTools(config),
        ...sessionTools(subagents.tenant(id), settings),
        cronTool(scheduler, settings.userTimezone),
        ...(parts.builtins ?? []),
      ],
      warn: bus.warn,
    };
  }

  function sessionOf(agentId: string, key: string): Session {
    return new SessionHandle(host, { agentId, key }, () => ({ agent: servicesOf(agentId) }));
  }

  function agent(id: string, given?: AgentOptions): Agent {
    if (typeof id !== "string" || !id) throw new ReactorError("invalid_option", "An agent's id is a non-empty string.");
    if (given) agents.describe(id, given);
    if (agents.isCustom(id)) {
      for (const address of heldBack.get(id)?.values() ?? []) void resumeSession(address);
      heldBack.delete(id);
      if (given?.onApproval) approvals.announceHeldBack(id);
    }
    return {
      id,
      session: (key) =>
        agents.isKnown(id) ? sessionOf(id, key) : new UnknownAgentSession(host, { agentId: id, key }, agents),
      sessions: () => stores.list(id),
      profiles: () => servicesOf(id).profiles.status(),
    };
  }

  /** Without its options a tenant's run would get the default keys, tools and workspace. */
  async function awaitsAgent(address: SessionAddress): Promise<boolean> {
    const isGiven = () => agents.isCustom(address.agentId);
    if (isGiven()) return false;
    const [last] = await stores.session(address).inbox.recent(1);
    return last?.request.needsAgent === true && !isGiven();
  }

  /** One damaged session must not keep the others from resuming. */
  async function resumeSession(address: SessionAddress): Promise<Run[]> {
    const { agentId, key } = address;
    try {
      if (!(await awaitsAgent(address)))
        return host.closed ? [] : await drivers.open(address, servicesOf(agentId)).resume();
    } catch (error) {
      // Its latest run did without the options, but an older one that has waited for an approval cannot.
      if (codeOf(error) !== "needs_agent") {
        bus.warn(`The session ${JSON.stringify(key)} could not be resumed: ${messageOf(error)}`);
        return [];
      }
      if (agents.isCustom(agentId)) return resumeSession(address);
    }
    heldBack.getOrInsert(agentId, new Map()).set(key, address);
    bus.warn(`The session ${JSON.stringify(key)} will resume once runtime.agent("${agentId}", options) is called.`);
    return [];
  }

  async function close(timeoutMs: number): Promise<void> {
    host.closed = true;
    await Promise.all([scheduler.stop(), drivers.close(timeoutMs)]);
    approvals.close();
    await Promise.all([agents.close(), requestLog.idle()]);
    await stores.close();
    bus.close();
  }

  const redact = (text: string) => agents.redact(text);

  attachDiagnostics({ lifecycle$: bus.guard(bus.tap$), redact }, config);
  if (ignored.length > 0) bus.warn(ignoredKeysWarning(ignored));
  if (options.inspect) drivers.inspect(options.inspect);
  // Made now, so that a fault in its settings shows here and not in the first run.
  servicesOf("main");

  return {
    config,
    stateDir,
    ignoredKeys: ignored,
    agent,
    session: (key) => sessionOf("main", key),
    sessions: () => stores.list(),
    events$: bus.guard(bus.all$),
    lifecycle$: bus.guard(bus.lifecycle$),
    requests$: bus.guard(bus.requests),
    replies$: bus.guard(repliesOf(bus.tap$)),
    inspect: (observer) => drivers.inspect(observer),
    redact,
    approvals: () => approvals.list(),
    decide: (id, decision) => approvals.decide(id, decision),
    async resume() {
      const resumed = await Promise.all((await stores.unsettled()).map(resumeSession));
      if (!host.closed) await approvals.resume();
      if (!host.closed) scheduler.start();
      return resumed.flat();
    },
    close({ timeoutMs = DEFAULT_DRAIN_MS } = {}) {
      closing ??= close(timeoutMs);
      return closing;
    },
  };
}
