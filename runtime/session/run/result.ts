import type { Ending, Failed, Fault } from "../../../machines/ending.ts";
import { exactText } from "../../../streams/exact-text.ts";
import type { CompactResult } from "../../api.ts";
import { messageOf, ReactorError } from "../../config/error.ts";
import { totalCost } from "../../models/cost.ts";
import type { ModelCall, Origin, RunError, RunMeta, RunReply, RunResult, Usage } from "../../stores/run.ts";

const UNAVAILABLE = "The model is not available right now. Please try again in a moment.";
const NOT_SET_UP = "I am not set up properly, so I cannot answer. Please tell whoever runs me.";

/** For each code: what a chat user is told, and whether sending the message again may help. */
const EXPLANATIONS: Record<string, readonly [userMessage: string, retryable: boolean]> = {
  rate_limit: ["I am getting too many requests right now. Please try again in a little while.", true],
  quota: ["My usage allowance has run out. Please tell whoever runs me.", false],
  auth: ["The model provider did not accept my credentials. Please tell whoever runs me.", false],
  overloaded: [UNAVAILABLE, true],
  unknown: [UNAVAILABLE, true],
  timeout: ["The model stopped responding. Please try again.", true],
  empty_reply: ["The model gave no answer. Please try again.", true],
  context_overflow: ["This is more than I can take in. Please send less.", false],
  thinking_unsupported: [NOT_SET_UP, false],
  model_not_found: [NOT_SET_UP, false],
  invalid_request: ["The model could not process this. If it happens again, please tell whoever runs me.", false],
  unsupported_field: [NOT_SET_UP, false],
  loop: ["I kept repeating myself, so I stopped. Please try again, perhaps in other words.", true],
  response_too_large: ["My answer grew far too large, so I stopped. Please try again.", true],
  invalid_output: ["I could not put my answer into the form that was asked for. Please try again.", true],
  call_refused: ["I am not allowed to answer right now.", false],
  content_filter: ["The model's content filter blocked this, so I cannot answer it.", false],
  truncated: ["My answer got too long and was cut off. Ask me to go on, or for a shorter one.", false],
  budget: ["This took more steps than I am allowed, so I stopped. Ask me to go on if you like.", false],
  deadline: ["This took too long, so I stopped. Please try again.", true],
  delivery: ["Part of my answer could not be sent.", false],
  crashed: ["I kept running into trouble with this message, so I have given up on it.", false],
  storage: ["I could not save our conversation, so I stopped. Please try again later.", true],
  lease_lost: ["I was interrupted. If no answer follows, please try again.", false],
  queue_full: ["I am still working through your earlier messages. Please try again in a moment.", true],
  closed: ["I am shutting down. Please try again in a moment.", true],
  message_conflict: ["I have already taken in an earlier version of that message. Please send it as a new one.", false],
  rejected: ["I cannot take this message.", false],
  empty_prompt: ["Your message was empty.", false],
  prompt_too_long: ["Your message is too long for me. Please send less.", false],
  transform: ["Something went wrong on my side, so I could not send my answer.", false],
  internal: ["Something went wrong on my side. Please try again.", true],
};

/** What a chat user is told instead when the cause may lie in earlier messages. */
const START_AFRESH: Record<string, string> = {
  context_overflow: "This is more than I can take in. Please send less, or start a new conversation.",
  invalid_request: "The model could not process this conversation. Starting a new one may help.",
};

export function failureOf(error: unknown): Failed {
  return { status: "failed", code: error instanceof ReactorError ? error.code : "internal", message: messageOf(error) };
}

export function faultOf(error: unknown): Fault {
  const { code, message } = failureOf(error);
  return { type: "fault", code, message };
}

/** Whether an abort or the time limit ended it. */
export function wasCutShort(ending: Ending): boolean {
  return ending.status === "aborted" || (ending.status === "failed" && ending.code === "deadline");
}

