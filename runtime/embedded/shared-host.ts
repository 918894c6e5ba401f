// What stands in for a runtime when there is no set-up call. It holds no handle that would keep the process alive.
import { join, resolve } from "node:path";
import type { Session } from "../api.ts";
import { ReactorError } from "../config/error.ts";
import { loadConfig } from "../config/load.ts";
import { type Config, configSchema } from "../config/schema.ts";
import { expandHome, resolveStateDir } from "../config/state-dir.ts";
import { attachDiagnostics } from "../diagnostics/attach.ts";
import { type AgentServices, createAgentServices } from "../session/agents/agent-services.ts";
import { standaloneTools } from "../session/agents/builtins.ts";
import { ignoredKeysWarning } from "../session/answer/notices.ts";
import { EventBus } from "../session/events/event-bus.ts";
import { shield } from "../session/events/guarded.ts";
import { type HandleHost, SessionHandle } from "../session/session-handle.ts";
import { WarmSessions } from "../session/warm-sessions.ts";
import { fileStores } from "../stores/files/file-stores.ts";
import { agentFolder } from "../stores/files/names.ts";
import type { Toolbox } from "../tools/toolbox.ts";
import type { EmbeddedSessionParams } from "./params.ts";

interface SharedHost extends HandleHost {
  readonly drivers: WarmSessions;
  /** Those of the latest call's configuration. */
  readonly limits: Config["session"];
  /** The parameters that have been reported as ignored. */
  readonly reported: Set<string>;
  /** By configuration, least recently used first. */
  readonly agents: Map<string, AgentServices>;
}

/** Beyond this many configurations, the oldest is read afresh when it comes again. */
const MAX_AGENTS = 1000;

const AGENT_IN_KEY = /^agent:(?!main:)([^:]+):/;

const hosts = new Map<string, SharedHost>();

export async function embeddedSession(params: EmbeddedSessionParams, onFlush?: () => unknown) {
  const { sessionFile, sessionKey, sandboxSessionKey, workspaceDir } = params;
  if (typeof sessionFile !== "string") {
    throw new ReactorError("invalid_option", "sessionFile is missing: give the path of the session's transcript.");
  }
  const stateDir = resolveStateDir();
  const host = hostFor(stateDir);
  const file = absolute(sessionFile);
  const sessionId = params.sessionId?.toString();
  const agent = await agentFor(host, stateDir, params);
  Object.assign(host.limits, agent.config.session);
  const bindings = {
    agent: sandboxSessionKey ? sandboxedAs(sandboxSessionKey, agent) : agent,
    sessionId,
    workspaceDir: workspaceDir && absolute(workspaceDir),
    onFlush: onFlush && shield(onFlush, host.bus.reportSubscriber),
  };
  const address = { agentId: agent.id, key: sessionKey ?? sessionId ?? file, file };
  // A warm session has the key that it was woken with, and that decides its prompt, sandbox and history limit.
  const warm = host.drivers.peek(address);
  if (sessionKey && warm && warm.address.key !== sessionKey && !warm.isBusy) await host.drivers.discard(address);
  const session: Session = new SessionHandle(host, address, () => bindings);
  return { session, agent, host };
}

export function reportIgnored({ reported, bus }: SharedHost, params: readonly string[]): void {
  const fresh = params.filter((name) => !reported.has(name));
  for (const name of fresh) reported.add(name);
  if (fresh.length > 0) bus.warn(`These parameters are ignored: ${fresh.join(", ")}.`);
}

function sandboxedAs(sandboxKey: string, agent: AgentServices): AgentServices {
  const workspace: Toolbox["workspace"] = (key, dir, parentKey) =>
    agent.toolbox.workspace(sandboxKey, dir, parentKey ?? key);
  return { ...agent, toolbox: { ...agent.toolbox, workspace } };
}

const absolute = (path: string) => resolve(expandHome(path));

function hostFor(stateDir: string): SharedHost {
  const host = hosts.get(stateDir) ?? openHost(stateDir);
  hosts.set(stateDir, host);
  return host;
}

/** A caller that names all its own folders needs no state folder, which may well be read-only. */
function openHost(stateDir: string): SharedHost {
  const stores = fileStores(stateDir);
  const bus = new EventBus();
  const limits = configSchema.shape.session.parse({});
  const drivers = new WarmSessions({ stores, bus }, limits);
  return { stores, bus, drivers, limits, reported: new Set(), agents: new Map() };
}

/** The configuration comes with every call. It is checked, and its agent built, only when it is one not seen before. */
async function agentFor({ agents, stores, bus }: SharedHost, stateDir: string, params: EmbeddedSessionParams) {
  const { config: source, agentId, sessionKey = "" } = params;
  // A key chooses an agent's settings, but must not move a session away from its files or its keys.
  const named = agentId || !params.workspaceDir ? undefined : AGENT_IN_KEY.exec(sessionKey)?.[1]?.toLowerCase();
  const agentDir = params.agentDir ? absolute(params.agentDir) : named && join(agentFolder(stateDir, "main"), "agent");
  const fromFile = typeof source === "object" ? undefined : await loadConfig(source, stateDir);
  const key = JSON.stringify([agentId ?? "main", named, agentDir, fromFile ?? source]);
  let agent = agents.get(key);
  if (!agent) {
    const { config, file: configFile, ignored } = fromFile ?? (await loadConfig(source, stateDir));
    const id = agentId ?? config.agents.list.find((listed) => listed.id.toLowerCase() === named)?.id ?? "main";
    const builtins = () => standaloneTools(config);
    agent = agents.get(key);
    if (!agent && ignored.length > 0) bus.warn(ignoredKeysWarning(ignored));
    agent ??= createAgentServices({ id, config, configFile, stateDir, agentDir, stores, builtins, warn: bus.warn });
    if (agents.size === 0) {
      const redact = (text: string) => [...agents.values()].reduce((rest, one) => one.profiles.redact(rest), text);
      attachDiagnostics({ lifecycle$: bus.guard(bus.tap$), redact }, config);
    }
  }
  agents.delete(key);
  agents.set(key, agent);
  if (agents.size > MAX_AGENTS) agents.delete(agents.keys().next().value ?? key);
  return agent;
}
