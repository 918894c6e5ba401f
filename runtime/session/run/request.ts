// From what a host passes to `send` to the request that is stored.

import { createHash, hash, randomUUID } from "node:crypto";
import { inspect } from "node:util";
import { THINK_LEVELS } from "../../../machines/failure.ts";
import type { ReplySettings } from "../../../streams/reply.ts";
import { checkReplySettings } from "../../../streams/settings.ts";
import type { AppendedMessage, SendOptions } from "../../api.ts";
import { checkedFiles } from "../../attachments/check-files.ts";
import type { AgentSettings } from "../../config/agents.ts";
import { messageOf, ReactorError } from "../../config/error.ts";
import { refuseUnknown } from "../../config/unknown-options.ts";
import { checkImages } from "../../sandbox/images.ts";
import type { Origin, RunOptions, RunRequest } from "../../stores/run.ts";
import type { SessionAddress } from "../../stores/stores.ts";
import { checkOptionNames } from "../agents/option-names.ts";
import { sessionIdOf } from "../events/run-feed.ts";

const MAX_PROMPT_CHARS = 4_000_000;

const CHOICES = {
  thinkLevel: THINK_LEVELS,
  queueMode: ["followup", "collect", "steer", "interrupt"],
  trigger: ["user", "heartbeat", "cron", "subagent", "session"],
  promptMode: ["full", "minimal", "none"],
} as const;

/** Hosts in plain JavaScript say "none" with `null`. In `context` it is a value, and as a sender it must not make an owner. */
export function withoutNulls(options: SendOptions | undefined): SendOptions {
  if (!options || !Object.values(options).includes(null)) return options ?? {};
  const isMeant = ([name, value]: [string, unknown]) => value !== null || /^(context|sender)/.test(name);
  return Object.fromEntries(Object.entries(options).filter(isMeant));
}

export function requestOf(
  { agentId, key, file }: SessionAddress,
  needsAgent: boolean,
  prompt: string,
  options: SendOptions,
): RunRequest {
  const { signal: _signal, onBlockReply: _callback, output: _schema, ...stored } = options;
  // Platforms' ids are often numbers, and hosts in plain JavaScript pass them as they are.
  const messageId = options.messageId == null ? undefined : String(options.messageId);
  const id = messageId ? idFor(sessionIdOf(agentId, key), messageId) : randomUUID();
  // Nothing finds a transcript of the host's choosing again, but the host's next call.
  const resumable = file === undefined;
  return {
    ...stored,
    messageId,
    ...(messageId && typeof prompt === "string" && { digest: digestOf(prompt) }),
    id,
    prompt,
    receivedAt: Date.now(),
    resumable,
    ...(needsAgent && { needsAgent }),
  };
}

export function originOf(agentId: string, sessionKey: string, request: RunRequest): Origin {
  const { id, trigger = "user", context, chat, senderId, senderName } = request;
  return {
    agentId,
    sessionKey,
    runId: id,
    trigger,
    ...(context !== undefined && { context }),
    ...(chat && { chat }),
    ...(senderId != null && { senderId }),
    ...(senderName != null && { senderName }),
  };
}

/** A run that names no sender is the host's own. */
export function isOwner({ senderIsOwner, senderId, senderName }: RunOptions): boolean {
  return senderIsOwner ?? (senderId === undefined && senderName === undefined);
}

/** Whether a message that came with a known `messageId` has the same words. One that an earlier version stored always has. */
export function isSameMessage(known: RunRequest, sent: RunRequest): boolean {
  return known.digest === undefined || sent.digest === undefined || known.digest === sent.digest;
}

export function otherMessage({ messageId }: RunRequest): ReactorError {
  const remedy = "Give the new text an id of its own, or use session.edit().";
  return new ReactorError(
    "message_conflict",
    `The messageId ${JSON.stringify(messageId)} was sent before with other text. ${remedy}`,
  );
}

/** Enough to tell an edit. It is of the words before any masking, so it is kept short: many texts share each. */
function digestOf(prompt: string): string {
  return hash("sha256", prompt).slice(0, 6);
}

