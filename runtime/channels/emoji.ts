import { refusal } from "./calls.ts";

/** Slack and Feishu react by name, each with names of its own. */
const NAMES: Readonly<Record<string, { slack: string; feishu: string }>> = {
  "👍": { slack: "+1", feishu: "THUMBSUP" },
  "👎": { slack: "-1", feishu: "ThumbsDown" },
  "👌": { slack: "ok_hand", feishu: "OK" },
  "👏": { slack: "clap", feishu: "APPLAUSE" },
  "🙏": { slack: "pray", feishu: "THANKS" },
  "👀": { slack: "eyes", feishu: "GLANCE" },
  "❤": { slack: "heart", feishu: "HEART" },
  "🔥": { slack: "fire", feishu: "Fire" },
  "🎉": { slack: "tada", feishu: "PARTY" },
  "✅": { slack: "white_check_mark", feishu: "DONE" },
  "❌": { slack: "x", feishu: "CrossMark" },
  "😊": { slack: "blush", feishu: "SMILE" },
  "😂": { slack: "joy", feishu: "LOL" },
  "🤔": { slack: "thinking_face", feishu: "THINKING" },
};

export const withoutVariation = (emoji: string) => emoji.replaceAll("\ufe0f", "");

export function emojiName(platform: "slack" | "feishu", emoji: string): string {
  const name = NAMES[withoutVariation(emoji)]?.[platform] ?? /^:?([\w+-]+):?$/.exec(emoji)?.[1];
  if (name) return name;
  throw refusal(`Give this emoji by its name, or use one of ${Object.keys(NAMES).join(" ")}.`);
}
