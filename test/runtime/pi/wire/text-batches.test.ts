import { expect, test } from "vitest";
import { startBot } from "../../../support/bot.ts";

test("with many responses at once, each run's text still arrives whole, also while its provider is silent", async () => {
  const answerTo = (prompt: string) => `This is the answer to ${prompt}, in many pieces.`;
  const { runtime } = await startBot({
    respond: ({ prompt }) => ({
      text: answerTo(prompt),
      deltaSize: 3,
      delayMs: 2,
      ...(prompt !== "last" && { end: "stall" }),
    }),
  });
  const heard = (prompt: string) => {
    const run = runtime.session(prompt).send(prompt);
    const whole = Promise.withResolvers<void>();
    let text = "";
    run.text$.subscribe((piece) => {
      text += piece;
      if (text === answerTo(prompt)) whole.resolve();
    });
    return whole.promise.then(() => run);
  };
  const stalled = await Promise.all(Array.from({ length: 60 }, (_, n) => heard(`q${n}`)));
  expect(await (await heard("last")).result).toMatchObject({ status: "answered", text: answerTo("last") });
  for (const run of stalled) run.abort();
});
