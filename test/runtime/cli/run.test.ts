import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { NO_COMMANDS, startProvider } from "../../support/bot.ts";
import { cli, configFile, startCli } from "../../support/cli.ts";
import { scratch } from "../../support/scratch.ts";

test("replies go to stdout and notices to stderr, and a named session carries on", async () => {
  const provider = await startProvider({
    steps: [
      { fail: "model_not_found" },
      { toolCalls: [{ name: "write", arguments: { path: "a.txt", content: "x" } }] },
      "Done \u001b[2J.",
      "Yes.",
    ],
  });
  const workspace = scratch();
  const flags = [
    "--config",
    configFile({ ...provider.config({ models: ["a", "b"] }), ...NO_COMMANDS }),
    "--session",
    "s",
    "--workspace",
    workspace,
  ];

  expect(await cli(["run", "Write it", ...flags])).toEqual({
    code: 0,
    stdout: "Done [2J.\n",
    stderr: "scripted/a was not found; falling back to scripted/b.\n",
  });
  expect(readFileSync(join(workspace, "a.txt"), "utf8")).toBe("x");

  const { stdout } = await cli(["run", "--json", "--model", "scripted/b", ...flags], { input: "\ufeffDid you?\r\n" });
  expect(JSON.parse(stdout)).toMatchObject({ status: "answered", payloads: [{ text: "Yes." }] });
  expect(provider.requests.at(-1)).toMatchObject({ model: "b", prompt: "Did you?", messages: { length: 5 } });
});

test("with no credentials it says what to set, in one line", async () => {
  const { code, stdout, stderr } = await cli(["run", "Hi"]);
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
  expect(stderr).toMatch(/^error: .*ANTHROPIC_API_KEY.*\n$/);
});

test("replies are printed as they come, and Ctrl-C aborts the run", async () => {
  const provider = await startProvider({ steps: [{ text: `${"Word. ".repeat(150)}\n\nMore`, end: "stall" }] });
  const { child, output, ended } = startCli(["run", "Hi", "--config", configFile(provider.config())]);
  await vi.waitFor(() => expect(output.stdout).toContain("Word."), 50_000);
  child.kill("SIGINT");
  expect((await ended).code).toBe(130);
});

test("start, with no key for a model, plays the scripted tour and ends by itself", async () => {
  const { code, stdout, stderr } = await cli(["start"], { env: { AWS_PROFILE: "for-something-else" } });
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  expect(stdout).toMatch(
    /scripted.*write.*rotatingAuth.*compacting.*loweringThinking.*backingOff.*failingOver.*Good luck/s,
  );
});

test("start, with a key in the environment, talks to that model", async () => {
  const provider = await startProvider({ respond: "I am real." });
  const { code, stdout } = await cli(["start"], {
    env: { ANTHROPIC_API_KEY: "sk-env", ANTHROPIC_BASE_URL: provider.url },
  });
  expect([code, provider.requests[0].key]).toEqual([0, "sk-env"]);
  expect(stdout).toContain("I am real.");
});

test('a last "-" adds stdin to the prompt, and a refusal names the model and the key', async () => {
  const provider = await startProvider({ respond: { fail: "auth" } });
  const ended = await cli(["run", "Review this", "-", "-c", configFile({ ...provider.config(), ...NO_COMMANDS })], {
    input: "+ a line\n",
  });
  expect(provider.requests[0].prompt).toBe("Review this\n\n+ a line");
  expect(ended).toEqual({
    code: 1,
    stdout: "",
    stderr: "error: scripted/model as scripted:config failed (auth): invalid x-api-key\n",
  });
});

test("an empty value, as from a variable that is not set, is refused in two lines", async () => {
  const { code, stderr } = await cli(["run", "Hi", "--session", ""]);
  expect(code).toBe(1);
  expect(stderr).toMatch(/^error: .*--session.*empty.*\n.*--help.*\n$/);
});
