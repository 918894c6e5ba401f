import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { afterEach, expect, test, vi } from "vitest";
import * as auth from "../../../runtime/cli/auth.ts";
import { models } from "../../../runtime/cli/models.ts";
import { oauth } from "../../../runtime/pi/oauth.ts";
import { scratch } from "../../support/scratch.ts";
import { agentDir, apiKey, openPool, sonnet, writeProfiles } from "../auth/open-pool.ts";

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

/** What the command prints, on either stream. */
async function output(command: () => Promise<number>, stdin = "") {
  let printed = "";
  const record = (text: unknown) => {
    printed += text;
    return true;
  };
  vi.spyOn(process, "stdin", "get").mockReturnValue(Readable.from([stdin]) as any);
  vi.spyOn(process.stdout, "write").mockImplementation(record);
  vi.spyOn(process.stderr, "write").mockImplementation(record);
  expect(await command()).toBe(0);
  return printed;
}

const fileIn = (stateDir: string) => join(agentDir(stateDir), "auth-profiles.json");
const stored = (stateDir: string) => JSON.parse(readFileSync(fileIn(stateDir), "utf8")).profiles;

test("add keeps each new key, for its owner's eyes only, and replaces one only by name", async () => {
  vi.stubEnv("ANTHROPIC_API_KEY", "sk-env");
  const flags = { stateDir: scratch() };
  expect(await output(() => auth.add("anthropic", flags), "sk-1\r\n")).toBe(
    "Saved anthropic:default.\nThe environment's key for anthropic is no longer used.\n",
  );
  for (const key of ["sk-2", "sk-1"]) await output(() => auth.add("anthropic", flags), key);
  await output(() => auth.add("anthropic:2", flags), "sk-3");
  expect(stored(flags.stateDir)).toEqual({ "anthropic:default": apiKey("sk-1"), "anthropic:2": apiKey("sk-3") });
  expect(statSync(fileIn(flags.stateDir)).mode & 0o077).toBe(0);
});

test("add refuses what is no key, an unknown provider and a damaged file", async () => {
  const flags = { stateDir: scratch() };
  await expect(output(() => auth.add("openai", flags), "\n")).rejects.toThrow("No key was given");
  await expect(output(() => auth.add("openai", flags), "two\nlines")).rejects.toThrow("not a key");
  await expect(auth.add("opnai", flags)).rejects.toThrow("The nearest are openai");
  const file = writeProfiles(flags.stateDir, "{ torn");
  await expect(output(() => auth.add("openai", flags), "sk-1")).rejects.toThrow(file);
  expect(readFileSync(file, "utf8")).toBe("{ torn");
});

test("login shows the address and stores what the flow returns", async () => {
  const flags = { stateDir: scratch() };
  const profile = { type: "oauth", provider: "anthropic", access: "a", refresh: "r", expires: 1 } as const;
  vi.spyOn(oauth, "login").mockImplementation(async (_, dialogue) => {
    dialogue.open("https://login.test/");
    return { ...profile, access: await dialogue.ask("Code?") };
  });
  expect(await output(() => auth.login("anthropic", flags), "pasted\n")).toContain("https://login.test/");
  expect(stored(flags.stateDir)).toEqual({ "anthropic:login": { ...profile, access: "pasted" } });
  await expect(auth.login("groq", flags)).rejects.toThrow("has no login");
});

test("list says who is cooling, why and until when, and reset frees it in a running host", async () => {
  const flags = { stateDir: scratch() };
  writeProfiles(flags.stateDir, { work: apiKey("sk-1"), home: apiKey("sk-2") });
  const host = await openPool(flags.stateDir);
  await host.providers();
  await host.failed("work", sonnet, { reason: "quota", message: "" });
  const table = await output(() => auth.list(flags));
  expect(table).toMatch(
    /work +api_key +file +disabled \(quota\) for anthropic\/claude-sonnet-4-6 until .* UTC, in 5 h\n/,
  );
  expect(table).toMatch(/home +api_key +file +ready\n/);
  expect(table + (await output(() => auth.list({ ...flags, json: true })))).not.toContain("sk-");
  expect(await output(() => auth.reset(undefined, flags))).toBe("Ready again: work.\n");
  expect(await host.choose(sonnet, { prefer: "work", tried: [] })).toEqual({ profileId: "work" });
});

test("remove takes out a stored profile, and says where any other comes from", async () => {
  vi.stubEnv("OPENAI_API_KEY", "sk-env");
  const flags = { stateDir: scratch() };
  writeProfiles(flags.stateDir, { work: apiKey("sk-1"), home: apiKey("sk-2") });
  await output(() => auth.remove("work", flags));
  expect(Object.keys(stored(flags.stateDir))).toEqual(["home"]);
  await expect(auth.remove("work", flags)).rejects.toThrow("Choose from home");
  await expect(auth.remove("openai:env", flags)).rejects.toThrow("comes from the environment");
});

test("models lists the default first, and without --all only what has a key", async () => {
  const flags = { stateDir: scratch() };
  expect(await output(() => models(undefined, flags))).toContain("Set ANTHROPIC_API_KEY");
  writeProfiles(flags.stateDir, { work: apiKey("sk-1") });
  const table = await output(() => models(undefined, flags));
  expect(table.split("\n")[1]).toMatch(/^anthropic\/claude-sonnet-4-6 .* default$/);
  expect(table).not.toContain("openai/");
  expect(await output(() => models("openai/gpt-5.5", { ...flags, all: true }))).toMatch(
    /^openai\/gpt-5\.5 .* no key$/m,
  );
});
