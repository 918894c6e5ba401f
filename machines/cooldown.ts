// How long a profile is left alone after it fails, and when it is worth trying all the same.
import type { Failure } from "./failure.ts";

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;

/** The failures that are the profile's fault, from the mildest to the gravest. */
export const COOLING_REASONS = ["rate_limit", "quota", "auth"] as const;

/** Times are epoch milliseconds. The record outlives `until`, so that the next failure knows of this one. */
export interface Cooldown {
  readonly reason: (typeof COOLING_REASONS)[number];
  readonly since: number;
  readonly until: number;
  /** How many cooldowns there have been for this reason with no success between them. */
  readonly strikes: number;
  /** When it last failed or was probed. */
  readonly triedAt: number;
}

const RATE_LIMIT_STEPS = [30 * SECOND, MINUTE, 5 * MINUTE];
const DISABLED_STEPS = [5 * HOUR, 10 * HOUR, 20 * HOUR, 24 * HOUR];
const LONGEST_RESET = 31 * 24 * HOUR;
const STRIKES_LAST = 24 * HOUR;
const DISABLED_PROBE_INTERVAL = 5 * MINUTE;
const LAST_RESORT_PROBE_INTERVAL = 30 * SECOND;

export function isCooling(cooldown: Cooldown | undefined, now: number): boolean {
  return cooldown !== undefined && now < cooldown.until;
}

export function isForgotten(cooldown: Cooldown, now: number): boolean {
  return now > cooldown.until + STRIKES_LAST;
}

/** Gives back `previous` itself when the failure changes nothing. */
export function afterFailure(previous: Cooldown | undefined, failure: Failure, now: number): Cooldown | undefined {
  const reason = COOLING_REASONS.find((cooling) => cooling === failure.reason);
  if (!reason) return previous;
  const graver = previous && COOLING_REASONS.indexOf(reason) > COOLING_REASONS.indexOf(previous.reason);
  if (isCooling(previous, now) && !graver) return previous;
  const strikes = previous?.reason === reason && !isForgotten(previous, now) ? previous.strikes + 1 : 1;
  return { reason, since: now, until: now + lengthOf(reason, strikes, failure.resetAt, now), strikes, triedAt: now };
}

function lengthOf(reason: Cooldown["reason"], strikes: number, resetAt: number | undefined, now: number): number {
  if (resetAt !== undefined && reason !== "auth") {
    // "Come back at once" must not become a tight loop.
    return resetAt > now ? Math.min(resetAt - now, LONGEST_RESET) : SECOND;
  }
  const steps = reason === "rate_limit" ? RATE_LIMIT_STEPS : DISABLED_STEPS;
  return Math.max(...steps.slice(0, strikes));
}

/** A call that was already under way when the cooldown began proves nothing. */
export function afterSuccess(previous: Cooldown | undefined, startedAt: number): Cooldown | undefined {
  return previous && previous.since >= startedAt ? previous : undefined;
}

interface Candidate {
  readonly cooldown?: Cooldown;
  /** The run has used it for this call already. */
  readonly tried: boolean;
}

/**
 * The first of the candidates that is healthy, or disabled and due a probe. When all are cooling, the one due soonest,
 * unless any of them was tried a moment ago.
 */
export function nextCandidate<T extends Candidate>(candidates: readonly T[], now: number): T | undefined {
  const idleFor = ({ cooldown }: T) => now - (cooldown?.triedAt ?? -Infinity);
  const dueProbe = (candidate: T) =>
    candidate.cooldown?.reason !== "rate_limit" && idleFor(candidate) >= DISABLED_PROBE_INTERVAL;
  const untried = candidates.filter(({ tried }) => !tried);
  const ready = untried.find((candidate) => !isCooling(candidate.cooldown, now) || dueProbe(candidate));
  if (ready || candidates.some((candidate) => idleFor(candidate) < LAST_RESORT_PROBE_INTERVAL)) return ready;
  return untried.toSorted((a, b) => (a.cooldown?.until ?? 0) - (b.cooldown?.until ?? 0))[0];
}

/** Why no profile can be used. A rate limit is named first, since waiting cures it. */
export function whyUnusable(cooldowns: readonly Cooldown[]): { reason: Cooldown["reason"]; resetAt?: number } {
  const resets = cooldowns.filter(({ reason }) => reason === "rate_limit").map(({ until }) => until);
  if (resets.length > 0) return { reason: "rate_limit", resetAt: Math.min(...resets) };
  return { reason: cooldowns.some(({ reason }) => reason === "quota") ? "quota" : "auth" };
}
