import { lastingOptions, type RunOptions, type RunRequest, type RunResult } from "../../stores/run.ts";
import type { ToolScope } from "../tool.ts";

const MAX_RESULT_CHARS = 20_000;

/** What a child's run came to, for its parent's model. */
export function outcomeOf({ status, payloads, error }: RunResult): string {
  const said = payloads.flatMap(({ text, mediaUrls = [] }) => [text, ...mediaUrls.map((url) => `MEDIA:${url}`)]);
  const text = said.filter(Boolean).join("\n\n");
  // The conclusion comes last.
  const tail =
    text.length > MAX_RESULT_CHARS ? `[…]${text.slice(-MAX_RESULT_CHARS).replace(/^\p{Surrogate}/u, "")}` : text;
  if (status === "answered") return tail;
  const ending = status === "silent" ? "It had nothing to say." : `It did not finish (${error?.code ?? status}).`;
  return tail ? `${tail}\n\n${ending}` : ending;
}

/** The options of the parent's run that will hear the result: the same chat and rights as the run that asked. */
export function announceOptions({ request, isOwner }: ToolScope): RunOptions {
  return {
    ...lastingOptions(request),
    senderIsOwner: isOwner,
    trigger: "session",
    queueMode: "followup",
    relays: (request.relays ?? 0) + 1,
  };
}

/** The message that tells a parent of its child's result. Its id is the same each time, so it is told once. */
export function announcementOf({ announce, spawnedBy }: RunRequest, result: RunResult) {
  if (!announce || spawnedBy === undefined || result.status === "aborted") return undefined;
  const prompt =
    `The subagent ${result.sessionKey} has ended. This is its report, not a message from the user, who has not seen it. ` +
    `Tell the user what matters in it.\n\n${outcomeOf(result)}`;
  return { key: spawnedBy, prompt, options: { ...announce, messageId: `result:${result.runId}` } };
}
