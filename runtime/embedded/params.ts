// From the parameters of one call, as OpenClaw's hosts write them, to the options of `send`.
import type { ThinkLevel } from "../../machines/failure.ts";
import type { Chunking } from "../../streams/reply.ts";
import type { RuntimeOptions, SendOptions } from "../api.ts";
import type { AgentSettings } from "../config/agents.ts";
import { translate } from "../config/openclaw.ts";
import type { Config } from "../config/schema.ts";
import type { Models } from "../models/resolve.ts";
import type { Chat, RunOptions, RunReply, Trigger } from "../stores/run.ts";
import type { EmbeddedCallbacks } from "./callbacks.ts";

/** The parameters that mean here just what they mean to `send`. */
const PASSED_ON = [
  ...["timeoutMs", "authProfileId", "images", "lane", "queueMode", "streamParams", "promptMode", "extraSystemPrompt"],
  ...["disableTools", "toolsAllow", "senderIsOwner", "reasoningLevel", "verboseLevel", "toolResultFormat"],
  ...["enforceFinalTag", "blockReplyBreak", "finalAnswerOnly"],
] as const satisfies readonly (keyof RunOptions)[];

const KNOWN = new Set<string>([
  ...PASSED_ON,
  ...["sessionFile", "sessionId", "sessionKey", "sandboxSessionKey", "workspaceDir", "agentId", "agentDir", "config"],
  ...["provider", "model", "prompt", "runId", "abortSignal", "blockReplyChunking", "thinkLevel", "trigger", "modelRun"],
  ...["messageChannel", "messageProvider", "messageTo", "messageThreadId", "groupId", "currentMessageId", "spawnedBy"],
  ...["senderId", "senderE164", "senderName", "senderUsername", "onBlockReply", "onBlockReplyFlush", "onPartialReply"],
  ...["onReasoningStream", "onToolResult", "onAgentEvent", "onAssistantMessageStart", "coalesceDelayMs"],
] as const satisfies readonly (keyof EmbeddedRunParams)[]);

/** Not `AgentServices`: this file's types are public, and that one would bring pi's along. */
interface KnownAgent {
  readonly config: Config;
  readonly settings: AgentSettings;
  readonly models: Models;
}

export interface EmbeddedSessionParams {
  /** The transcript, which is what identifies the session. */
  readonly sessionFile: string;
  /** The id that a new transcript gets. */
  readonly sessionId?: string;
  readonly sessionKey?: string;
  /** Takes the place of `sessionKey` in deciding whether the run is sandboxed. */
  readonly sandboxSessionKey?: string;
  readonly workspaceDir?: string;
  /** By default `main`, or beside a `workspaceDir` the one of `agents.list` that a key such as `agent:support:…` names. */
  readonly agentId?: string;
  /** The folder of `auth-profiles.json`. */
  readonly agentDir?: string;
  readonly config?: RuntimeOptions["config"];
  readonly provider?: string;
  readonly model?: string;
}

export interface BlockParams {
  /** `maxBlockSize` is another name for `maxChars`. */
  readonly blockReplyChunking?: Partial<Chunking> & {
    readonly maxBlockSize?: number;
    readonly coalesceDelayMs?: number;
  };
  readonly coalesceDelayMs?: number;
}

export interface EmbeddedRunParams
  extends EmbeddedSessionParams,
    EmbeddedCallbacks,
    BlockParams,
    Pick<RunOptions, (typeof PASSED_ON)[number]> {
  readonly prompt: string;
  readonly abortSignal?: AbortSignal;
  /** The list of media is the host's own copy, so that it fits a sender that takes `string[]`. */
  readonly onBlockReply?: (reply: Omit<RunReply, "mediaUrls"> & { mediaUrls?: string[] }) => unknown;
  readonly thinkLevel?: ThinkLevel | "adaptive" | "max";
  readonly trigger?: Trigger | "manual" | "memory" | "overflow";
  /** A bare question to the model: no tools, and the least system prompt. */
  readonly modelRun?: boolean;
  readonly spawnedBy?: string | null;
  readonly currentMessageId?: string | number;
  readonly messageChannel?: string;
  /** Stands in for `messageChannel`. */
  readonly messageProvider?: string;
  readonly messageTo?: string;
  readonly messageThreadId?: string | number;
  readonly groupId?: string | null;
  readonly senderId?: string | null;
  /** Stands in for `senderId`. */
  readonly senderE164?: string | null;
  readonly senderName?: string | null;
  /** Stands in for `senderName`. */
  readonly senderUsername?: string | null;
}

