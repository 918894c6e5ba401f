import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { startBot, storedMessages, toolNamed, transcriptFiles } from "../../support/bot.ts";
import { isSummary } from "./chat.ts";
import { words } from "./samples.ts";

const WINDOW = 8000;

const OUTPUTS = [
  () => "ok",
  () => words(600),
  () => "会议将于星期四举行。".repeat(300),
  (turn: number) => createHash("sha512").update(`${turn}`).digest("base64").repeat(100),
  () => '"\\\n'.repeat(3000),
  () => words(40_000),
];

/** Every fifth turn calls tools: one, three at once, or one in each of eight rounds. */
function answer({ prompt, messages }: any) {
  const turn = Number(/turn (\d+)/.exec(prompt)?.[1]);
  const rounds = messages.filter(({ toolCalls }: any) => toolCalls?.[0]?.id.startsWith(`t${turn}_`));
  const round = Number(rounds.at(-1)?.toolCalls[0].id.split("_")[1] ?? 0);
  if (turn % 5 > 0 || round === (turn % 100 === 0 ? 8 : 1)) return `Answer ${turn}. ${words((turn % 7) * 20)}`;
  const call = (n: number) => ({
    id: `t${turn}_${round + 1}_${n}`,
    name: "dig",
    arguments: { note: `${turn / 5 + round + n}` },
  });
  return { toolCalls: (turn % 35 === 0 ? [0, 1, 2] : [0]).map(call) };
}

test.each([
  ["anthropic-messages", 1000, WINDOW, WINDOW],
  ["openai-completions", 150, WINDOW, WINDOW],
  ["openai-responses", 150, 200_000, WINDOW],
])(
  "%s: %i turns never fail, with a window said to be %i that is %i",
  { timeout: 300_000 },
  async (api, count, said, real) => {
    const dig = toolNamed("dig", ({ note }) => OUTPUTS[note % OUTPUTS.length](note));
    let current = "";
    const bot = await startBot({
      api,
      models: [{ id: "small", contextWindow: said }],
      contextWindow: real,
      record: false,
      tools: [dig],
      config: { tools: { profile: "minimal" } },
      respond(request) {
        if (isSummary(request)) return `${/SECRET-\w+/.exec(request.prompt)?.[0]} ${words(100)}`;
        const all = request.messages.map(({ text }) => text).join();
        if (!all.includes("SECRET-PLUM") || !all.includes(current)) throw new Error("Something was forgotten.");
        return answer({ ...request, prompt: current });
      },
    });

    let { runtime } = bot;
    let compactions = 0;
    let overflows = 0;
    for (let turn = 1; turn <= count; turn++) {
      if (turn % 140 === 0) runtime = await runtime.close().then(() => bot.restart());
      current = `This is turn ${turn}.`;
      const more = turn === 1 ? "Remember SECRET-PLUM." : words(turn % 61 === 0 ? 4000 : 20);
      const { error, payloads, meta } = await runtime.session("chat").send(`${current} ${more}`).result;
      expect(error, current).toBeUndefined();
      expect(payloads[0].text).toContain(`Answer ${turn}.`);
      expect(meta.calls.filter(({ outcome }) => outcome !== "ok" && outcome !== "context_overflow")).toEqual([]);
      compactions += meta.agentMeta.compactionCount;
      overflows += meta.calls.filter(({ outcome }) => outcome !== "ok").length;
    }

    expect(compactions).toBeGreaterThan(count / 50);
    expect(compactions).toBeLessThan(count / 3);
    expect(overflows).toBeLessThan(compactions / 2);
    const stored = storedMessages(transcriptFiles(bot.stateDir)[0]);
    expect(stored.filter((line) => line.startsWith("user:"))).toHaveLength(count);
    expect(stored.filter((line) => line.startsWith("toolResult:"))).toHaveLength(dig.calls.length);
  },
);
