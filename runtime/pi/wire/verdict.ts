import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { Failure } from "../../../machines/failure.ts";
import { describeFailure } from "../../models/classify.ts";
import type { WireResult } from "./exchange.ts";
import { BROKEN_ARGUMENTS } from "./formats/tool-calls.ts";

const LENGTH: Failure = { reason: "length", message: "The model reached its output limit." };
const REFUSAL: Failure = { reason: "content_filter", message: "The provider refused to answer (content filter)." };

export interface Evidence {
  /** pi's account of the call. */
  readonly message: AssistantMessage;
  /** The wire's, which counts for more. */
  readonly wire: WireResult | undefined;
  /** The optional fields that the request had. */
  readonly fields: readonly string[];
  readonly secrets: readonly string[];
  /** The messages that were sent. */
  readonly sent: readonly unknown[];
}

/** Why the call failed, or nothing if it gave a whole answer. */
export function judgeCall({ message, wire, fields, secrets, sent }: Evidence): Failure | undefined {
  const conversation = [sent, message.content];
  if (wire?.kind === "error") return classify({ ...wire, fields, conversation }, secrets);
  if (wire?.kind === "failed") return { ...wire.failure, message: withoutSecrets(wire.failure.message, secrets) };
  if (wire?.kind === "broken") return { reason: "timeout", message: withoutSecrets(wire.text, secrets) };
  if (wire?.finish === "refusal") return REFUSAL;
  if (wire?.finish === "length" || message.stopReason === "length") return LENGTH;
  if (message.stopReason === "error" || message.stopReason === "aborted") {
    return classify({ text: message.errorMessage ?? "The model call failed.", fields, conversation }, secrets);
  }
  // Bedrock does not go through the wire, but its usage comes only after its stop reason.
  if (message.api === "bedrock-converse-stream" && message.usage.totalTokens === 0) {
    return { reason: "timeout", message: "The stream ended before the answer did." };
  }
  if (message.content.some((part) => part.type === "toolCall" && part.argumentsError)) {
    return BROKEN_ARGUMENTS;
  }
  return undefined;
}

function classify(error: Omit<Parameters<typeof describeFailure>[0], "now">, secrets: readonly string[]): Failure {
  const now = Date.now();
  const failure = describeFailure({ ...error, now });
  const text = withoutSecrets(error.text, secrets);
  // The reason comes from the untouched text, since a local server's key may be an ordinary word such as "none".
  return text === error.text ? failure : { ...failure, message: describeFailure({ ...error, text, now }).message };
}

function withoutSecrets(text: string, secrets: readonly string[]): string {
  return secrets.reduce((rest, secret) => {
    if (secret.length >= 8) return rest.replaceAll(secret, "[redacted]");
    const asWord = new RegExp(`(?<![\\w-])${RegExp.escape(secret)}(?![\\w-])`, "g");
    return secret ? rest.replace(asWord, "[redacted]") : rest;
  }, text);
}
