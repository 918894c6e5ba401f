// One way to call a platform: wait out its rate limit, and turn whatever its SDK throws into an error fit to log.
import { retry } from "../async/retry.ts";
import { timeout } from "../async/timeout.ts";
import { hasCode, messageOf, ReactorError } from "../config/error.ts";

export interface Trouble {
  /** `refused` means that the same call would fail again. */
  readonly kind: "auth" | "refused" | "rate_limited" | "unavailable";
  readonly detail: string;
  readonly retryAfterMs?: number;
}

/** `impatient` calls are not worth waiting for, so they fail at the first rate limit. */
export type Call = <T>(request: () => Promise<T>, options?: { impatient?: boolean }) => Promise<T>;

export const LONGEST_WAIT_MS = 120_000;
export const REQUEST_TIMEOUT_MS = 120_000;

export function createCall(platform: {
  readonly name: string;
  /** The settings to check when the platform refuses our credentials. */
  readonly credentials: string;
  readonly secrets: readonly string[];
  /** Undefined for an error that is not the platform's answer. */
  explain(error: unknown): Trouble | undefined;
}): Call {
  // SDK errors hold the request, token and all, so none is kept as a cause.
  const toError = ({ kind, detail, retryAfterMs = 0 }: Trouble) => {
    const safe = platform.secrets.reduce((text, secret) => text.replaceAll(secret, "[secret]"), detail).slice(0, 500);
    const sentence = {
      auth: `refused the credentials (${safe}). Check ${platform.credentials}.`,
      refused: `refused the request: ${safe}`,
      rate_limited: `asks for a wait${retryAfterMs ? ` of ${Math.ceil(retryAfterMs / 1000)} s` : ""}: ${safe}`,
      unavailable: `could not be reached: ${safe}`,
    }[kind];
    const error = new ReactorError(`channel_${kind}`, `${platform.name} ${sentence}`);
    return kind === "rate_limited" ? Object.assign(error, { retryAfterMs }) : error;
  };

  const attempt = async <T>(request: () => Promise<T>) => {
    try {
      return await timeout(request(), { ms: REQUEST_TIMEOUT_MS });
    } catch (error) {
      if (error instanceof ReactorError) throw error;
      throw toError(platform.explain(error) ?? { kind: "unavailable", detail: withCause(error) });
    }
  };
  return (request, { impatient } = {}) =>
    retry(() => attempt(request), {
      firstMs: 1000,
      factor: 4,
      maxMs: LONGEST_WAIT_MS / 2,
      withinMs: LONGEST_WAIT_MS,
      when: (error) => !impatient && hasCode(error, "channel_rate_limited") && (retryAfterOf(error) || true),
    });
}

/** How many milliseconds the platform said to wait, or 0. */
export const retryAfterOf = (error: unknown) => (error as { retryAfterMs?: number }).retryAfterMs || 0;

export function kindOfStatus(status: number): Trouble["kind"] {
  if (status === 401) return "auth";
  if (status === 429) return "rate_limited";
  return status >= 500 || status === 408 ? "unavailable" : "refused";
}

export function refusal(message: string): ReactorError {
  return new ReactorError("channel_refused", message);
}

export function isRefusal(error: unknown): error is ReactorError {
  return hasCode(error, "channel_refused");
}

/** Whether the same call may work later. */
export const isPassing = (error: unknown) => hasCode(error, "channel_unavailable", "channel_rate_limited");

/** Makes its value on first use. */
export function lazily<T>(make: () => Promise<T>): () => Promise<T> {
  let made: Promise<T> | undefined;
  return () => {
    made ??= make();
    return made;
  };
}

function withCause(error: unknown): string {
  const cause = error instanceof Error && error.cause;
  return cause ? `${messageOf(error)} (${withCause(cause)})` : messageOf(error);
}
