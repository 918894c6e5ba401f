import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import type { Failure } from "../../../machines/failure.ts";
import { scratch } from "../../support/scratch.ts";
import { agentDir, apiKey, haiku, openPool, sonnet, writeProfiles } from "./open-pool.ts";

beforeEach(() => void vi.useFakeTimers({ toFake: ["Date"] }));
afterEach(() => vi.useRealTimers());

const pass = (seconds: number) => vi.setSystemTime(Date.now() + seconds * 1000);
const failure = (reason: Failure["reason"], more?: Partial<Failure>): Failure => ({ reason, message: "", ...more });

async function twoKeys() {
  const state = scratch();
  writeProfiles(state, { a: apiKey("sk-aaaa"), b: apiKey("sk-bbbb") });
  const open = async () => {
    const pool = await openPool(state, { config: { auth: { order: { anthropic: ["a", "b"] } } } });
    await pool.providers();
    return { ...pool, next: async (model = sonnet) => (await pool.choose(model, { tried: [] })).profileId };
  };
  return { state, open, pool: await open() };
}

test("a failure counts before it is stored, for that model only", async () => {
  const { pool } = await twoKeys();
  const chosenAt = Date.now();
  const stored = pool.failed("a", sonnet, failure("rate_limit"));
  expect(pool.failedSince("a", sonnet, chosenAt)).toBe(true);
  expect([await pool.next(), await pool.next(haiku)]).toEqual(["b", "a"]);
  await stored;
  pass(30);
  expect(await pool.next()).toBe("a");
});

test("a refused key is disabled for every model, a forbidden model for itself", async () => {
  const { pool } = await twoKeys();
  await pool.failed("a", sonnet, failure("auth", { status: 403 }));
  expect([await pool.next(), await pool.next(haiku)]).toEqual(["b", "a"]);
  await pool.failed("a", sonnet, failure("auth", { status: 401 }));
  expect(await pool.next(haiku)).toBe("b");
});

test("cooldowns reach other processes, merge with theirs, and hold no secret", async () => {
  const { pool, open, state } = await twoKeys();
  const other = await open();
  const resetAt = Date.now() + 45_000;
  await Promise.all([
    pool.failed("a", sonnet, failure("quota", { message: "sk-aaaa" })),
    other.failed("b", sonnet, failure("rate_limit", { resetAt })),
  ]);
  for (const reader of [pool, other, await open()]) {
    expect(await reader.choose(sonnet, { tried: [] })).toEqual({ reason: "rate_limit", resetAt });
  }
  expect(readFileSync(join(agentDir(state), "auth-cooldowns.json"), "utf8")).not.toContain("sk-");
});

test("a hundred calls that fail together are one strike", async () => {
  const { pool } = await twoKeys();
  await Promise.all(Array.from({ length: 100 }, () => pool.failed("a", sonnet, failure("rate_limit"))));
  expect((await pool.status())[0]?.cooldowns).toEqual([
    { model: sonnet.ref, reason: "rate_limit", until: Date.now() + 30_000 },
  ]);
});

test("of many callers in two processes, one gets a probe, and its success ends the cooldown", async () => {
  const { pool, open } = await twoKeys();
  const other = await open();
  await pool.failed("a", sonnet, failure("quota"));
  pass(299);
  expect(await other.next()).toBe("b");
  pass(1);
  const chosen = await Promise.all(Array.from({ length: 40 }, (_, n) => (n % 2 ? pool : other).next()));
  expect(chosen.filter((id) => id !== "b")).toEqual(["a"]);
  expect(pool.failedSince("a", sonnet, Date.now())).toBe(false);
  await pool.succeeded("a", sonnet, Date.now());
  expect([await other.next(), await other.next()]).toEqual(["a", "a"]);
});

test("with everything cooling, the one due soonest is probed every 30 s", async () => {
  const { pool } = await twoKeys();
  await pool.failed("a", sonnet, failure("quota"));
  await pool.failed("b", sonnet, failure("quota", { resetAt: Date.now() + 3_600_000 }));
  expect(await pool.choose(sonnet, { tried: [] })).toEqual({ reason: "quota" });
  pass(30);
  expect([await pool.next(), await pool.next()]).toEqual(["b", undefined]);
  pass(30);
  expect(await pool.next()).toBe("b");
});

test("a call that began before the cooldown does not clear it", async () => {
  const { pool } = await twoKeys();
  const startedAt = Date.now();
  pass(1);
  await pool.failed("a", sonnet, failure("rate_limit"));
  await pool.succeeded("a", sonnet, startedAt);
  expect(await pool.next()).toBe("b");
});

test("a new key is not blamed for the old one, even for a call still under way", async () => {
  const { pool, state } = await twoKeys();
  await pool.credential("a", sonnet);
  await pool.failed("a", sonnet, failure("quota"));
  writeProfiles(state, { a: apiKey("sk-new"), b: apiKey("sk-bbbb") });
  expect(await pool.next()).toBe("a");
  await pool.failed("a", sonnet, failure("auth"));
  expect(await pool.next()).toBe("a");
});

test("healthy calls, and failures that are not the key's, write nothing", async () => {
  const { pool, state } = await twoKeys();
  await pool.credential((await pool.next())!, sonnet);
  await pool.succeeded("a", sonnet, Date.now());
  await pool.failed("a", sonnet, failure("overloaded"));
  expect(readdirSync(agentDir(state))).toEqual(["auth-profiles.json"]);
});

test("cooldowns that cannot be stored still hold, with one warning", async () => {
  const { state } = await twoKeys();
  writeFileSync(join(agentDir(state), "auth-cooldowns.json"), "{ torn");
  const warn = vi.fn();
  const pool = await openPool(state, { warn });
  await pool.providers();
  await pool.failed("a", sonnet, failure("rate_limit"));
  expect(await pool.choose(sonnet, { prefer: "a", tried: [] })).toEqual({ profileId: "b" });
  expect(warn.mock.calls).toEqual([[expect.stringContaining("auth-cooldowns.json")]]);
});
