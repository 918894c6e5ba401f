import { fork } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import type { OAuthProfile } from "../../../runtime/auth/credentials.ts";
import { catalogue } from "../../../runtime/pi/catalogue.ts";
import { openFileStores } from "../../../runtime/stores/files/file-stores.ts";
import type { Stores } from "../../../runtime/stores/stores.ts";
import { scratch } from "../../support/scratch.ts";
import { agentDir, openPool, sonnet, writeProfiles } from "./open-pool.ts";

afterEach(() => vi.unstubAllGlobals());

const login = (expires = 1) =>
  ({ type: "oauth", provider: "anthropic", access: "access-1", refresh: "refresh-1", expires }) as const;

const renewing = () =>
  vi.fn(async (old: OAuthProfile) => ({ ...old, access: "access-2", refresh: "refresh-2", expires: Date.now() + 1e7 }));

test("pi's flow refreshes an expired token, which is saved before use with all else in the file", async () => {
  const fetch = vi.fn(async (_url: string, _init: RequestInit) =>
    Response.json({ access_token: "access-2", refresh_token: "refresh-2", expires_in: 3600 }),
  );
  vi.stubGlobal("fetch", fetch);
  const state = scratch();
  const file = writeProfiles(state, JSON.stringify({ profiles: { me: { ...login(), email: "a@b.c" } }, lastGood: 1 }));
  const pool = await openPool(state);
  expect(await pool.credential("me", sonnet)).toEqual({ apiKey: "access-2" });
  expect(JSON.parse(String(fetch.mock.calls[0]?.[1].body)).refresh_token).toBe("refresh-1");
  expect(JSON.parse(readFileSync(file, "utf8"))).toMatchObject({
    version: 1,
    profiles: { me: { access: "access-2", refresh: "refresh-2", email: "a@b.c" } },
    lastGood: 1,
  });
  expect(pool.redact("access-2 refresh-2")).toBe("[redacted] [redacted]");
});

test("a refresh that fails says what to do, quotes no token and changes nothing", async () => {
  const body = `invalid_grant refresh-1 ${"t".repeat(60)}`;
  vi.stubGlobal("fetch", async () => new Response(body, { status: 400 }));
  const state = scratch();
  const file = writeProfiles(state, { me: login() });
  const before = readFileSync(file, "utf8");
  const pool = await openPool(state);
  await expect(pool.credential("me", sonnet)).rejects.toMatchObject({
    code: "auth",
    message: expect.stringMatching(/invalid_grant \[redacted] \[redacted].*auth login anthropic/),
  });
  expect(await pool.refresh("me", { apiKey: "access-1" })).toBe(false);
  expect(readFileSync(file, "utf8")).toBe(before);
});

test("two processes with twenty callers each refresh once", { timeout: 60_000 }, async () => {
  const state = scratch();
  writeProfiles(state, { me: login() });
  const script = new URL("refreshing-process.ts", import.meta.url);
  const children = [1, 2].map(() => fork(script, [state]));
  onTestFinished(() => void children.map((child) => child.kill()));
  await Promise.all(children.map((child) => once(child, "message")));
  for (const child of children) child.send("go");
  const credentials = (await Promise.all(children.map((child) => once(child, "message")))).flatMap(([sent]) => sent);
  expect(credentials).toHaveLength(40);
  expect(new Set(credentials.map(({ apiKey }) => apiKey)).size).toBe(1);
  expect(readFileSync(join(state, "refreshes"), "utf8")).toBe("refresh-1\n");
});

test("a refused token is replaced once, however late the refusals come", async () => {
  const state = scratch();
  writeProfiles(state, { me: login(Date.now() + 1e6) });
  const refresh = renewing();
  const pool = await openPool(state, { refresh });
  const refused = await pool.credential("me", sonnet);
  expect(await Promise.all([pool.refresh("me", refused), pool.refresh("me", refused)])).toEqual([true, true]);
  expect(await pool.refresh("me", refused)).toBe(true);
  expect(await pool.credential("me", sonnet)).toEqual({ apiKey: "access-2" });
  expect(refresh).toHaveBeenCalledOnce();
});

test("a login that was removed does not come back with a refresh", async () => {
  const state = scratch();
  writeProfiles(state, { me: login() });
  const pool = await openPool(state, { refresh: renewing() });
  await pool.providers();
  const file = writeProfiles(state, {});
  await expect(pool.credential("me", sonnet)).rejects.toThrow("has been removed");
  expect(JSON.parse(readFileSync(file, "utf8")).profiles).toEqual({});
});

test("machines with files of their own share the refreshed tokens through the stores", async () => {
  const database = await openFileStores(scratch());
  const stores: Pick<Stores, "document"> = { document: (spec) => database.document({ ...spec, file: undefined }) };
  const refresh = renewing();
  for (const state of [scratch(), scratch()]) {
    writeProfiles(state, { me: login() });
    const pool = await openPool(state, { stores, refresh });
    expect(await pool.credential("me", sonnet)).toEqual({ apiKey: "access-2" });
  }
  expect(refresh).toHaveBeenCalledOnce();
});

test("a login in the configuration keeps its refreshed tokens across a restart", async () => {
  const state = scratch();
  const refresh = renewing();
  for (const _ of ["first", "second"]) {
    const pool = await openPool(state, { config: { auth: { profiles: { me: login() } } }, refresh });
    await pool.providers();
    expect(await pool.credential("me", sonnet)).toEqual({ apiKey: "access-2" });
  }
  expect(refresh).toHaveBeenCalledOnce();
});

test("a host's login is refreshed in memory", async () => {
  const state = scratch();
  const pool = await openPool(state, { host: { me: login() }, refresh: renewing() });
  expect(await pool.credential("me", sonnet)).toEqual({ apiKey: "access-2" });
  expect(existsSync(agentDir(state))).toBe(false);
});

test("an expired token is not sent, and a key cannot be refreshed", async () => {
  const pool = await openPool(scratch(), {
    host: { me: { type: "token", provider: "anthropic", token: "t", expires: 1 } },
  });
  await expect(pool.credential("me", sonnet)).rejects.toMatchObject({ code: "auth" });
  expect(await pool.refresh("me", { apiKey: "t" })).toBe(false);
});

test("a Copilot token names its account's address", async () => {
  const access = "tid=1;proxy-ep=proxy.business.githubcopilot.com;exp=2";
  const host = { me: { ...login(Date.now() + 1e6), provider: "github-copilot", access } };
  const credential = await (await openPool(scratch(), { host })).credential(
    "me",
    catalogue.models("github-copilot")[0]!,
  );
  expect(credential.baseUrl).toBe("https://api.business.githubcopilot.com");
});
