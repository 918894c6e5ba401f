import { expect, test } from "vitest";
import { replayRun } from "../../../runtime/testing/index.ts";
import { startBot, toolNamed } from "../../support/bot.ts";
import { inspect, openPage, saveRecording } from "../../support/inspector.ts";

test("the conversation leads to each call's request, which shows what broke the prompt cache", async (context) => {
  const markup = "<img src=x><b>Hi</b>";
  const { runtime, session } = await startBot({ tools: [toolNamed("look")], respond: "Hello there." });
  await session.send("From before").result;
  const { page, shows } = await openPage(context, (await inspect(runtime, { requests: true })).url);
  await session.send(markup, { extraSystemPrompt: "It is 12:00." }).result;
  await session.send("Second", { extraSystemPrompt: "It is 12:00." }).result;
  await session.send("Third", { extraSystemPrompt: "It is 12:01." }).result;
  await page.keyboard.press("5");
  await shows("#turns", /From before.*Hello there\..*<b>Hi<\/b>.*Second.*Third.*cache broken.*Hello there\./);
  expect(await page.locator("#turns .pill").count()).toBe(1);
  expect(await page.isVisible("#playground")).toBe(false);

  await page.locator("button.call").nth(1).click();
  await shows(
    "#request",
    /only adds.*Tools.*look.*System prompt.*about [\d,]+ tokens.*Messages.*<b>Hi<\/b>.*Second.*new/s,
  );
  await page.click("#close-request");
  await page.keyboard.press("1");
  await page.locator(".step", { hasText: "the cache breaks at the system prompt" }).click();
  await page.click("#step-request");
  await shows(".change", /breaks at the system prompt.*Was.*It is 12:00\..*Now.*It is 12:01\./);
  await page.click("#request summary:has-text('headers')");
  await shows("#request pre", /POST http:.*x-api-key: \[redacted]/s);
  expect(await page.locator("b, img[src=x]").count()).toBe(0);
});

test("an inspector that was not asked to shows no user's message, and says how to", async (context) => {
  const { runtime, session } = await startBot();
  const { page, shows, frames } = await openPage(context, (await inspect(runtime)).url);
  await session.send("A private question").result;
  await page.keyboard.press("5");
  await shows("#turns", /requests: true.*This is a scripted answer/);
  expect((await page.content()) + frames.join()).not.toContain("A private");
  expect(await page.locator("[data-save], button.call").count()).toBe(0);
});

test("the playground sends, stops and decides, and none of its replies reaches the host's callback", async (context) => {
  const pay = { ...toolNamed("pay"), needsApproval: true };
  const delivered: unknown[] = [];
  const { runtime, provider } = await startBot({ tools: [pay], onBlockReply: (reply) => delivered.push(reply) });
  const { page, shows, lights } = await openPage(context, (await inspect(runtime, { playground: true })).url);
  const send = async (text: string) => {
    await page.fill("#message", text);
    await page.keyboard.press("Enter");
  };
  provider.queue({ end: "stall" });
  await send("Take your time");
  await shows("#summary h2", "playground");
  await lights("answer.calling.attempting");
  await page.click("#stop");
  await shows("#summary", "Run aborted");

  for (const [note, button] of [
    ["too much", "Refuse"],
    ["enough", "Approve"],
  ]) {
    provider.queue({ toolCalls: [{ name: "pay", arguments: { note } }] });
    await send("Pay");
    await page.locator(".approval", { hasText: note }).getByText(button).click();
    await shows("#summary", "Run answered");
  }
  expect(pay.calls).toEqual([{ note: "enough" }]);
  expect(delivered).toEqual([]);
  expect(await page.isVisible("#faults")).toBe(false);
});

test("each failure button makes the next call fail, and the run is saved as a test that fails the same way", async (context) => {
  const { runtime, session, provider } = await startBot({ keys: ["work", "home"] });
  const { page, shows } = await openPage(context, (await inspect(runtime, { playground: { provider } })).url);
  await session.send("Some history. ".repeat(500)).result;
  await shows("#summary", "Run answered");
  await page.keyboard.press("2");
  for (const [button, outcome] of [
    ["Hit a rate limit", "rate_limit"],
    ["Overflow", "context_overflow"],
    ["Die in mid-answer", "timeout"],
  ]) {
    await page.getByRole("button", { name: button }).click();
    await shows("#faults-label", "Next");
    await page.click("#send");
    await shows("#runs .card:first-of-type", new RegExp(`^answered.*${outcome}`));
    const { recorded, replayed } = await replayRun(await saveRecording(page, "#runs [data-save]"));
    expect(recorded.calls).toEqual([`scripted/model: ${outcome}`, "scripted/model: ok"]);
    expect(replayed).toEqual(recorded);
  }
});
