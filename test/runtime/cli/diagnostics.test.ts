import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { startBot, startProvider, toolNamed, transcriptFiles } from "../../support/bot.ts";
import { cli, configFile, startCli } from "../../support/cli.ts";
import { scratch } from "../../support/scratch.ts";

test("session list, session inspect and profile show what is stored, beside a running host", async () => {
  const { session, runtime, stateDir } = await startBot({
    keys: ["a-0001", "b-0002"],
    tools: [toolNamed("nap", () => new Promise((wake) => setTimeout(wake, 50, "rested")))],
    steps: [
      { fail: "rate_limit" },
      { toolCalls: [{ name: "nap", arguments: {} }] },
      "First \u001b[2J.",
      "Left behind.",
      "Kept.",
    ],
  });
  const { meta } = await session.send("one").result;
  const [, answer] = await session.history();
  await session.send("two").result;
  await session.branch(answer.id);
  await session.send("three").result;
  const [file] = transcriptFiles(stateDir);
  appendFileSync(file, "not json\n");
  const stored = readFileSync(file, "utf8");
  await runtime.agent("other", {}).session("chat").send("Hi").result;
  const { sessionId } = meta.agentMeta;
  const run = (...args: string[]) => cli([...args, "--state-dir", stateDir]);

  const [list, inspect, ambiguous, profile, json] = await Promise.all([
    run("session", "list"),
    run("session", "inspect", sessionId),
    run("session", "inspect", "chat"),
    run("profile", "pi", "--session", sessionId.slice(0, 8)),
    run("profile", "--session", file, "--json"),
  ]);
  expect(list.stdout).toMatch(new RegExp(`^${sessionId.slice(0, 8)} +main .* chat$`, "m"));
  expect(inspect.stdout).toMatch(/Tokens +[\d.]+k in.*Compactions +none\nDamage +(?!none)/s);
  expect(inspect.stdout).toMatch(
    /First \[2J\.\n\w+ {2}├─user +two\n\w+ {2}│ assistant +Left behind\.\n.*\n\w+ {2}user +three/,
  );
  expect(inspect.stdout).toMatch(
    /rate_limit scripted\/model as scripted:a-0001, .*: This request.*\n {2}ok +.*scripted:b-0002/,
  );
  expect(ambiguous).toMatchObject({ code: 1, stderr: expect.stringMatching(/several sessions.*agent other/) });
  expect(profile.stdout).toMatch(/^RUN +TOTAL +QUEUE.*3 runs.*tools +\d+/s);
  const [{ phases, durationMs }] = JSON.parse(json.stdout);
  expect(Object.values<number>(phases).reduce((sum, ms) => sum + ms)).toBe(durationMs);
  expect(phases.tools).toBeGreaterThanOrEqual(45);
  expect(readFileSync(file, "utf8")).toBe(stored);
});

test("a command logs to the state folder, where logs --follow --filter=pi finds it as it is written", async () => {
  const provider = await startProvider({ steps: [{ fail: "model_not_found" }] });
  const flags = ["--config", configFile(provider.config({ models: ["a", "b"] })), "--state-dir", scratch()];
  const follower = startCli(["logs", "--follow", "--filter=pi", ...flags]);
  await vi.waitFor(() => expect(follower.output.stderr).toContain("Nothing has been logged"), 50_000);
  await cli(["run", "Hi", "--session", "s\u001b[2J", ...flags]);
  await vi.waitFor(
    () => expect(follower.output.stdout).toMatch(/run started.*WARN +pi.model call failed.*run answered/s),
    50_000,
  );
  expect(follower.output.stdout).not.toContain("\u001b");
  follower.child.kill("SIGINT");
  expect((await follower.ended).code).toBe(0);

  const { stdout } = await cli(["logs", "--filter", "MODEL=scripted/", "--level", "warn", "--json", ...flags]);
  expect(JSON.parse(stdout)).toMatchObject({ model: "scripted/a", reason: "model_not_found" });
});

test("prompt shows what a run sends, and with the coding tools that is under 14 KB", async () => {
  const { session, provider, config, stateDir } = await startBot({
    config: { tools: { profile: "coding" } },
    defaults: { sandbox: { mode: "off" } },
  });
  await session.send("Hi").result;
  const flags = ["prompt", "--config", configFile(config), "--state-dir", stateDir, "--session", "chat"];
  const [json, keyless] = await Promise.all([cli([...flags, "--json", "--no-gateway"]), cli(["prompt"])]);

  const report = JSON.parse(json.stdout);
  const [{ system, tools, body }] = provider.requests;
  expect(report.systemPrompt).toBe(system);
  expect(report.tools.map(({ name }: any) => name)).toEqual(tools);
  expect(tools).toEqual(expect.arrayContaining(["read", "write", "edit", "exec", "process", "cron"]));
  expect(report.total.bytes).toBeLessThan(14_000);
  expect(Buffer.byteLength(system + JSON.stringify((body as any).tools))).toBeLessThan(14_000);
  expect(keyless.stdout).toMatch(/## Safety.*^section +safety +\d+.*^tool +read +\d+.*^total +for anthropic/ms);
});

test("doctor passes a sound set-up without calling the model, and names a remedy for each fault of a broken one", async () => {
  const provider = await startProvider();
  const stateDir = scratch();
  const auth = { profiles: { "antropic:a": { key: "sk-0001" } }, order: { openai: ["openai:wrok"] } };
  const broken = {
    auth,
    agents: { defaults: { workspace: join(stateDir, "..") } },
    channels: { telegram: {} },
    wizard: {},
  };
  const [sound, faulty, invalid] = await Promise.all([
    cli(["doctor", "--config", configFile(provider.config())]),
    cli(["doctor", "--json", "--config", configFile(broken), "--state-dir", stateDir], { env: { PATH: "" } }),
    cli(["doctor", "--config", configFile({ logging: { level: "loud" } })]),
  ]);
  expect(sound).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/✓ The model is scripted\/model.*Installed for Telegram/s),
  });
  expect(sound.stdout).not.toContain("scripted-key");
  expect(provider.requestCount).toBe(0);

  const faults = JSON.parse(faulty.stdout).filter(({ status }: any) => status === "warning" || status === "problem");
  expect(faulty.code).toBe(1);
  expect(faults.map(({ text, remedy = "" }: any) => `${text} ${remedy}`)).toEqual(
    [
      /ignored: wizard/,
      /antropic:a is never used.*nearest are anthropic/,
      /auth.order.openai names openai:wrok/,
      /Set ANTHROPIC_API_KEY/,
      /a folder of its own/,
      /apt install bubblewrap/,
      /botToken is missing/,
    ].map((wanted) => expect.stringMatching(wanted)),
  );
  expect(invalid).toMatchObject({ code: 1, stdout: expect.stringContaining("logging.level") });
});

test.for([
  ["run", "--inspect", "Hello"],
  ["start", "--inspect"],
])("%s --inspect stays up to be looked at, until Ctrl-C", async (args) => {
  const provider = await startProvider();
  const config = args[0] === "run" ? ["--config", configFile(provider.config())] : [];
  const { child, output, ended } = startCli([...args, ...config]);
  await vi.waitFor(() => expect(output.stderr).toContain("until Ctrl-C"), 50_000);
  expect(output.stdout).toMatch(/scripted answer|Good luck/);
  const page = await fetch(/http:\S+/.exec(output.stderr)![0]);
  expect([page.status, await page.text()]).toEqual([200, expect.stringContaining("<html")]);
  child.kill("SIGINT");
  expect((await ended).code).toBe(0);
});
