import type { Config } from "../config/schema.ts";
import type { Channel } from "./channel.ts";

type Sections = Config["channels"];

const BUILT_IN: Readonly<Record<string, (sections: Sections) => Promise<Channel>>> = {
  telegram: async ({ telegram }) => (await import("./telegram/index.ts")).telegramChannel(telegram),
  discord: async ({ discord }) => (await import("./discord/index.ts")).discordChannel(discord),
  slack: async ({ slack }) => (await import("./slack/index.ts")).slackChannel(slack),
  whatsapp: async ({ whatsapp }) => (await import("./whatsapp/index.ts")).whatsappChannel(whatsapp),
  feishu: async ({ feishu }) => (await import("./feishu/index.ts")).feishuChannel(feishu),
};

/**
 * The enabled channels, not yet started: those `given`, and the built-in ones that have a section and whose id is not
 * taken. No other channel's code is loaded.
 */
export async function configuredChannels({ channels }: Config, given: readonly Channel[] = []): Promise<Channel[]> {
  const builtIn = Object.entries(BUILT_IN)
    .filter(([id]) => channels[id]?.enabled && !given.some((channel) => channel.id === id))
    .map(([, make]) => make(channels));
  return [...(await Promise.all(builtIn)), ...given.filter(({ id }) => channels[id]?.enabled !== false)];
}
