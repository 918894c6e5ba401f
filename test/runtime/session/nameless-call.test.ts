import { expect, test } from "vitest";
import { startBot, WIRE_FORMATS } from "../../support/bot.ts";

test.each(WIRE_FORMATS)("%s: a tool call with no name fails, and the run goes on", async (api) => {
  const { session } = await startBot({ api, steps: [{ toolCalls: [{ arguments: {} } as any] }, "Sorry."] });
  expect(await session.send("Hello").result).toMatchObject({ status: "answered", payloads: [{ text: "Sorry." }] });
});
