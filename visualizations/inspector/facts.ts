import { errorGist } from "../error-gist.ts";
import type { InspectedEvent, Redact } from "./inspected-runtime.ts";
import type { Fact } from "./protocol.ts";
import { clipped, redactedJson } from "./secrets.ts";

/** What the page is told of an event, if anything. Fields are named one by one, so a host's `context` is never among them. */
export function factOf(event: InspectedEvent, redact: Redact): Fact | undefined {
  const argsOf = ({ args }: { args: unknown }) => clipped(redactedJson(args ?? {}, redact), redact);
  switch (event.type) {
    case "run_queued":
      return { type: "queued", trigger: event.trigger };
    case "run_start":
      return { type: "started" };
    case "state":
      return { type: "state", state: event.state };
    case "call_start": {
      const { provider, model, profileId, purpose, thinkLevel } = event;
      return { type: "call_start", model: `${provider}/${model}`, profileId, purpose, thinkLevel };
    }
    case "call_end": {
      const { outcome, status, error, usage, cost } = event.call;
      const tokens = {
        input: usage.input,
        output: usage.output,
        cached: usage.cacheRead,
        cacheWritten: usage.cacheWrite,
      };
      const words = error ? { error: clipped(error, redact), gist: clipped(errorGist(error), redact) } : {};
      return { type: "call_end", outcome, status, ...words, ...tokens, cost };
    }
    case "tool_execution_start":
      return { type: "tool_start", callId: event.toolCallId, name: event.toolName, args: argsOf(event) };
    case "approval":
      return {
        type: "approval",
        callId: event.approval.callId,
        name: event.approval.tool,
        args: argsOf(event.approval),
      };
    case "tool_execution_end": {
      const { toolCallId: callId, toolName: name, isError } = event;
      return { type: "tool_end", callId, name, text: clipped(event.text, redact), isError };
    }
    case "compaction_start":
      return { type: "compaction_start", reason: event.reason };
    case "compaction_end":
      return { type: "compaction_end", compacted: event.compacted };
    case "notice":
      return { type: "notice", kind: event.notice.kind, text: clipped(event.notice.text, redact) };
    case "reply": {
      const { text, mediaUrls = [], audioAsVoice, replyToId } = event.reply;
      const extras = mediaUrls.map((url) => `media ${clipped(url, redact)}`);
      if (audioAsVoice) extras.push("as voice");
      if (replyToId) extras.push(`in reply to ${replyToId}`);
      return { type: "reply", text: clipped(text, redact), extras, place: event.reply.seq };
    }
    case "run_end": {
      const { status, error } = event.result;
      const why = error && clipped(`${error.code}: ${errorGist(error.message)}`, redact);
      return { type: "ended", status, error: why, undelivered: error?.undelivered?.length };
    }
    default:
      return undefined;
  }
}
