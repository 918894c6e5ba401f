import { expect, test } from "vitest";
import { briefed } from "../prompt/briefed.ts";
import { png } from "../sandbox/png.ts";
import { outcomes } from "./chat.ts";

const LOOK = { toolCalls: [{ name: "image", arguments: { image: "dot.png", prompt: "What is it?" } }] };
const blind = { id: "blind", input: ["text"] };

test("a question about a picture goes to imageModel with no history, and falls back", async () => {
  const { session, provider } = await briefed(
    { "dot.png": png(1, 1) },
    {
      models: [blind, "eye", "spare"],
      defaults: { imageModel: { primary: "scripted/eye", fallbacks: ["scripted/spare"] } },
      steps: [LOOK, { fail: "model_not_found" }, "A dot."],
    },
  );
  expect(outcomes(await session.send("Look").result)).toEqual([
    "answer ok",
    "image model_not_found",
    "image ok",
    "answer ok",
  ]);
  expect(provider.requests[2]).toMatchObject({
    model: "spare",
    tools: [],
    messages: [{ text: "What is it?", images: 1 }],
  });
  expect(provider.requests[3]).toMatchObject({ model: "blind", toolResults: [{ text: "A dot." }] });
});

test("aborting the run ends the question", async () => {
  const { session, provider } = await briefed(
    { "dot.png": png(1, 1) },
    { steps: [LOOK, { text: "A d", end: "stall" }] },
  );
  const run = session.send("Look");
  await provider.received(2);
  run.abort();
  expect((await run.result).status).toBe("aborted");
  await expect.poll(() => provider.openConnections, { timeout: 20_000 }).toBe(0);
});
