// OpenClaw spells who is answered differently for each platform. After this, every channel says it in the same keys.
import type { ChannelSettings, GroupRule } from "./channels.ts";
import type { Config } from "./schema.ts";

type Channels = Config["channels"];
type Room = NonNullable<NonNullable<Channels["slack"]>["channels"]>[string];

const PREFIXES: Readonly<Record<string, RegExp>> = {
  telegram: /^((telegram|tg|user|group):)+/i,
  discord: /^((discord|user|channel):)+|^<[@#][!&]?|>$/gi,
  slack: /^((slack|user|channel):)+|^<[@#]|>$/gi,
  whatsapp: /^whatsapp:|@s\.whatsapp\.net$/gi,
  feishu: /^((feishu|lark|user|open_id|chat|group):)+/i,
};

/** An id as the platform gives it, from one as people write it: `tg:42`, `<@U7>` or `+1 (555) 010-0199`. */
export function bareId(channel: string, written: string): string {
  const prefix = Object.hasOwn(PREFIXES, channel) ? PREFIXES[channel] : undefined;
  const id = written.trim().replace(prefix ?? new RegExp(`^${RegExp.escape(channel)}:`), "");
  if (channel === "whatsapp" && /^[\d+() -]+$/.test(id)) return id.replace(/\D/g, "");
  return channel === "slack" ? id.toUpperCase() : id.replace(/^\+/, "");
}

export function unifyAccess({ channels, accessGroups }: Config, isOpenClaws: boolean): void {
  const { defaults, telegram, discord, slack, whatsapp, feishu } = channels;
  delete channels.defaults;
  for (const section of Object.values(channels)) {
    if (!section || !defaults) continue;
    section.dmPolicy ??= defaults.dmPolicy;
    section.groupPolicy ??= defaults.groupPolicy;
    section.groupAllowFrom ??= defaults.groupAllowFrom;
  }

  for (const section of [telegram, discord, slack, whatsapp, feishu]) {
    // OpenClaw wants `allowFrom: ["*"]` beside an open `dmPolicy`, and does not open groups by it.
    const isOpenToDirect = section?.dmPolicy === "open" && section.allowFrom.includes("*");
    if (section && (isOpenClaws || isOpenToDirect)) section.groupPolicy ??= "allowlist";
  }

  if (telegram) fromTelegram(telegram);
  if (discord) fromDiscord(discord);
  if (slack) fromSlack(slack);
  if (feishu) fromFeishu(feishu);
  if (whatsapp && Object.keys(whatsapp.groups).length === 0) whatsapp.groups["*"] = {};
  for (const section of [discord, slack]) {
    if (section?.dm?.allowFrom && section.allowFrom.length === 0) section.allowFrom = section.dm.allowFrom;
    if (section?.dm)
      section.dmPolicy = section.dm.enabled === false ? "disabled" : (section.dmPolicy ?? section.dm.policy);
  }
  // On these, an open policy reaches the groups that are not listed too.
  for (const section of [discord, slack, feishu]) if (section?.groupPolicy === "open") section.groups["*"] ??= {};
  for (const [id, section] of Object.entries(channels)) if (section) expandAccessGroups(id, section, accessGroups);
}

function rekeyed<T>(channel: string, byId: Record<string, T>): Record<string, T> {
  return Object.fromEntries(Object.entries(byId).map(([id, rule]) => [bareId(channel, id), rule]));
}

function ruleOf({ enabled, allow, requireMention, users, roles }: Room): GroupRule {
  return {
    enabled: allow === false ? allow : enabled,
    requireMention,
    allowFrom: users?.length ? users : undefined,
    roles,
  };
}

/** The topic `"*"` holds the defaults of the others. */
function fromTelegram(telegram: ChannelSettings): void {
  telegram.groups = rekeyed("telegram", telegram.groups);
  for (const { topics = {} } of Object.values(telegram.groups)) {
    for (const [id, own] of Object.entries(topics)) topics[id] = { ...topics["*"], ...own };
  }
}

/** A server is a group, and its channels are that group's topics. A server that is listed is open to its members. */
function fromDiscord({ guilds = {}, groups, groupAllowFrom }: NonNullable<Channels["discord"]>): void {
  for (const [id, { channels = {}, ...guild }] of Object.entries(guilds)) {
    const listed = Object.entries(channels).map(([room, rule]) => [room, ruleOf(rule)] as const);
    const topics = listed.length > 0 ? { "*": { enabled: false }, ...Object.fromEntries(listed) } : undefined;
    groups[id] = { ...ruleOf(guild), groupPolicy: groupAllowFrom ? undefined : "open", topics, ...groups[id] };
  }
}

function fromSlack({ channels = {}, groups, groupAllowFrom }: NonNullable<Channels["slack"]>): void {
  for (const [id, own] of Object.entries(rekeyed("slack", channels))) {
    const room = { ...channels["*"], ...own };
    groups[id] = {
      ...ruleOf(room),
      tools: room.tools,
      groupPolicy: groupAllowFrom ? undefined : "open",
      ...groups[id],
    };
  }
}

/** Feishu's `groupAllowFrom` lists groups, not senders, and its `"*"` admits no group by itself. */
function fromFeishu(feishu: NonNullable<Channels["feishu"]>): void {
  const entries = feishu.groupAllowFrom?.map((entry) => bareId("feishu", entry)) ?? [];
  const senders = [...entries.filter((id) => id.startsWith("ou_")), ...(feishu.groupSenderAllowFrom ?? [])];
  const admitted = entries.filter((id) => !id.startsWith("ou_"));
  feishu.groupAllowFrom = senders.length > 0 ? senders : undefined;
  if (admitted.length > 0) feishu.groupPolicy ??= "allowlist";
  if (feishu.groupPolicy === "open") feishu.requireMention ??= false;
  if (feishu.groupPolicy === undefined) return;

  const { "*": usual, ...named } = feishu.groups;
  const shared = { groupPolicy: "open", allowFrom: feishu.groupAllowFrom, ...usual } as const;
  feishu.groups = { "*": feishu.groupPolicy === "open" ? shared : { ...shared, enabled: false } };
  for (const id of [...admitted, ...Object.keys(named)]) feishu.groups[id] = { ...shared, ...named[id] };
}

/** The name stays in its list, where it matches nobody, so that a list of unknown names is not taken for no list. */
function expandAccessGroups(channel: string, section: ChannelSettings, accessGroups: Config["accessGroups"]): void {
  const groups = Object.values(section.groups);
  const rules = [...groups, ...groups.flatMap(({ topics = {} }) => Object.values(topics))];
  const lists = [section.allowFrom, section.groupAllowFrom, ...rules.map(({ allowFrom }) => allowFrom)];
  for (const [name, { members }] of Object.entries(accessGroups)) {
    for (const list of new Set(lists)) {
      if (list?.includes(`accessGroup:${name}`)) list.push(...(members["*"] ?? []), ...(members[channel] ?? []));
    }
  }
}
