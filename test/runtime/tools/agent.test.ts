// The tools as an agent uses them: through the runtime, pi and a provider on a socket.
import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { createRuntime } from "../../../runtime/index.ts";
import { type ScriptedStep, startScriptedProvider } from "../../../runtime/testing/index.ts";
import { needs } from "../../support/programs.ts";
import { scratch } from "../../support/scratch.ts";
import { hasBubblewrap } from "./scratch-toolbox.ts";

async function start(steps: ScriptedStep[], tools = {}) {
  const provider = await startScriptedProvider();
  const runtime = await createRuntime({ config: { ...provider.config(), tools }, stateDir: scratch() });
  onTestFinished(async () => {
    await runtime.close();
    await provider.close();
  });
  provider.queue(...steps);
  const toolResults = () => provider.requests.flatMap((request) => request.toolResults.map(({ text }) => text));
  return { session: runtime.session("chat"), provider, toolResults };
}

const calling = (name: string, args: Record<string, unknown>) => ({ toolCalls: [{ name, arguments: args }] });

test("the agent writes a script, runs it in the sandbox, fixes it and attaches the result", async (context) => {
  needs(context, hasBubblewrap, "bubblewrap");
  const { session, toolResults } = await start([
    calling("write", { file_path: "sum.sh", content: "ecko $((2 + 3)) > sum.txt" }),
    calling("exec", { command: "sh sum.sh" }),
    calling("edit", { file_path: "/workspace/sum.sh", old_string: "ecko", new_string: "echo" }),
    calling("exec", { command: "sh sum.sh && pwd" }),
    "Here it is.\nMEDIA:/workspace/sum.txt",
  ]);
  const { payloads } = await session.send("Add 2 and 3.").result;

  expect(toolResults()).toEqual(
    [/^Wrote/, /not found/, /^Made 1/, /^\/workspace$/].map((text) => expect.stringMatching(text)),
  );
  expect(payloads.flatMap(({ mediaUrls = [] }) => mediaUrls).map((path) => readFileSync(path, "utf8"))).toEqual([
    "5\n",
  ]);
});

test("a denied tool is neither offered nor callable", async () => {
  const steps = [calling("write", { path: "a", content: "x" }), calling("read", { path: "." }), "Done."];
  const { session, provider, toolResults } = await start(steps, { deny: ["write", "group:runtime"] });
  await session.send("Write a file.").result;

  expect(provider.requests[0]?.tools).toContain("read");
  expect(provider.requests[0]?.tools).not.toContain("write");
  expect(toolResults()).toEqual([expect.stringContaining("not found"), "(empty folder)"]);
});
