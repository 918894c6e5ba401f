// On OpenAI's format, Gemini signs its tool calls in `extra_content`, and refuses a history without those. pi drops them.
import type { Message } from "@earendil-works/pi-ai";
import type { ModelSpec } from "../../models/model.ts";
import { objects } from "./json.ts";

/** What Google says to put on a call that another model made. */
const UNSIGNED = "skip_thought_signature_validator";

/** Puts the signatures that are stored in `messages` back on the calls in the request. */
export function signCalls(payload: Record<string, unknown>, messages: readonly Message[], model: ModelSpec): void {
  // Some servers use the same ids in every message, so each id has a list.
  const stored = Map.groupBy(
    messages
      .flatMap((each) =>
        each.role === "assistant" && each.provider === model.provider && each.model === model.id ? each.content : [],
      )
      .filter((part) => part.type === "toolCall"),
    ({ id }) => id,
  );
  const insists = /^(models\/|google\/)?gemini-[3-9]/.test(model.id);
  for (const message of objects(payload.messages)) {
    // OpenRouter and Copilot carry the signature in fields of their own.
    if (message.reasoning_details || message.reasoning_opaque) continue;
    for (const [nth, call] of objects(message.tool_calls).entries()) {
      const signature = stored.get(String(call.id))?.shift()?.thoughtSignature ?? (insists && nth === 0 && UNSIGNED);
      if (signature) Object.assign(call, { extra_content: { google: { thought_signature: signature } } });
    }
  }
}