function idFor(sessionId: string, messageId: string): string {
  return createHash("sha256")
    .update(JSON.stringify([sessionId, messageId]))
    .digest("hex")
    .slice(0, 32);
}

function refuse(message: string, code = "invalid_option"): ReactorError {
  return new ReactorError(code, message);
}

/** Throws unless every option is known, and those that say when a run ends, and who hears it, are of their types. */
export function checkControls(options: SendOptions): void {
  checkOptionNames("send", options);
  const { signal, onBlockReply, timeoutMs } = options;
  if (signal != null && !(signal instanceof EventTarget)) throw refuse("signal must be an AbortSignal.");
  if (onBlockReply != null && typeof onBlockReply !== "function") throw refuse("onBlockReply must be a function.");
  if (timeoutMs !== undefined && !(typeof timeoutMs === "number" && timeoutMs > 0)) {
    throw refuse(`timeoutMs must be a number above 0, not ${inspect(timeoutMs)}.`);
  }
}

/** Throws unless the request can be stored and run. */
export function checkRequest(request: RunRequest, settings: AgentSettings): void {
  const { prompt, images, files } = request;
  if (typeof prompt !== "string") throw refuse(`The prompt must be a string, not ${typeof prompt}.`, "empty_prompt");
  checkLength(prompt);
  if (!/\S/.test(prompt) && !images?.length && !files?.length && request.redo?.kind !== "regenerate")
    throw refuse("The prompt is empty. Give some text, an image or a file.", "empty_prompt");
  for (const [name, choices] of Object.entries(CHOICES)) {
    const value = request[name as keyof typeof CHOICES];
    if (value !== undefined && !(choices as readonly string[]).includes(value)) {
      throw refuse(`${name} must be one of ${choices.join(", ")}, not ${JSON.stringify(value)}.`);
    }
  }
  if (images) checkImages(images);
  try {
    checkReplySettings(replySettings(request, settings));
  } catch (error) {
    throw refuse(messageOf(error));
  }
}

export function checkAppended(message: AppendedMessage): void {
  refuseUnknown(message, ["role", "text", "author"]);
  const { role, text, author } = message;
  if (role !== "user" && role !== "assistant") throw refuse(`role must be user or assistant, not ${inspect(role)}.`);
  if (author !== undefined && typeof author !== "string") throw refuse("author must be a string.");
  if (typeof text !== "string" || !/\S/.test(text)) throw refuse("The message has no text.", "empty_prompt");
  checkLength(text);
}

function checkLength({ length }: string): void {
  if (length <= MAX_PROMPT_CHARS) return;
  throw refuse(`The prompt has ${length} characters; the limit is ${MAX_PROMPT_CHARS}.`, "prompt_too_long");
}

/** The request with copies of its `context` and its files, since the host may go on to change its own. */
export function withOwnData(given: RunRequest): RunRequest {
  const request = given.files === undefined ? given : { ...given, files: checkedFiles(given.files) };
  if (request.context === undefined) return request;
  try {
    return { ...request, context: JSON.parse(JSON.stringify(request.context)) };
  } catch (error) {
    throw refuse(`context is stored, so it must be JSON: ${messageOf(error)}`);
  }
}

/** The run's own settings, and the agent's where it has none. */
export function replySettings(request: RunRequest, settings: AgentSettings): ReplySettings {
  return {
    chunking: request.chunking ?? settings.blockStreamingChunk,
    enforceFinalTag: request.enforceFinalTag,
    blockReplyBreak: request.blockReplyBreak ?? settings.blockStreamingBreak,
    finalAnswerOnly: request.finalAnswerOnly,
    coalesceDelayMs: request.coalesceDelayMs ?? settings.blockStreamingCoalesce?.idleMs,
    reasoningLevel: request.reasoningLevel,
    verboseLevel: request.verboseLevel ?? settings.verboseDefault,
    toolResultFormat: request.toolResultFormat,
  };
}
