// Makes a model call's request fit to be shown and kept: it is left with no key.
import type { CallFacts, ModelRequest, ModelResponse } from "../../diagnostics/model-request.ts";
import type { CallOutcome } from "../../pi/ask.ts";
import type { OutgoingRequest } from "../../pi/wire/transport.ts";

type Redact = (text: string) => string;

/** A proxy may take its key in a header of any name. */
const PUBLIC_HEADER = /^(accept|content-type|user-agent|anthropic-(beta|version)|openai-beta|x-stainless-.*)$/i;

export function shownRequest(
  { agentId, sessionKey, runId, provider, model, profileId, purpose }: CallFacts,
  { url, headers, body }: OutgoingRequest,
  outcome: Promise<CallOutcome>,
  redact: Redact,
): ModelRequest {
  const shown = Object.entries(headers).map(([name, value]) => [name, PUBLIC_HEADER.test(name) ? value : "[redacted]"]);
  return {
    ...{ agentId, sessionKey, runId, provider, model, profileId, purpose },
    at: Date.now(),
    url: redact(
      url.replace(/(?<=\/\/)[^/]*@/, "").replace(/(?<=[?&](?!alt=|api-version=)[^=&]*=)[^&]*/g, "[redacted]"),
    ),
    headers: Object.fromEntries(shown),
    body: redactStrings(typeof body === "string" ? body : Buffer.concat(body).toString(), redact),
    response: outcome.then((ended) => JSON.parse(redactStrings(JSON.stringify(responseOf(ended)), redact))),
  };
}

function responseOf({ message: { content }, failure }: CallOutcome): ModelResponse {
  return {
    text: content.flatMap((part) => (part.type === "text" ? part.text : [])).join(""),
    reasoning: content.flatMap((part) => (part.type === "thinking" ? part.thinking : [])).join(""),
    toolCalls: content.flatMap((part) =>
      part.type === "toolCall" ? { id: part.id, name: part.name, arguments: part.arguments } : [],
    ),
    resetAt: failure?.resetAt,
  };
}

/** String by string, the names of fields too, since the escapes of JSON could disguise a secret. */
function redactStrings(json: string, redact: Redact): string {
  const value = JSON.parse(json, (_name, part) => {
    if (typeof part === "string") return redact(part);
    if (Array.isArray(part) || !(part instanceof Object)) return part;
    return Object.fromEntries(Object.entries(part).map(([name, field]) => [redact(name), field]));
  });
  return JSON.stringify(value);
}