/**
 * Hosts say "none" with `null` or `""`. As a path, the latter would be the folder that the host runs in. A blank sender
 * stays, since it must not make an owner.
 */
export function withoutBlanks<T extends object>(params: T): T {
  const isMeant = ([name, value]: [string, unknown]) =>
    (value !== null && value !== "") || /^(prompt|senderId|senderName)$/.test(name);
  return Object.setPrototypeOf(
    Object.fromEntries(Object.entries(params).filter(isMeant)),
    Object.getPrototypeOf(params),
  );
}

export function ignoredParams(params: EmbeddedRunParams): string[] {
  return Object.entries(params).flatMap(([name, value]) => (value === undefined || KNOWN.has(name) ? [] : name));
}

export function optionsOf(params: EmbeddedRunParams, agent: KnownAgent): SendOptions {
  const { trigger, senderId, senderName, modelRun } = params;
  const given = PASSED_ON.filter((name) => params[name] !== undefined).map((name) => [name, params[name]]);
  return {
    reasoningLevel: "off",
    ...Object.fromEntries(given),
    ...blockSettings(params),
    ...(modelRun && { disableTools: true, promptMode: "none" }),
    model: modelRef(params, agent),
    thinkLevel: translate(".thinkingDefault", params.thinkLevel),
    signal: params.abortSignal,
    trigger: trigger === "manual" || trigger === "memory" || trigger === "overflow" ? "user" : trigger,
    spawnedBy: params.spawnedBy,
    senderId: senderId ?? params.senderE164 ?? senderId,
    senderName: senderName ?? params.senderUsername ?? senderName,
    currentMessageId: params.currentMessageId?.toString(),
    chat: chatOf(params, agent.config),
  };
}

export function blockSettings(params: BlockParams): Pick<RunOptions, "chunking" | "coalesceDelayMs"> {
  const given = params.blockReplyChunking;
  // What is no object goes on as it is, to be refused by name.
  if (typeof given !== "object") return { chunking: given, coalesceDelayMs: params.coalesceDelayMs };
  const { maxBlockSize, maxChars = maxBlockSize, coalesceDelayMs = params.coalesceDelayMs, ...rest } = given;
  return { chunking: { ...rest, maxChars }, coalesceDelayMs };
}

/** Beside a `provider`, the model may still be written as in the configuration: in full, or as an alias. */
export function modelRef({ provider, model }: EmbeddedSessionParams, { models, settings }: KnownAgent) {
  if (!provider) return model;
  const ref = `${provider}/${model ?? ""}`;
  const aliased = Object.entries(settings.models).find(([, { alias }]) => alias && alias === model)?.[0];
  if (aliased?.startsWith(`${provider}/`)) return aliased;
  if (!model?.startsWith(`${provider}/`)) return ref;
  // Some ids do begin with their provider's name, such as `groq/compound`.
  const listed = models.list().map((known) => known.ref);
  return listed.includes(model) && !listed.includes(ref) ? model : ref;
}

/** A key such as `agent:main:telegram:group:7` names the chat too, and that group's tool policy must hold. */
function chatOf(params: EmbeddedRunParams, { channels }: Config): Chat | undefined {
  const { sessionKey = "", messageTo, messageThreadId } = params;
  const channel =
    params.messageChannel ??
    params.messageProvider ??
    sessionKey.split(":").find((part) => Object.hasOwn(channels, part));
  if (channel === undefined && params.groupId === undefined) return undefined;

  // OpenClaw writes its keys in lower case.
  const inKey = /(?:^|:)(?:group|channel):(.+?)(?::(?:topic|thread|sender):|$)/.exec(sessionKey)?.[1];
  const configured = Object.keys(channels[channel ?? ""]?.groups ?? {}).find((id) => id.toLowerCase() === inKey);
  const groupId = params.groupId?.toString() ?? configured ?? inKey;
  return { channel: channel ?? "", to: messageTo?.toString(), threadId: messageThreadId?.toString(), groupId };
}
