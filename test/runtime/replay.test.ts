import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { z } from "zod";
import { FAILURE_REASONS } from "../../machines/failure.ts";
import { replayRun } from "../../runtime/testing/index.ts";
import { startBot, startProvider, startRuntime, toolNamed } from "../support/bot.ts";
import { command, inspect } from "../support/inspector.ts";
import { scratch } from "../support/scratch.ts";

async function saverOf(runtime: Parameters<typeof inspect>[0]) {
  const { url } = await inspect(runtime, { requests: true });
  return async ({ agentId, sessionKey: key, runId }: { agentId: string; sessionKey: string; runId: string }) => {
    const response = await command(url, { type: "save", session: { agentId, key }, runId });
    expect(response.status).toBe(200);
    return (await response.json()) as object;
  };
}

test.for(FAILURE_REASONS.filter((reason) => reason !== "invalid_output"))(
  "a run whose call failed as %s is replayed to the same end",
  async (fail) => {
    const { runtime, session, provider } = await startBot({
      api: "openai-completions",
      keys: ["a", "b"],
      models: ["main", "spare"],
    });
    const save = await saverOf(runtime);
    await session.send("Some history. ".repeat(500)).result;
    provider.queue({ fail });
    const result = await session.send("Go on", { thinkLevel: "high" }).result;
    const { recorded, replayed } = await replayRun(await save(result));
    expect(recorded).toMatchObject({ status: result.status, text: result.text });
    expect(recorded.calls[0]).toBe(`scripted/main: ${fail}`);
    expect(replayed).toEqual(recorded);
  },
);

test("the host's tools and hooks run as they are now, other tools are stubs, and no configured host is called", async () => {
  const real = await startProvider({
    steps: [
      {
        toolCalls: [
          { name: "refund", arguments: { note: "17" } },
          { name: "write", arguments: { path: "a", content: "b" } },
        ],
      },
      { toolCalls: [{ name: "refund", arguments: { note: "again" } }] },
      "Refunded.",
    ],
  });
  const base = real.config({ name: "anthropic", models: ["claude-test"] });
  const tuned = {
    ...base.agents.defaults,
    compaction: { model: "anthropic/claude-test" },
    heartbeat: { every: "30m" },
  };
  const config = { ...base, agents: { defaults: tuned } };
  const refundThat = (work?: Parameters<typeof toolNamed>[1]) => ({
    ...toolNamed("refund", work),
    needsApproval: true,
  });
  const agentWith = (tool: object): any => ({
    tools: [tool],
    model: "anthropic/claude-test",
    toolPolicy: { profile: "coding" },
  });
  const runtime = await startRuntime({ config });
  const save = await saverOf(runtime);
  const run = runtime.agent("shop", agentWith(refundThat())).session("visitor").send("Refund 17", { senderId: "u7" });
  run.approvals$.subscribe(({ id, args }: any) => runtime.decide(id, { approved: args.note === "17" }));
  const file = join(scratch(), "refund.run.json");
  writeFileSync(file, `\uFEFF${JSON.stringify(await save(await run.result))}`);

  const senders: string[] = [];
  const refund = refundThat((_params, _signal, { senderId }) => senders.push(senderId));
  const same = await replayRun(file, { config, agent: agentWith(refund) });
  expect(same.replayed).toEqual(same.recorded);
  expect([refund.calls, senders, same.stubbed]).toEqual([[{ note: "17" }], ["u7"], ["write"]]);

  const broken = refundThat(() => Promise.reject(new Error("No such order")));
  const changed = await replayRun(file, { config, agent: agentWith(broken) });
  expect([changed.recorded.tools, changed.replayed.tools]).toEqual([
    ["refund: ok", "write: ok"],
    ["refund: failed", "write: ok"],
  ]);
  expect(JSON.stringify(changed.requests[1].messages)).toContain("No such order");
  expect(real.requestCount).toBe(3);
});

test.for(["", "Half of "])("a run that was stopped after %j is stopped there again", async (text) => {
  const { runtime, session, provider } = await startBot({ steps: [{ text, end: "stall" }] });
  const save = await saverOf(runtime);
  const run = session.send("Hello");
  run.events$.subscribe(({ type }) => type === "message_update" && setImmediate(run.abort));
  await provider.received(1);
  if (!text) run.abort();
  const { recorded, replayed } = await replayRun(await save(await run.result));
  expect(recorded.status).toBe("aborted");
  expect(replayed).toEqual(recorded);
});

test("given its schema again, a run whose output was repaired is replayed with the repair", async () => {
  const { runtime, session } = await startBot({ steps: ['{"count":"three"}', '{"count":3}'] });
  const save = await saverOf(runtime);
  const output = z.object({ count: z.number() });
  const saved = await save(await session.send("How many?", { output }).result);
  const { recorded, replayed, result } = await replayRun(saved, { send: { output } });
  expect(recorded.calls).toEqual(["scripted/model: invalid_output", "scripted/model: ok"]);
  expect([replayed, result.output]).toEqual([recorded, { count: 3 }]);
});

test("what is not a saved run is refused by name", async () => {
  await expect(replayRun({ format: "pi-reactor-recording" })).rejects.toThrow(/saved.*format/s);
  await expect(replayRun(join(scratch(), "none.json"))).rejects.toThrow("none.json cannot be read");
});
