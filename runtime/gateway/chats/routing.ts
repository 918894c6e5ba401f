// Which agent answers.
import { defaultAgentOf } from "../../config/agent-settings.ts";
import type { Binding } from "../../config/routing.ts";
import type { Config } from "../../config/schema.ts";
import { isEntryFor, rulesOf } from "./access.ts";
import { type Conversation, type Source, topicOf } from "./conversation.ts";

/** Gives an agent's id, or nothing to leave the choice to the configuration. If it throws, nobody answers. */
export type Route = (source: Source) => string | undefined | Promise<string | undefined>;

/** Undefined if no binding names the chat and there is no default agent. */
export async function agentOf(conversation: Conversation, config: Config, route?: Route): Promise<string | undefined> {
  const chosen = (await route?.(conversation)) ?? rulesOf(conversation, config).topic?.agentId;
  if (chosen !== undefined) return chosen;
  let best = { agentId: defaultAgentOf(config), rank: Infinity };
  for (const { agentId, match } of config.bindings) {
    const rank = rankOf(match, conversation);
    if (rank < best.rank) best = { agentId, rank };
  }
  return best.agentId;
}

/** From the narrowest match to the widest. Of two bindings that match alike, the first wins. */
const RANKS = ["peer", "parent", "any peer", "roles", "guild", "team", "account", "channel"] as const;

function rankOf(match: Binding["match"], conversation: Conversation): number {
  const { channel, accountId, peer, guildId, teamId, roles = [] } = match;
  const { chat, senderRoles } = conversation;
  const byPeer = peer && peerMatch(peer, conversation);
  const fits =
    channel === chat.channel.toLowerCase() &&
    (!peer || byPeer) &&
    (guildId === undefined || guildId === chat.groupId) &&
    (teamId === undefined || teamId === conversation.teamId) &&
    (roles.length === 0 || roles.some((role) => senderRoles?.includes(role)));
  if (!fits) return Infinity;
  const wider =
    roles.length > 0 ? "roles" : guildId ? "guild" : teamId ? "team" : accountId === "*" ? "channel" : "account";
  return RANKS.indexOf(byPeer ?? wider);
}

/** A direct chat goes by its sender's id or its own, and a topic by `<chat>:topic:<topic>`. */
function peerMatch({ kind, id }: NonNullable<Binding["match"]["peer"]>, conversation: Conversation) {
  const { chat, chatIds, senderIds, parentId } = conversation;
  const isDirect = chat.groupId === undefined;
  if (isDirect !== (kind === "direct" || kind === "dm")) return undefined;
  if (id === "*") return "any peer";
  const is = (ids: readonly string[]) => isEntryFor(chat.channel, id, ids);
  const own = [...chatIds, ...(isDirect ? senderIds : [])];
  const topic = topicOf(chat);
  if (is(topic === undefined ? own : own.map((to) => `${to}:topic:${topic}`))) return "peer";
  return is([...own, parentId ?? [], chat.groupId ?? []].flat()) ? "parent" : undefined;
}
