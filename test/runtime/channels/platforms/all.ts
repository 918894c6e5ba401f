import { DiscordServer } from "./discord.ts";
import { FeishuServer } from "./feishu.ts";
import { SlackServer } from "./slack.ts";
import { TelegramServer } from "./telegram.ts";
import { WhatsAppServer } from "./whatsapp.ts";

export const PLATFORMS = {
  telegram: TelegramServer,
  discord: DiscordServer,
  slack: SlackServer,
  whatsapp: WhatsAppServer,
  feishu: FeishuServer,
};
