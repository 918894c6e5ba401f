import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { compactEmbeddedPiSessionDirect, runEmbeddedPiAgent } from "../../../runtime/index.ts";
import { collect, startProvider } from "../../support/bot.ts";
import { scratch } from "../../support/scratch.ts";
import { botWith, isSummary, outcomes, writeTranscript } from "./chat.ts";
import { turns } from "./samples.ts";

const sized = (...ids: string[]) => ids.map((id) => ({ id, contextWindow: 10_000 }));
const FULL = turns(16, 500);
const hasSummary = (file: string) => readFileSync(file, "utf8").includes('"type":"compaction"');

describe("compaction by hand", () => {
  test("through a session follows the instructions, lasts over a restart, and leaves history() whole", async () => {
    const defaults = { compaction: { customInstructions: "Write in Polish." } };
    const { session, runtime, restart, requests } = await botWith(turns(8, 100), { defaults });
    const { result, ...outcome } = await session.compact({ instructions: "Keep the dates." });
    expect(outcome).toMatchObject({ ok: true, compacted: true });
    expect(result?.tokensAfter).toBeLessThan(result?.tokensBefore ?? 0);
    expect(requests()[0]).toMatchObject({ tools: [], prompt: expect.stringMatching(/Polish\.\nKeep the dates\.$/) });

    await runtime.close();
    const again = (await restart()).session("chat");
    await again.send("And now?").result;
    expect(requests()[1].messages[0].text).toMatch(/GIST.*ask 5$/s);
    expect(await again.history()).toHaveLength(18);
  });

  test("through the embedded entry point is seen by the next run", async () => {
    const provider = await startProvider({ steps: ["GIST", "Fine."] });
    const params = { sessionFile: writeTranscript(turns(8, 100)), workspaceDir: scratch(), config: provider.config() };
    const outcome = await compactEmbeddedPiSessionDirect({ ...params, customInstructions: "Keep the dates." });
    await runEmbeddedPiAgent({ ...params, prompt: "And now?" });
    expect(outcome).toMatchObject({ ok: true, compacted: true, result: { summary: "GIST" } });
    expect(provider.requests[0].prompt).toContain("Keep the dates.");
    expect(provider.requests[1].messages[0].text).toMatch(/GIST.*ask 5$/s);
  });

  test.each([0, 1])("of %i turns calls no model", async (count) => {
    const { session, requests } = await botWith(turns(count));
    expect(await session.compact()).toMatchObject({ ok: true, compacted: false });
    expect(requests()).toEqual([]);
  });

  test("reports a failure, and changes nothing", async () => {
    const { session, file } = await botWith(FULL, { summary: { fail: "quota" } });
    expect(await session.compact()).toMatchObject({
      ok: false,
      compacted: false,
      reason: expect.stringMatching(/credit/),
    });
    expect(hasSummary(file)).toBe(false);
  });
});

test("a full history is compacted before the call, and the host is told", async () => {
  const { session } = await botWith(FULL, { models: sized("main"), contextWindow: 10_000 });
  const run = session.send("Hi");
  const notices = collect(run.notices$);
  const result = await run.result;
  expect(outcomes(result)).toEqual(["summary ok", "answer ok"]);
  expect(result).toMatchObject({ payloads: [{ text: "Fine." }], meta: { agentMeta: { compactionCount: 1 } } });
  expect(notices).toContainEqual(expect.objectContaining({ kind: "compacted", reason: "threshold" }));
});

describe("a summary call", () => {
  test("rotates keys, and repeats no stage that was done", async () => {
    let calls = 0;
    const summary = () => (++calls === 3 ? { fail: "rate_limit" } : `GIST ${calls}.`);
    const { session, summaries } = await botWith(turns(80, 500), { models: sized("main"), keys: ["a", "b"], summary });
    expect((await session.send("Hi").result).status).toBe("answered");
    expect(
      summaries()
        .map(({ key }) => key)
        .slice(0, 5),
    ).toEqual(["sk-a", "sk-a", "sk-a", "sk-b", "sk-b"]);
    expect(summaries()[3].prompt).toBe(summaries()[2].prompt);
  });

  test.each([
    ["an error", { fail: "model_not_found" }],
    ["a cut stream", { text: "Half a summ", end: "cut" }],
    ["nothing", { fail: "empty_reply" }],
    ["reasoning alone", "<think>Let me see</think>"],
  ])("of %s goes to the next model, while the answer stays with its own", async (_, failure) => {
    const summary = ({ model }: any) => (model === "main" ? failure : "GIST");
    const { session, requests } = await botWith(FULL, { models: sized("main", "spare"), summary });
    await session.send("Hi").result;
    expect(requests().at(-2)).toMatchObject({ model: "spare" });
    expect(requests().at(-1)).toMatchObject({ model: "main" });
    expect(requests().at(-1)?.messages[0].text).toContain("<summary>\nGIST\n");
  });

  test("goes to compaction.model, in stages of that model's size", async () => {
    const { session, summaries } = await botWith(FULL, {
      models: [...sized("main"), { id: "tiny", contextWindow: 2500 }],
      contextWindow: (model: string) => (model === "tiny" ? 2500 : 10_000),
      defaults: { compaction: { model: "scripted/tiny" } },
    });
    expect(new Set(outcomes(await session.send("Hi").result))).toEqual(new Set(["summary ok", "answer ok"]));
    expect(summaries().length).toBeGreaterThan(2);
    expect(new Set(summaries().map(({ model }) => model))).toEqual(new Set(["tiny"]));
  });

  test("that no model answers does not cost the user an answer that still fits", async () => {
    const { session, file, requests } = await botWith(FULL, {
      models: sized("main"),
      summary: { fail: "content_filter" },
    });
    expect((await session.send("Hi").result).status).toBe("answered");
    expect(requests().at(-1)?.messages).toHaveLength(33);
    expect(hasSummary(file)).toBe(false);
  });

  test.each(["a run", "compact()", "compact() by its signal"])("of %s can be aborted", async (kind) => {
    const summary = { text: "Half a summ", end: "stall" };
    const { session, provider, file } = await botWith(FULL, { models: sized("main"), summary });
    const controller = new AbortController();
    const ended = kind === "a run" ? session.send("Hi").result : session.compact({ signal: controller.signal });
    await provider.received(2);
    if (kind.endsWith("signal")) controller.abort();
    else await session.abort();

    expect((await ended).meta.aborted).toBe(true);
    await expect.poll(() => provider.openConnections, { timeout: 20_000 }).toBe(0);
    expect(hasSummary(file)).toBe(false);
    provider.respond((request) => (isSummary(request) ? "GIST" : "Fine."));
    expect(outcomes(await session.send("Again").result)).toEqual(["summary ok", "answer ok"]);
  });
});
