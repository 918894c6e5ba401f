// From the agents as they are written, in `agents.list` or `agents.entries`, to one list with nothing left to inherit.
import { join } from "node:path";
import { modelChoice } from "./agent-settings.ts";
import type { ConfigInput } from "./schema.ts";
import { isRecord } from "./values.ts";

type Agents = NonNullable<ConfigInput["agents"]>;
type Listed = NonNullable<Agents["list"]>[number];

/** Takes a configuration that is known to be valid. */
export function withAgentList({ agents = {}, ...rest }: ConfigInput, isOpenClaws: boolean): unknown {
  const { entries = {}, list = [], defaults = {} } = agents;
  const keyed = Object.entries(entries).map(([id, entry]): Listed => ({ ...entry, id }));
  const defaultId = chooseDefault(agents, keyed, isOpenClaws);
  const beating = defaults.heartbeat?.agentId ?? (keyed.length > 0 ? defaultId : undefined);
  const mayBeat = (id: string) => id === beating || (beating === undefined && keyed.length === 0);
  const bound = new Set(rest.bindings?.map(({ agentId }) => agentId));

  function settle(agent: Listed) {
    const isKeyed = keyed.includes(agent);
    const base = { ...defaults, model: modelChoice(defaults.model) };
    // An agent for other people must not be handed the owner's files for want of a `workspace` of its own.
    const isApart = agent.id !== (defaultId ?? "main") && (isKeyed || bound.has(agent.id));
    if (isApart) base.workspace &&= join(base.workspace, agent.id);
    if (!agent.heartbeat && !mayBeat(agent.id)) base.heartbeat = undefined;
    // In OpenClaw an entry that names its model is sent to no other.
    if (isKeyed && agent.model) base.model = { primary: base.model.primary };
    const model = agent.model || defaults.model ? { ...base.model, ...modelChoice(agent.model) } : undefined;
    return overlay(base, { ...agent, model, default: agent.id === defaultId });
  }

  return {
    ...rest,
    agents: {
      defaults: mayBeat("main") ? defaults : { ...defaults, heartbeat: undefined },
      list: [...list, ...keyed].map(settle),
      ownership: defaultId === undefined ? "explicit" : undefined,
    },
  };
}

function chooseDefault(
  { list = [], defaults, ownership }: Agents,
  keyed: readonly Listed[],
  isOpenClaws: boolean,
): string | undefined {
  const all = [...list, ...keyed];
  const isExplicit = ownership === "explicit";
  const named = (isExplicit ? defaults?.systemAgent?.agentId : undefined) ?? all.find((agent) => agent.default)?.id;
  if (named !== undefined) return all.find(({ id }) => id === named)?.id;
  if (all.length === 0 || (keyed.length === 0 && !isExplicit && !isOpenClaws)) return "main";
  if (all.length === 1) return all[0]?.id;
  return isExplicit ? undefined : all.find(({ id }) => id === "main")?.id;
}

/** Objects merge key by key. Lists and other values replace. */
function overlay(base: unknown, top: unknown): unknown {
  if (!isRecord(base) || !isRecord(top)) return top;
  const merged = Object.entries(top).map(([key, value]) => [key, overlay(base[key], value)]);
  return { ...base, ...Object.fromEntries(merged) };
}
