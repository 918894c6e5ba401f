import { FAILURE_REASONS, type FailureReason } from "../../machines/failure.ts";
import { ReactorError } from "../config/error.ts";
import { errorOf, resultOf } from "../session/run/result.ts";
import type { ModelCall, RunError, RunResult } from "../stores/run.ts";

/** A failed run, for the entry points that reject. */
export class RunFailedError extends ReactorError {
  override readonly name: string = "RunFailedError";
  /** A sentence fit to show a chat user. */
  readonly userMessage: string;
  readonly retryable: boolean;
  readonly result: RunResult;

  constructor({ code, message, userMessage, retryable }: RunError, result: RunResult) {
    super(code, message);
    this.result = result;
    this.userMessage = userMessage;
    this.retryable = retryable;
  }
}

/** What a provider answers in these cases. It stands in when every profile was still cooling, so none was called. */
const COOLING_STATUS: Partial<Record<FailureReason, number>> = { rate_limit: 429, quota: 402, auth: 401 };

type FailoverDetails = Pick<FailoverError, "reason"> &
  Partial<Pick<FailoverError, "provider" | "model" | "profileId" | "status">>;

/** No model could answer. The other fields describe the last one tried. */
export class FailoverError extends RunFailedError {
  override readonly name = "FailoverError";
  readonly reason: FailureReason;
  readonly provider: string;
  readonly model: string;
  readonly profileId?: string;
  readonly status?: number;
  /** Every call that failed, in order. */
  readonly attempts: readonly (ModelCall & { readonly reason: FailureReason })[];

  /** A host may throw one of its own, which has no `attempts`. */
  constructor(message: string, details: FailoverDetails, result = resultFor(message, details)) {
    const { reason } = details;
    super({ ...(result.error ?? errorOf({ status: "failed", code: reason, message })), message }, result);
    this.attempts = attemptsOf(result);
    this.reason = reason;
    this.provider = details.provider ?? "";
    this.model = details.model ?? "";
    this.profileId = details.profileId;
    this.status = details.status;
  }
}

export function errorFor(error: RunError, result: RunResult): RunFailedError {
  const { code: reason } = error;
  const { provider, model } = result.meta.agentMeta;
  if (!isReason(reason) || model === "") return new RunFailedError(error, result);
  const last = attemptsOf(result).at(-1);
  const details = {
    reason,
    provider,
    model,
    profileId: last?.profileId,
    status: last ? last.status : COOLING_STATUS[reason],
  };
  return new FailoverError(`${provider}/${model} could not answer (${reason}): ${error.message}`, details, result);
}

function attemptsOf({ meta }: RunResult): FailoverError["attempts"] {
  return meta.calls.flatMap((call) => (isReason(call.outcome) ? { ...call, reason: call.outcome } : []));
}

function resultFor(message: string, { reason: code, provider = "", model = "" }: FailoverDetails): RunResult {
  return resultOf(
    { agentId: "", sessionKey: "", runId: "", trigger: "user" },
    { ending: { status: "failed", code, message }, startedAt: Date.now(), agentMeta: { provider, model } },
  );
}

function isReason(code: string): code is FailureReason {
  return (FAILURE_REASONS as readonly string[]).includes(code);
}
