import { appendFileSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import pino from "pino";
import { expect, onTestFinished, test, vi } from "vitest";
import { logRuns } from "../../../runtime/diagnostics/log.ts";
import { appendBounded } from "../../../runtime/diagnostics/log-file.ts";
import { LogReader } from "../../../runtime/diagnostics/log-reader.ts";
import { collect, NO_COMMANDS, startBot, toolNamed } from "../../support/bot.ts";
import { scratch } from "../../support/scratch.ts";

const recordsIn = (file: string) =>
  readFileSync(file, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

test("a runtime that is not asked to log writes no log", async () => {
  const { session, runtime, stateDir } = await startBot();
  await session.send("Hi").result;
  await runtime.close();
  expect(readdirSync(stateDir, { recursive: true }).filter((name) => /log/.test(`${name}`))).toEqual([]);
});

test("logging.file tells a run's story without its words, and takes no warning from the run", async () => {
  const file = join(scratch(), "deep", "bot.log");
  const { session, runtime } = await startBot({
    keys: ["a-0001", "b-0002"],
    tools: [toolNamed("look", () => "private output")],
    config: { logging: { file }, wizard: {} },
    steps: [
      { fail: "rate_limit" },
      { toolCalls: [{ name: "look", arguments: { note: "private note" } }] },
      "private answer",
    ],
  });
  const run = session.send("private question");
  const notices = collect(run.notices$);
  await run.result;
  await runtime.close();

  expect(notices.map(({ text }) => text).join()).toContain("wizard");
  expect(
    recordsIn(file).filter(({ notice, level, scope }) => notice || level !== "warn" || scope !== "pi.run"),
  ).toMatchObject([
    { level: "info", msg: "run started", agent: "main", session: "chat", run: run.id, pid: process.pid },
    { level: "warn", scope: "pi.model", profile: "scripted:a-0001", reason: "rate_limit", status: 429 },
    { notice: "rotated" },
    { msg: "call finished", profile: "scripted:b-0002" },
    { scope: "pi.tool", tool: "look" },
    { msg: "call finished" },
    { msg: "run answered", replies: 1, time: expect.stringMatching(/^\d{4}-.*Z$/) },
  ]);
  expect(readFileSync(file, "utf8")).not.toContain("private");
  expect(statSync(file).mode & 0o777).toBe(0o600);
});

test("a planted key is in no line at the most talkative level, not even where a value is cut", async () => {
  const file = join(scratch(), "bot.log");
  const [key, token] = ["sk-PLANTED-0123456789", '42:PLANTED"bot\\token'];
  const { runtime, provider } = await startBot({
    api: "openai-completions",
    tools: [toolNamed("look", () => `${"x".repeat(1985)}${key}${"y".repeat(100_000)}`)],
    config: {
      logging: { file, level: "trace" },
      channels: { telegram: { botToken: token } },
      auth: { profiles: { "scripted:one": { provider: "scripted", type: "api_key", key } } },
    },
    steps: [{ toolCalls: [{ name: "look", arguments: { note: token } }] }, `The key is ${key}.`],
  });
  const session = runtime.session(`chat ${key}`);
  await session.send("Hi").result;
  provider.respond({ error: { status: 401, message: `Incorrect API key provided: ${key}` } });
  await session.send("Again").result;
  await runtime.close();

  const log = readFileSync(file, "utf8");
  expect(log).not.toContain("PLANTED");
  for (const field of ["args", "output", "text", "error"])
    expect(log).toMatch(new RegExp(`"${field}":".*\\[redacted]`));
  expect(Math.max(...log.split("\n").map((line) => line.length))).toBeLessThan(2500);
});

test("a log that cannot be written is reported once and fails no run", async () => {
  const warned = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => warned.mockRestore());
  const { session, runtime } = await startBot({ config: { logging: { file: scratch() } } });
  await session.send("Hi").result;
  await vi.waitFor(() => expect(warned).toHaveBeenCalled(), 50_000);
  expect((await session.send("Again").result).status).toBe("answered");
  await runtime.close();
  expect(warned.mock.calls).toEqual([[expect.stringContaining("cannot write its log")]]);
});

test("logRuns writes to the host's logger, at its level", async () => {
  const lines: any[] = [];
  const { session, runtime } = await startBot({
    models: ["a", "b"],
    steps: [{ fail: "model_not_found" }],
    config: NO_COMMANDS,
  });
  logRuns(runtime, pino({ level: "warn" }, { write: (line) => lines.push(JSON.parse(line)) }));
  await session.send("Hi").result;
  expect(lines.filter(({ scope }) => scope !== "pi.run")).toMatchObject([{ level: 40, reason: "model_not_found" }]);
});

test("the files stay within maxBytes, and a follower misses and repeats nothing as they turn over", () => {
  const file = join(scratch(), "bot.log");
  const reader = new LogReader(file);
  onTestFinished(() => reader.close());
  const sizeOf = (path: string) => (existsSync(path) ? statSync(path).size : 0);
  const written: string[] = [];
  const read = [...reader.read()];
  for (let batch = 0; batch < 60; batch++) {
    const lines = Array.from({ length: batch % 12 }, (_, line) => `行 ${batch}.${line}`);
    written.push(...lines);
    appendBounded(
      file,
      lines.map((line) => `${line}\n`),
      200,
    );
    expect(sizeOf(file) + sizeOf(`${file}.1`)).toBeLessThanOrEqual(200);
    read.push(...reader.read());
  }
  expect(read).toEqual(written);
});

test("a follower waits for a line's end, and goes on after truncation and removal", () => {
  const file = join(scratch(), "bot.log");
  writeFileSync(`${file}.1`, "older\n");
  writeFileSync(file, "one\ntw");
  const reader = new LogReader(file);
  onTestFinished(() => reader.close());
  expect([...reader.read()]).toEqual(["older", "one"]);
  appendFileSync(file, "o\n");
  expect([...reader.read()]).toEqual(["two"]);
  writeFileSync(file, "3\n");
  expect([...reader.read()]).toEqual(["3"]);
  rmSync(file);
  expect([...reader.read()]).toEqual([]);
  writeFileSync(file, "four\n");
  expect([...reader.read()]).toEqual(["four"]);
});
