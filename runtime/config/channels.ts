import { z } from "zod";
import { count, positive } from "./values.ts";

/** A longer number has lost digits by the time it is parsed, and would name somebody else. */
export const platformId = z
  .union([z.string().min(1), z.number()])
  .refine((value) => typeof value === "string" || Number.isSafeInteger(value), "write an id this long in quotes")
  .transform(String);

const secret = z.string().trim().min(1).optional();

const toolNames = z.array(z.string()).optional();

const tools = z.strictObject({ allow: toolNames, deny: toolNames, ask: toolNames }).optional();

/** Sender ids, or `*` for anyone. */
const senders = z.array(platformId);

const dmPolicy = z.enum(["pairing", "allowlist", "open", "disabled"]).optional();

const groupPolicy = z.enum(["allowlist", "open", "disabled"]).optional();

/** Who is answered in a group, or in one of its topics. */
const rule = z.strictObject({
  enabled: z.boolean().optional(),
  /** Unless this is false, the bot answers in a group only when mentioned or replied to. */
  requireMention: z.boolean().optional(),
  groupPolicy,
  allowFrom: senders.optional(),
  /** Whoever has one of these is answered, beside those of `allowFrom`. */
  roles: z.array(platformId).optional(),
});

export type GroupRule = z.output<typeof rule>;

const group = rule.extend({
  tools,
  /** By topic id, or `*` for the others. */
  topics: z.record(z.string(), rule.extend({ agentId: z.string().min(1).optional() })).optional(),
});

/** Any channel has these, a host's own too. None of them bears on the connection to the platform. */
const access = {
  allowFrom: senders.default([]),
  owners: senders.default([]),
  dmPolicy,
  groupPolicy,
  /** Takes the place of `allowFrom` in groups. */
  groupAllowFrom: senders.optional(),
  requireMention: z.boolean().optional(),
  /** By group id, or `*` for the others. */
  groups: z.record(z.string(), group).default({}),
  historyLimit: count.optional(),
  dmHistoryLimit: count.optional(),
  /** Whether an answer is shown while it is written, where the platform can. */
  streaming: z.union([z.boolean(), z.literal("off").transform(() => false)]).default(true),
  mediaMaxMb: z.number().positive().optional(),
};

const anyChannel = z.looseObject({ enabled: z.boolean().default(true), ...access });

export type ChannelSettings = z.output<typeof anyChannel>;

/** Those of a channel's settings that its connection depends on. */
export function connectionOf(section: object = {}): object {
  const others = [...Object.keys(access), "dm", "guilds", "channels", "groupSenderAllowFrom"];
  return Object.fromEntries(Object.entries(section).filter(([key]) => !others.includes(key)));
}

// OpenClaw's words for Discord and Slack, which channel-access.ts turns into those above.
const dm = z
  .strictObject({ enabled: z.boolean().optional(), policy: dmPolicy, allowFrom: senders.optional() })
  .optional();
const room = rule
  .pick({ enabled: true, requireMention: true, roles: true })
  .extend({ allow: z.boolean().optional(), users: senders.optional() });
const guilds = z.record(z.string(), room.extend({ channels: z.record(z.string(), room).optional() })).optional();

const platform = (apiRoot: string) => ({
  ...anyChannel.shape,
  apiRoot: z
    .url({ protocol: /^https?$/ })
    .transform((url) => url.replace(/\/+$/, ""))
    .default(apiRoot),
  /** Lets a reply's media come from private addresses. */
  allowPrivateMedia: z.boolean().default(false),
});

const webhook = (port: number, path: string) => ({
  webhookHost: z.string().min(1).default("127.0.0.1"),
  webhookPort: positive.max(65_535).default(port),
  webhookPath: z.string().startsWith("/").default(path),
});

// Credentials are optional here, since a host with its own Telegram code may still set `historyLimit`.
export const telegramSchema = z.strictObject({ ...platform("https://api.telegram.org"), botToken: secret });

export const discordSchema = z.strictObject({ ...platform("https://discord.com/api"), token: secret, dm, guilds });

export const slackSchema = z.strictObject({
  ...platform("https://slack.com/api"),
  botToken: secret,
  appToken: secret,
  dm,
  channels: z.record(z.string(), room.extend({ tools })).optional(),
});

export const whatsappSchema = z.strictObject({
  ...platform("https://graph.facebook.com/v27.0"),
  ...webhook(8788, "/whatsapp"),
  token: secret,
  phoneNumberId: platformId.optional(),
  appSecret: secret,
  verifyToken: secret,
});

export const feishuSchema = z.strictObject({
  ...platform("https://open.feishu.cn"),
  appId: secret,
  appSecret: secret,
  groupSenderAllowFrom: senders.optional(),
});

export const channelsSchema = z
  .object({
    /** Only its policies and `groupAllowFrom` are read, and once loaded it is gone. */
    defaults: z.strictObject(anyChannel.shape).optional(),
    telegram: telegramSchema.optional(),
    discord: discordSchema.optional(),
    slack: slackSchema.optional(),
    whatsapp: whatsappSchema.optional(),
    feishu: feishuSchema.optional(),
  })
  .catchall(anyChannel.optional());
