import * as fc from "fast-check";
import { firstValueFrom, map, merge } from "rxjs";
import { expect, test, vi } from "vitest";
import type { ScriptedAnswer } from "../../../runtime/testing/index.ts";
import { collect, gate, startBot, toolNamed } from "../../support/bot.ts";

const chunking = { minChars: 10, maxChars: 60 };
const ANSWER =
  "First  the plan.\n\n\nThen a list:\n- one\n- two\n\n```js\nconst a = firstStep();\nconst b = secondStep(a);\nconst c = thirdStep(b);\n```\nAnd a last sentence, which is far too long to fit into one block of sixty.";

test("whatever breaks off, text$ is the answer once, for early and late subscribers", {
  timeout: 120_000,
}, async () => {
  const { provider, runtime } = await startBot({ models: ["main", "spare"] });
  const ending = fc.constantFrom<ScriptedAnswer>({ end: "close" }, { finish: "length" }, { fail: "overloaded" });
  const fault = fc.tuple(fc.integer({ min: 1, max: ANSWER.length - 1 }), ending);
  let count = 0;
  await fc.assert(
    fc.asyncProperty(fc.array(fault, { maxLength: 2 }), fc.nat(30), async (faults, joinsAt) => {
      provider.queue(
        ...faults.map(([at, ending]) => ({ text: ANSWER.slice(0, at), deltaSize: 7, delayMs: 0, ...ending })),
        ANSWER,
      );
      const run = runtime.session(`chat-${count++}`).send("Well?", { chunking });
      const early = collect(run.text$);
      let late: string[] | undefined;
      let events = 0;
      run.events$.subscribe(() => {
        if (events++ === joinsAt) late = collect(run.text$);
      });
      const { text } = await run.result;
      expect([text, early.join(""), (late ?? collect(run.text$)).join("")]).toEqual([ANSWER, ANSWER, ANSWER]);
    }),
    { seed: Number(process.env.PROPERTY_SEED ?? 7), numRuns: 20 },
  );
});

test("a subscriber who comes while the model is silent gets the draft, and an abort keeps it", async () => {
  const { session } = await startBot({ steps: [{ text: "The first block.\n\nHalf of the sec", end: "stall" }] });
  const run = session.send("Well?", { chunking });
  await firstValueFrom(run.replies$);
  const pieces = collect(run.text$);
  await vi.waitFor(() => expect(pieces.join("")).toBe("The first block.\n\nHalf of the sec"), 10_000);
  run.abort();
  expect(await run.result).toMatchObject({ status: "aborted", text: pieces.join("") });
  expect((await session.history()).at(-1)!.text).toBe(pieces.join(""));
});

test("a run that fails keeps what has left as text", async () => {
  const { session } = await startBot({ steps: [{ text: "Half of it", fail: "content_filter" }] });
  const run = session.send("Well?");
  const pieces = collect(run.text$);
  expect([(await run.result).text, pieces.join("")]).toEqual(["Half of it", "Half of it"]);
});

test("after a restart the text starts again from the stored replies", async () => {
  const wait = gate();
  const steps = [{ text: "Let me look.", toolCalls: [{ name: "look" }] }, { gate: wait.opened }, "Found it."];
  const { provider, runtime, session, restart } = await startBot({ tools: [toolNamed("look")], steps });
  session.send("Well?", { messageId: "m1" });
  await provider.received(2);
  await runtime.close({ timeoutMs: 0 });
  const run = (await restart()).session("chat").send("Well?", { messageId: "m1" });
  const pieces = collect(run.text$);
  expect([(await run.result).text, pieces.join("")]).toEqual(Array(2).fill("Let me look.\n\nFound it."));
});

test("the draft of a block never comes before the reply ahead of it", async () => {
  const hold = gate();
  const { session } = await startBot({ steps: [{ text: "The first block.\n\nThe second", hold: hold.opened }] });
  const run = session.send("Well?", { chunking });
  const seen = collect(merge(run.partials$, run.replies$.pipe(map(({ text }) => `sent ${text}`))));
  await vi.waitFor(() => expect(seen.slice(-2)).toEqual(["sent The first block.", "The second"]), 10_000);
  hold.open();
  await run.result;
});
