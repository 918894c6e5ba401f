import { type AssistantMessage, parseJsonWithRepair } from "@earendil-works/pi-ai";
import type { Failure } from "../../../machines/failure.ts";
import { describeFailure } from "../../models/classify.ts";
import type { WireResult } from "./exchange.ts";

const LENGTH: Failure = { reason: "length", message: "The model reached its output limit." };
const REFUSAL: Failure = { reason: "content_filter", message: "The provider refused to answer (content filter)." };

export interface Evidence {
  /** pi's account of the call. */
  readonly message: AssistantMessage;
  /** The wire's, which counts for more. */
  readonly wire: WireResult | undefined;
  /** Each tool call's arguments as they arrived, before pi mended them. */
  readonly toolArguments: Iterable<string>;
  readonly secrets: readonly string[];
}

/** Why the call failed, or nothing if it gave a whole answer. */
export function judgeCall({ message, wire, toolArguments, secrets }: Evidence): Failure | undefined {
  if (wire?.kind === "error") return classify(wire, secrets);
  if (wire?.kind === "broken") return { reason: "timeout", message: withoutSecrets(wire.text, secrets) };
  if (wire?.finish === "refusal") return REFUSAL;
  if (wire?.finish === "length" || message.stopReason === "length") return LENGTH;
  if (message.stopReason === "error" || message.stopReason === "aborted") {
    return classify({ text: message.errorMessage ?? "The model call failed." }, secrets);
  }
  // Bedrock does not go through the wire, but its usage comes only after its stop reason.
  if (message.api === "bedrock-converse-stream" && message.usage.totalTokens === 0) {
    return { reason: "timeout", message: "The stream ended before the answer did." };
  }
  if (![...toolArguments].every(isWhole)) {
    return { reason: "unknown", message: "The model sent a tool call whose arguments are not complete JSON." };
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
    const asWord = new RegExp(`(?<![\\w-])${secret.replace(/\W/g, "\\$&")}(?![\\w-])`, "g");
    return secret ? rest.replace(asWord, "[redacted]") : rest;
  }, text);
}

function isWhole(json: string): boolean {
  try {
    if (json.trim() !== "") parseJsonWithRepair(json);
    return true;
  } catch {
    return false;
  }
}
