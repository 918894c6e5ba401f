import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { gate, startProvider, startRuntime } from "../../support/bot.ts";
import { cli, configFile } from "../../support/cli.ts";
import { scratch } from "../../support/scratch.ts";
import { KEY, startTerminal } from "../../support/terminal.ts";

async function setUp() {
  const write = { name: "write", arguments: { path: "note.txt", content: "a\u202e\u009bb" } };
  const provider = await startProvider({
    respond: ({ toolResults: [result] }) => (result ? `Told: ${result.text}` : { toolCalls: [write] }),
  });
  const config = { ...provider.config(), tools: { deny: ["group:runtime"], ask: ["write"] } };
  const [stateDir, workspace] = [scratch(), scratch()];
  const flags = ["--config", configFile(config), "--state-dir", stateDir];
  const isWritten = () => existsSync(join(workspace, "note.txt"));
  return { config, stateDir, flags, here: [...flags, "--workspace", workspace], isWritten };
}

test("with no terminal, run says how to decide, and the decision carries the run on in its workspace", async () => {
  const { flags, here, isWritten } = await setUp();
  const { code, stderr } = await cli(["run", "Write", ...here]);
  expect([code, isWritten()]).toEqual([2, false]);
  expect(stderr).toContain('"content": "a\\u202e\\u009bb"');
  const approve = /pi-reactor (approvals approve .*)/.exec(stderr)![1].split(" ");
  expect((await cli(["approvals", ...flags])).stdout).toContain(approve[2]);

  expect(await cli(approve)).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Told: /) });
  expect(isWritten()).toBe(true);
  expect(await cli(approve)).toMatchObject({ code: 1, stderr: expect.stringContaining("No call with the id") });
});

test("a call of a host's run is listed, and left to that host", async () => {
  const { config, stateDir, flags } = await setUp();
  const asked = gate();
  const runtime = await startRuntime({ config, stateDir, onApproval: asked.open });
  runtime.session("chat").send("Write");
  await asked.opened;
  const [{ id }] = JSON.parse((await cli(["approvals", "--json", ...flags])).stdout);
  expect((await cli(["approvals", "deny", id, ...flags])).stderr).toContain("runtime.decide()");
  expect(await runtime.approvals()).toHaveLength(1);
});

test.each([
  ["y\r", 0, true],
  ["\r", 0, false],
  [KEY.ctrlD, 2, false],
  [KEY.ctrlC, 130, false],
])("in a terminal, run asks: %j", async (keys, code, writes) => {
  const { here, isWritten } = await setUp();
  const terminal = startTerminal(["run", "Write", ...here]);
  await terminal.shows("Approve it? [y/N]");
  terminal.press(keys);
  expect([await terminal.ended, isWritten()]).toEqual([code, writes]);
});

test("the terminal UI shows what waits, keeps it over a restart, and denies or approves it", async () => {
  const { here, isWritten } = await setUp();
  const first = startTerminal(["tui", ...here]);
  await first.shows("● idle");
  await first.enter("Write");
  await first.shows(/\? write waits for approval.*"path": "note.txt".*1 call waiting/s);
  first.press(KEY.ctrlD);
  await first.ended;

  const terminal = startTerminal(["tui", ...here]);
  await terminal.shows("1 call waiting");
  await terminal.enter("/deny Not today");
  await terminal.shows(/Told: .*refused: Not today.*● idle/s);
  expect(isWritten()).toBe(false);
  await terminal.enter("Write now");
  await terminal.shows("1 call waiting");
  await terminal.enter("/approve");
  await terminal.shows(/Approved: write.*✓ write.*Told: .*● idle/s);
  expect(isWritten()).toBe(true);
});
