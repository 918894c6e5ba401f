import { expect, test } from "vitest";
import { afterFailure, afterSuccess, type Cooldown, nextCandidate } from "../../machines/cooldown.ts";
import type { Failure } from "../../machines/failure.ts";

const HOUR = 3_600_000;
const fail = (previous: Cooldown | undefined, reason: Failure["reason"], now: number, resetAt?: number) =>
  afterFailure(previous, { reason, message: "", resetAt }, now)!;

function lengths(reason: Failure["reason"]) {
  let cooldown: Cooldown | undefined;
  return Array.from({ length: 5 }, () => {
    cooldown = fail(cooldown, reason, cooldown?.until ?? 0);
    return cooldown.until - cooldown.since;
  });
}

test("cooldowns grow with each strike, to a limit", () => {
  expect(lengths("rate_limit")).toEqual([30_000, 60_000, 300_000, 300_000, 300_000]);
  expect(lengths("quota")).toEqual([5, 10, 20, 24, 24].map((hours) => hours * HOUR));
});

test("the provider's reset time is taken, within reason", () => {
  expect(fail(undefined, "rate_limit", 1000, 1200).until).toBe(1200);
  expect(fail(undefined, "rate_limit", 1000, 1000).until).toBe(2000);
  expect(fail(undefined, "quota", 0, 1e15).until).toBe(31 * 24 * HOUR);
});

test("a failure inside a cooldown changes it only for a graver reason", () => {
  const limited = fail(undefined, "rate_limit", 0);
  expect(fail(limited, "rate_limit", 10, HOUR)).toBe(limited);
  expect(fail(limited, "quota", 10).until).toBe(10 + 5 * HOUR);
});

test("strikes end with a success, or after a quiet day", () => {
  const limited = fail(undefined, "rate_limit", 0);
  expect(afterSuccess(limited, 1)).toBeUndefined();
  expect(fail(limited, "rate_limit", 25 * HOUR).strikes).toBe(1);
});

test("a rate limit is not probed while another profile is healthy, nor by a run that has tried it", () => {
  const cooldown = fail(undefined, "rate_limit", 0, 9 * HOUR);
  const healthy = { tried: false };
  expect(nextCandidate([{ cooldown, tried: false }, healthy], HOUR)).toBe(healthy);
  expect(nextCandidate([{ cooldown, tried: true }], HOUR)).toBeUndefined();
});