/** What became of a run. One that never started has only its ending. */
export interface RunFacts {
  readonly ending: Ending;
  readonly startedAt: number;
  readonly replies?: readonly RunReply[];
  readonly undelivered?: readonly RunReply[];
  readonly output?: unknown;
  readonly calls?: readonly ModelCall[];
  readonly timings?: RunMeta["timings"];
  readonly agentMeta?: Partial<RunMeta["agentMeta"]>;
  /** What the `message` tool sent to the run's own chat. Media alone leaves no text. */
  readonly sent?: { readonly hasSent: boolean; readonly sentTexts: readonly string[] };
}

export function resultOf(origin: Origin, facts: RunFacts): RunResult {
  const { ending, replies = [], undelivered = [], calls = [], timings = {}, sent } = facts;
  const answering = calls.findLast((call) => call.purpose === "answer");
  return {
    status: statusOf(ending, replies),
    ...origin,
    payloads: replies,
    text: exactText(replies),
    ...(facts.output !== undefined && { output: facts.output }),
    ...(ending.status === "failed" && { error: errorOf(ending, undelivered) }),
    meta: {
      durationMs: Date.now() - facts.startedAt,
      aborted: wasCutShort(ending),
      calls,
      timings,
      agentMeta: {
        sessionId: "",
        provider: "",
        model: "",
        compactionCount: 0,
        ...facts.agentMeta,
        ...(answering && { provider: answering.provider, model: answering.model }),
        usage: totalUsage(calls),
        cost: totalCost(calls.map((call) => call.cost)),
      },
    },
    didSendViaMessagingTool: sent?.hasSent ?? false,
    messagingToolSentTexts: sent?.sentTexts ?? [],
  };
}

function statusOf({ status }: Ending, replies: readonly RunReply[]): RunResult["status"] {
  if (status === "done") return replies.length > 0 ? "answered" : "silent";
  return status === "awaitingApproval" ? "suspended" : status;
}

export function compactResultOf({ status, error, meta }: RunResult, result: CompactResult["result"]): CompactResult {
  if (result) return { ok: true, compacted: true, result, meta };
  const reason = error?.message ?? (status === "silent" ? "A summary would free nothing." : `It was ${status}.`);
  return { ok: status === "silent", compacted: false, reason, meta };
}

/** The result for a message that another run answered. The replies and the bill are that run's. */
export function mergedResult(origin: Origin, startedAt: number, host: RunResult): RunResult {
  const { sessionId, provider, model } = host.meta.agentMeta;
  const own = resultOf(origin, { ending: { status: "done" }, startedAt, agentMeta: { sessionId, provider, model } });
  const meta = { ...own.meta, aborted: host.meta.aborted };
  return { ...own, status: host.status, ...(host.error && { error: host.error }), meta, mergedInto: host.runId };
}

/** How many of its last replies the host is to be offered again. Those of a run that kept crashing may be the cause. */
export function owedReplies({ error }: RunResult): number {
  return error?.code === "crashed" ? 0 : (error?.undelivered?.length ?? 0);
}

export function errorOf(ending: Failed, undelivered: readonly RunReply[] = []): RunError {
  const { code, message, blamesHistory } = ending;
  const [usual, retryable] = EXPLANATIONS[code] ?? [NOT_SET_UP, false];
  const userMessage = ending.userMessage || (blamesHistory && START_AFRESH[code]) || usual;
  const ids = undelivered.map((reply) => reply.id);
  if (ids.length === 0) return { code, message, userMessage, retryable };
  const named = ids.length > 3 ? `${ids[0]} to ${ids.at(-1)}` : ids.join(", ");
  return { code, message: `${message} Not delivered: ${named}.`, userMessage, retryable, undelivered: ids };
}

function totalUsage(calls: readonly ModelCall[]): Usage {
  const sum = (part: keyof Usage) => calls.reduce((total, call) => total + call.usage[part], 0);
  return {
    input: sum("input"),
    output: sum("output"),
    cacheRead: sum("cacheRead"),
    cacheWrite: sum("cacheWrite"),
    total: sum("total"),
  };
}
