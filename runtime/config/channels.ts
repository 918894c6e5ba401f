import { z } from "zod";
import { count, positive } from "./values.ts";

/** A longer number has lost digits by the time it is parsed, and would name somebody else. */
const id = z
  .union([z.string().min(1), z.number()])
  .refine((value) => typeof value === "string" || Number.isSafeInteger(value), "write an id this long in quotes")
  .transform(String);

const secret = z.string().trim().min(1).optional();

const toolNames = z.array(z.string()).optional();

const group = z.strictObject({
  /** Unless this is false, the bot answers in a group only when mentioned or replied to. */
  requireMention: z.boolean().optional(),
  tools: z.strictObject({ allow: toolNames, deny: toolNames }).optional(),
});

/** Any channel has these, a host's own too. */
const access = {
  enabled: z.boolean().default(true),
  /** Sender ids, or `*` for anyone. */
  allowFrom: z.array(id).default([]),
  owners: z.array(id).default([]),
  /** By group id, or `*` for the others. */
  groups: z.record(z.string(), group).default({}),
  historyLimit: count.optional(),
  dmHistoryLimit: count.optional(),
};

const platform = (apiRoot: string) => ({
  ...access,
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

export const discordSchema = z.strictObject({ ...platform("https://discord.com/api"), token: secret });

export const slackSchema = z.strictObject({ ...platform("https://slack.com/api"), botToken: secret, appToken: secret });

export const whatsappSchema = z.strictObject({
  ...platform("https://graph.facebook.com/v27.0"),
  ...webhook(8788, "/whatsapp"),
  token: secret,
  phoneNumberId: id.optional(),
  appSecret: secret,
  verifyToken: secret,
});

export const feishuSchema = z.strictObject({ ...platform("https://open.feishu.cn"), appId: secret, appSecret: secret });

export const channelsSchema = z
  .object({
    telegram: telegramSchema.optional(),
    discord: discordSchema.optional(),
    slack: slackSchema.optional(),
    whatsapp: whatsappSchema.optional(),
    feishu: feishuSchema.optional(),
  })
  .catchall(z.looseObject(access).optional());
