import { expect, test } from "vitest";
import type { ScriptedAnswer, ScriptedRequest } from "../../runtime/testing/index.ts";
import { collect, gate, startBot, storedMessages, toolNamed, transcriptFiles, WIRE_FORMATS } from "../support/bot.ts";
import { callsWhileCooling, expectNothingLeft, judgeRun } from "./runtime-rules.ts";
import { ask, BLOCKS, coolingOf, startTwoByTwo } from "./two-by-two.ts";

const times = <T>(count: number, make: (index: number) => T) => Array.from({ length: count }, (_, at) => make(at));

test.each(WIRE_FORMATS)("on %s, a key that fails under 100 sessions gets no new call", async (api) => {
  const tools = gate();
  const wait = toolNamed("wait", () => tools.opened);
  const { provider, runtime } = await startTwoByTwo({
    api,
    tools: [wait],
    respond: ({ toolResults }) => (toolResults.length > 0 ? "Done." : { toolCalls: [{ name: "wait" }] }),
  });
  const underWay = times(100, (at) => ask(runtime.session(`chat-${at}`)));
  await expect.poll(() => wait.calls.length, { timeout: 50_000 }).toBe(100);

  provider.when({ key: "sk-a" }, { fail: "rate_limit", retryAfterSeconds: 600 });
  provider.queue("Noticed.");
  expect((await ask(runtime.session("first to notice"))).calls).toEqual(["main a rate_limit", "main b ok"]);
  tools.open();

  for (const { calls, notices } of await Promise.all(underWay)) {
    expect(calls).toEqual(["main a ok", "main b ok"]);
    expect(notices).toMatchObject([{ kind: "rotated", from: "scripted:a", to: "scripted:b" }]);
  }
  expect(provider.requests.filter(({ key }) => key === "sk-a")).toHaveLength(101);
});

test("100 calls that are refused together waste one request each, and are one strike", async () => {
  const { provider, runtime } = await startTwoByTwo();
  provider.when({ key: "sk-a" }, { fail: "quota", gate: provider.received(100) });
  const runs = await Promise.all(times(100, (at) => ask(runtime.session(`chat-${at}`))));
  expect(new Set(runs.map(({ calls }) => calls.join(", ")))).toEqual(new Set(["main a quota, main b ok"]));
  const [[, , , seconds]] = await coolingOf(runtime, runs[0].result);
  expect(Number(seconds) / 3600).toBeCloseTo(5, 1);
});

/** The same seed gives the same numbers. */
function randomFrom(seed: number) {
  let state = seed;
  return () => {
    state = (Math.imul(state ^ (state >>> 15), 0x2c1b3c6d) + 0x9e3779b9) >>> 0;
    return state / 2 ** 32;
  };
}

const ENDINGS: ScriptedAnswer[] = [
  { end: "cut" },
  { end: "close" },
  { fail: "overloaded" },
  { fail: "unknown" },
  { fail: "rate_limit", retryAfterSeconds: 600 },
  { fail: "length" },
];
const REFUSALS = [
  "quota",
  "auth",
  "empty_reply",
  "context_overflow",
  "thinking_unsupported",
  "model_not_found",
] as const;

/** A model that means to call a tool and then say four things. It always starts over, and half its calls go wrong. */
function unreliable(request: ScriptedRequest, tag: string, random: () => number): ScriptedAnswer {
  const pick = <T>(items: readonly T[]) => items[Math.floor(random() * items.length)];
  if (request.tools.length === 0) return random() < 0.3 ? { fail: "overloaded" } : { text: `They got to ${tag}.` };
  const hasLooked = request.messages.some(({ role, text }) => role === "tool" && text.includes(tag));
  const text = hasLooked ? times(4, (at) => `Point ${at} of the answer to ${tag} stands here.`).join("\n\n") : "";
  const toolCalls = hasLooked ? [] : [{ name: "look", arguments: { note: tag } }];
  const luck = random();
  if (luck < 0.15) return { fail: pick(REFUSALS) };
  if (luck < 0.5) return { text: text.slice(0, random() * text.length), toolCalls, ...pick(ENDINGS) };
  return { text, toolCalls, deltaSize: pick([1, 7, 500]) };
}

const FIRST_SEED = Number(process.env.FAULT_SEED ?? 1);

test.each(times(4, (at) => [FIRST_SEED + at, WIRE_FORMATS[at % 2]] as const))(
  "random faults over concurrent sessions break no rule (seed %i, %s)",
  async (seed, api) => {
    const [sessions, turns] = [16, 3];
    const randoms = times(sessions, (at) => randomFrom(seed * 1000 + at));
    const asked = new Map<string, ScriptedRequest[]>();
    const current: string[] = [];
    const look = toolNamed("look", ({ note }) => `Found ${note}.`);
    const { provider, runtime, stateDir } = await startBot({
      api,
      keys: times(60, (at) => `key-${at}`),
      models: ["main", "spare"],
      tools: [look],
      defaults: { thinkingDefault: "high" },
      respond(request) {
        const [, chat] = /#(\d+)-\d+#/.exec(JSON.stringify(request.messages))!;
        asked.get(current[+chat])!.push(request);
        return unreliable(request, current[+chat], randoms[+chat]);
      },
    });

    async function converse(chat: number) {
      const runs = [];
      for (let turn = 0; turn < turns; turn++) {
        const tag = `#${chat}-${turn}#`;
        const prompt = `What about ${tag}?`;
        current[chat] = tag;
        asked.set(tag, []);
        const delivered: string[] = [];
        const onBlockReply = ({ text }: { text: string }) => delivered.push(text);
        const run = runtime.session(`chat-${chat}`).send(prompt, { ...BLOCKS, onBlockReply });
        runs.push({ tag, prompt, delivered, events: collect(run.events$), result: await run.result });
      }
      return runs;
    }
    const runs = (await Promise.all(times(sessions, converse))).flat();

    const transcripts = transcriptFiles(stateDir).map(storedMessages);
    for (const { tag, ...run } of runs) {
      const stored = transcripts.find((lines) => lines.includes(`user: ${run.prompt}`)) ?? [];
      const toolRuns = look.calls.flatMap(({ note }: any) => (note === tag ? tag : []));
      judgeRun({ ...run, stored, toolRuns, requests: asked.get(tag)! }, run.prompt);
      if (run.result.status !== "answered") continue;
      expect.soft(run.delivered).toEqual(times(4, (at) => `Point ${at} of the answer to ${tag} stands here.`));
    }
    const calls = runs.flatMap(({ result }) => result.meta.calls);
    expect(calls).toHaveLength(provider.requestCount);
    expect(callsWhileCooling(calls, 30_000, 100)).toEqual([]);
    expect(new Set(calls.map(({ outcome }) => outcome)).size).toBeGreaterThan(8);
    expect(runs.filter(({ result }) => result.status === "answered").length).toBeGreaterThan(runs.length / 2);
    await expectNothingLeft(provider, stateDir);
  },
);
