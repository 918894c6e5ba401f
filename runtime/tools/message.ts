import type { Channel, Chat } from "../channels/channel.ts";
import { admitMedia } from "../sandbox/media.ts";
import { type BuiltinTool, type ToolResult, type ToolScope, textResult } from "./tool.ts";

const ON_A_MESSAGE = ["react", "edit", "delete", "pin"] as const;

interface Params {
  readonly action: "send" | "reply" | (typeof ON_A_MESSAGE)[number];
  readonly text?: string;
  readonly media?: readonly string[];
  readonly voice?: boolean;
  readonly messageId?: string;
  readonly emoji?: string;
  readonly channel?: string;
  readonly to?: string;
  readonly threadId?: string;
}

interface Target {
  readonly channel: Channel;
  readonly chat: Chat;
  /** Whether this is the chat that the run answers. */
  readonly own: boolean;
}

/** Lets the model act in a chat: its run's own, or any other if the sender is an owner. */
export function messageTool(channels: readonly Channel[]): BuiltinTool<Params> {
  const offered = ON_A_MESSAGE.filter((action) => channels.some(({ actions }) => actions?.[action]));
  return {
    name: "message",
    description:
      "Act in a chat: this one, unless `to` names another. Your answer reaches this chat without this tool; " +
      "if what you sent here is the whole answer, end with NO_REPLY.",
    parameters: {
      type: "object",
      required: ["action"],
      properties: {
        action: { type: "string", enum: ["send", "reply", ...offered] },
        text: { type: "string", description: "Markdown, to send, reply or edit." },
        media: { type: "array", items: { type: "string" }, maxItems: 10, description: "URLs or workspace paths." },
        voice: { type: "boolean", description: "Send audio as a voice note." },
        messageId: { type: "string", description: "To reply and react, the user's message by default." },
        emoji: { type: "string" },
        channel: { type: "string", enum: channels.map(({ id }) => id) },
        to: { type: "string", description: "Another chat's id. For owners only." },
        threadId: { type: "string" },
      },
    },

    async execute(callId, params, signal, _onUpdate, scope) {
      const { action } = params;
      const target = targetOf(params, channels, scope);
      const answersUser = target.own && (action === "reply" || action === "react");
      const current = answersUser ? (scope.request.currentMessageId ?? scope.request.messageId) : undefined;
      if (action === "send") return send(callId, params, undefined, target, scope, signal);

      const messageId = needed(params.messageId || current, "messageId", action);
      if (action === "reply") return send(callId, params, messageId, target, scope, signal);

      const { channel, chat } = target;
      const { actions } = channel;
      if (!actions?.[action]) throw new Error(`The ${channel.id} channel cannot ${action} a message.`);
      if (action === "react") await actions.react?.(chat, messageId, needed(params.emoji, "emoji", action));
      else if (action === "edit") await actions.edit?.(chat, messageId, needed(params.text, "text", action));
      else await actions[action]?.(chat, messageId);
      if (action === "edit" && target.own && params.text) scope.noteSent(params.text);
      return textResult("Done.");
    },
  };
}

/** Models often fill in what they mean to leave out with an empty string, so that counts as left out. */
function targetOf(params: Params, channels: readonly Channel[], { origin, isOwner }: ToolScope): Target {
  const home = origin.chat;
  const id = params.channel || home?.channel || (channels.length === 1 ? channels[0]?.id : undefined);
  // Models know chats by their session keys, such as `telegram:42`.
  const to = params.to?.startsWith(`${id}:`) ? params.to.slice(`${id}:`.length) : params.to;
  const sameChat =
    home !== undefined && id === home.channel && (!to || to === home.to || params.to === origin.sessionKey);
  const own = sameChat && (!params.threadId || params.threadId === home.threadId);
  if (!own && !isOwner) throw new Error("Only an owner may address another chat. Leave out channel, to and threadId.");

  const channel = channels.find((candidate) => candidate.id === id);
  if (!channel) throw new Error(`Set channel to one of: ${channels.map((known) => known.id).join(", ")}.`);
  const thread = params.threadId ? { threadId: params.threadId } : {};
  if (sameChat) return { channel, chat: { ...home, ...thread }, own };
  if (!to) throw new Error(`This run has no ${channel.id} chat of its own, so to is needed.`);
  return { channel, chat: { channel: channel.id, to, ...thread }, own };
}

async function send(
  callId: string,
  { text = "", media = [], voice }: Params,
  replyToId: string | undefined,
  { channel, chat, own }: Target,
  scope: ToolScope,
  signal: AbortSignal,
): Promise<ToolResult> {
  const mediaUrls = await Promise.all(
    media.filter(Boolean).map(async (source) => {
      const admitted = await admitMedia(source, scope.workspace);
      if (!admitted)
        throw new Error(`${source} is neither a web address nor a file in the workspace. Nothing was sent.`);
      return admitted;
    }),
  );
  if (!text.trim() && mediaUrls.length === 0) throw new Error("There is nothing to send. Give text or media.");
  signal.throwIfAborted();

  const id = `${scope.origin.sessionKey}:${scope.origin.runId}:${callId}`;
  const { messageIds, failedMedia = [] } = await channel.send(chat, {
    id,
    text,
    mediaUrls,
    audioAsVoice: voice,
    replyToId,
  });
  const attached = mediaUrls.filter((url) => !failedMedia.some((failed) => failed.url === url));
  if (own) scope.noteSent(text, attached);
  // The model knows its files by their workspace paths, and a local failure's reason may hold the host's.
  const failures = failedMedia.map(({ url, reason }) => {
    const asWritten = media.filter(Boolean)[mediaUrls.indexOf(url)] ?? "a file";
    return `Could not attach ${asWritten}: ${reason.replaceAll(url, asWritten)}`;
  });
  const summary = messageIds.length > 0 ? `Sent. Message ids: ${messageIds.join(", ")}` : "Sent.";
  return textResult([summary, ...failures].join("\n"), { channel: channel.id, to: chat.to, messageIds });
}

function needed(value: string | undefined, name: string, action: string): string {
  if (!value?.trim()) throw new Error(`To ${action}, ${name} is needed.`);
  return value;
}
