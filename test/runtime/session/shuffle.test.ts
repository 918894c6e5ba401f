import * as fc from "fast-check";
import { expect, test, vi } from "vitest";
import { startBot, toolNamed } from "../../support/bot.ts";

const chunking = { minChars: 3, maxChars: 100 };
const MODES = ["followup", "collect", "steer", "interrupt"];
const ACTS = [
  ...MODES,
  ...MODES,
  "cron",
  "hurried",
  "again",
  "cancel",
  "abort",
  "reset",
  "delete",
  "compact",
  "prewarm",
];
const steps = fc.array(fc.tuple(fc.constantFrom(...ACTS), fc.nat(12)), { minLength: 4, maxLength: 14 });

test("in any order of acts everything ends, each accepted message has a result, and no reply comes twice", async () => {
  const { restart } = await startBot({
    config: { messages: { queue: { debounceMs: 1 } }, session: { idleMinutes: 0 } },
    defaults: { maxConcurrent: 1 },
    tools: [toolNamed("look")],
    respond: ({ toolResults, tools }) =>
      toolResults.length > 0 || tools.length === 0
        ? { text: "One.\n\nTwo.", deltaSize: 3, delayMs: 0 }
        : { text: "Looking.", toolCalls: [{ name: "look" }] },
  });
  let sessions = 0;
  const holds = async (acts: [string, number][], suspends: boolean) => {
    const [onBlockReply, onResult] = [vi.fn(), vi.fn()];
    const runtime = await restart({ onBlockReply, onResult });
    const session = runtime.session(`chat-${sessions++}`);
    const runs: any[] = [];
    const errands = [];
    for (const [place, [act, ticks]] of acts.entries()) {
      const send = (options: object) => runs.push(session.send("Go", { chunking, messageId: `${place}`, ...options }));
      if (MODES.includes(act)) send({ queueMode: act });
      else if (act === "cron") send({ trigger: "cron" });
      else if (act === "hurried") send({ timeoutMs: 1 + ticks });
      else if (act === "again") send({ messageId: "0" });
      else if (act === "cancel") runs.at(-1)?.abort();
      else errands.push((session as any)[act]().catch((error: any) => expect(error.code).toBe("closed")));
      for (let tick = 0; tick < ticks ** 2 - 9; tick++) await new Promise(setImmediate);
    }
    await runtime.close({ timeoutMs: suspends ? 0 : 30_000 });
    await Promise.all(errands);
    const offeredBefore = onBlockReply.mock.calls.map(([{ id }]) => id);
    const next = await restart({ onBlockReply, onResult });
    await next.resume();
    await next.close();

    const results = onResult.mock.calls.flat();
    expect(results.filter(({ error }) => error && error.code !== "deadline")).toEqual([]);
    const erases = acts.some(([act]) => act === "delete");
    for (const run of runs) {
      const [accepted] = await Promise.allSettled([run.accepted]);
      const erased = erases && (await run.result).status === "suspended";
      if (accepted.status === "fulfilled" && !erased) expect(results.map(({ runId }) => runId)).toContain(run.id);
    }
    // An erased session has forgotten its message ids.
    if (!erases) expect(offeredBefore).toEqual([...new Set(offeredBefore)]);
    // Only a resumed run that timed out with a reply on its way can still be owed anything.
    const last = await restart();
    for (const { result } of await last.resume()) expect((await result).error?.undelivered).toBeDefined();
    await last.close();
  };
  await fc.assert(fc.asyncProperty(steps, fc.boolean(), holds), { seed: 5, numRuns: 40, endOnFailure: true });
});
