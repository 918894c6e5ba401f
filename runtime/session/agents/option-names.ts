// The options that each call takes. A misspelt one would be ignored, and with it perhaps a restriction.
import type { AgentOptions, RuntimeOptions, SendOptions } from "../../api.ts";
import { refuseUnknown } from "../../config/unknown-options.ts";
import { HOOK_NAMES } from "./hooks.ts";

/** It does not compile unless the names are exactly those of `Options`. */
function namesOf<Options>() {
  return <const Name extends keyof Options & string>(
    names: readonly Name[] & ([keyof Options] extends [Name] ? unknown : { missing: Exclude<keyof Options, Name> }),
  ): readonly string[] => names;
}

const OPTION_NAMES = {
  createRuntime: namesOf<RuntimeOptions>()([
    ...(["config", "stateDir", "tools", "channels", "extensions", "inspect"] as const),
    ...(["onBlockReply", "onResult", "approveToolCall", "charts"] as const),
    ...HOOK_NAMES,
  ]),
  agent: namesOf<AgentOptions>()([
    ...(["workspace", "systemPrompt", "model", "auth", "tools", "toolPolicy", "budget"] as const),
    ...HOOK_NAMES,
  ]),
  send: namesOf<SendOptions>()([
    ...(["messageId", "currentMessageId", "context", "chat", "senderId", "senderName", "senderIsOwner"] as const),
    ...([
      "images",
      "files",
      "model",
      "thinkLevel",
      "authProfileId",
      "streamParams",
      "promptMode",
      "extraSystemPrompt",
    ] as const),
    ...(["timeoutMs", "signal", "onBlockReply", "queueMode", "trigger", "lane", "disableTools", "toolsAllow"] as const),
    ...(["output", "chunking", "enforceFinalTag", "blockReplyBreak", "finalAnswerOnly", "coalesceDelayMs"] as const),
    ...([
      "reasoningLevel",
      "verboseLevel",
      "toolResultFormat",
      "spawnedBy",
      "familyRoot",
      "announce",
      "relays",
    ] as const),
  ]),
};

/** Throws for an option that the call does not take. `more` is for a host that takes these and some of its own. */
export function checkOptionNames(call: keyof typeof OPTION_NAMES, options: unknown, more: readonly string[] = []) {
  refuseUnknown(options, [...OPTION_NAMES[call], ...more]);
}
