// Who is answered.
import { bareId } from "../../config/channel-access.ts";
import type { ChannelSettings, GroupRule } from "../../config/channels.ts";
import type { Config } from "../../config/schema.ts";
import { type Conversation, topicOf } from "./conversation.ts";

export type Access =
  | { readonly allowed: true; readonly isOwner: boolean; readonly needsMention: boolean }
  /** `remedy` is for the operator, and is left out where the configuration itself shuts the chat. */
  | { readonly allowed: false; readonly remedy?: string; readonly needsMention: boolean };

const ownEntry = <T>(byId: Record<string, T> | undefined, id: string | undefined) =>
  byId && id !== undefined && Object.hasOwn(byId, id) ? byId[id] : undefined;

/** The rule of the chat's topic, then that of its group. An entry of its own takes the place of `"*"`. */
export function rulesOf({ chat, parentId }: Conversation, config: Config) {
  const { groups } = ownEntry(config.channels, chat.channel) ?? {};
  const group = chat.groupId === undefined ? undefined : (ownEntry(groups, chat.groupId) ?? groups?.["*"]);
  const places = [topicOf(chat), chat.to, parentId, "*"];
  const topic = places.map((id) => ownEntry(group?.topics, id)).find((rule) => rule !== undefined);
  return { topic, group };
}

export function accessOf(conversation: Conversation, config: Config): Access {
  const { chat, senderId, senderIds } = conversation;
  const settings: Partial<ChannelSettings> = ownEntry(config.channels, chat.channel) ?? {};
  const { allowFrom = [], owners = [], groups = {}, groupAllowFrom } = settings;
  const names = (list: readonly string[]) => list.some((entry) => isEntryFor(chat.channel, entry, senderIds));
  const admits = (list: readonly string[]) => list.includes("*") || names(list) || names(owners);
  const { topic, group } = rulesOf(conversation, config);
  const mentionRule = [topic, group, groups["*"], settings].find((rule) => rule?.requireMention !== undefined);
  const needsMention = chat.groupId !== undefined && (mentionRule?.requireMention ?? true);
  const refuse = (remedy?: string): Access => ({ allowed: false, remedy, needsMention });
  const judge = (isAllowed: boolean, list: string): Access =>
    isAllowed
      ? { allowed: true, isOwner: names(owners) || names(config.commands.ownerAllowFrom), needsMention }
      : refuse(`To answer them, add "${senderId}" to ${list}.`);
  const section = `channels.${chat.channel}`;

  if (chat.groupId === undefined) {
    return settings.dmPolicy === "disabled" ? refuse() : judge(admits(allowFrom), `${section}.allowFrom`);
  }

  const rules = [topic, group].filter((rule) => rule !== undefined);
  const policy = rules.find((rule) => rule.groupPolicy)?.groupPolicy ?? settings.groupPolicy;
  if ([settings.groupPolicy, policy].includes("disabled") || rules.some(({ enabled }) => enabled === false))
    return refuse();
  if (!group) {
    const onlyListed = Object.keys(groups).length > 0 || (policy === "allowlist" && !groupAllowFrom);
    if (onlyListed && (policy !== undefined || !names(owners))) {
      return refuse(`To answer in that group, add "${chat.groupId}" or "*" to ${section}.groups.`);
    }
  }
  const narrowest = rules.find(listsSenders);
  if (narrowest) {
    const hasRole = narrowest.roles?.some((role) => conversation.senderRoles?.includes(role)) ?? false;
    return judge(
      hasRole || admits(narrowest.allowFrom ?? []),
      `the senders of the group ${chat.groupId} in ${section}`,
    );
  }
  if (groupAllowFrom) return judge(policy === "open" || admits(groupAllowFrom), `${section}.groupAllowFrom`);
  return judge(policy === "open" || admits(allowFrom), `${section}.allowFrom`);
}

function listsSenders({ allowFrom, roles }: GroupRule): boolean {
  return allowFrom !== undefined || Boolean(roles?.length);
}

/** `"*"` names nobody, and so makes nobody an owner. */
export function isEntryFor(channel: string, entry: string, ids: readonly string[]): boolean {
  return (
    entry !== "*" && !entry.startsWith("accessGroup:") && (ids.includes(entry) || ids.includes(bareId(channel, entry)))
  );
}

export function ownersOf(channel: string, { channels, commands }: Config): string[] {
  const bare = (entries: readonly string[] = []) => entries.map((entry) => bareId(channel, entry));
  // One that still has a prefix is another channel's.
  const shared = bare(commands.ownerAllowFrom).filter((id) => !id.includes(":"));
  return [...new Set([...bare(ownEntry(channels, channel)?.owners), ...shared])].filter((id) => id !== "*");
}

/** The senders that a channel's settings let in anywhere, with `*` for anyone. */
export function allowedSenders(settings: Partial<ChannelSettings> = {}): Set<string> {
  const { allowFrom = [], owners = [], groupAllowFrom = [], groups = {}, groupPolicy } = settings;
  const rules = Object.values(groups).flatMap((group) => [group, ...Object.values(group.topics ?? {})]);
  const inGroups = rules.flatMap((rule) => {
    if (listsSenders(rule)) return [...(rule.allowFrom ?? []), ...(rule.roles ?? [])];
    return rule.groupPolicy === "open" && rule.enabled !== false ? ["*"] : [];
  });
  return new Set([...allowFrom, ...owners, ...groupAllowFrom, ...inGroups, ...(groupPolicy === "open" ? ["*"] : [])]);
}
