import { setTimeout } from "node:timers/promises";
import { Subject } from "rxjs";
import { expect, test } from "vitest";
import { gate, startBot, toolNamed } from "../../support/bot.ts";
import { inspect, openPage } from "../../support/inspector.ts";

/** A page on events that the test makes up, for the session `chat`. */
async function openOnEvents(context: Parameters<typeof openPage>[0]) {
  const { runtime } = await startBot();
  const events$ = new Subject<any>();
  const sessions = async () => [{ agentId: "main", key: "chat", updatedAt: 0 }];
  const opened = await openPage(context, (await inspect({ ...runtime, events$, sessions })).url);
  await opened.shows("#summary h2", "chat");
  const emit = (event: object) =>
    events$.next({ at: Date.now(), agentId: "main", sessionKey: "chat", runId: "r", ...event });
  return { ...opened, emit };
}

const notice = (text: string) => ({ type: "notice", notice: { kind: "warning", text } });
const gapBelow = (pane: any) => pane.scrollHeight - pane.scrollTop - pane.clientHeight;

test("each reply's delivery has its own time, apart from the tools', and is red if it failed", async (context) => {
  const [tool, host] = [gate(), gate()];
  const { runtime, session } = await startBot({
    tools: [toolNamed("look", () => tool.opened)],
    steps: [{ text: "One moment.", toolCalls: [{ name: "look" }] }, "Done."],
  });
  const { page, shows } = await openPage(context, (await inspect(runtime)).url);
  await page.keyboard.press("2");
  session.send("Look", {
    async onBlockReply({ seq }) {
      if (seq === 0) return;
      await host.opened;
      throw new Error("The chat is gone");
    },
  });
  const deliveries = page.locator(".span", { hasText: "Delivery" });
  await shows(".span.good", "reply 1");
  const first = await deliveries.first().locator(".length").textContent();
  await shows(".span.tool .length", /^\d\.\d\d s/);
  tool.open();
  await shows(".span.busy", "with the host");
  host.open();
  await shows(".span.bad", /Delivery.*reply 2.*The chat is gone/);
  expect(await deliveries.first().locator(".length").textContent()).toBe(first);
  await page.click(".span.bad");
  await shows("#summary", /Delivery failed.*The chat is gone/);
});

test("a failed attempt or tool shows its reason, and each run its own outcome and tokens", async (context) => {
  const held = gate();
  const { runtime, session } = await startBot({
    keys: ["work", "home"],
    tools: [toolNamed("look", () => Promise.reject(new Error("No such shelf")))],
    steps: [
      { fail: "rate_limit", retryAfterSeconds: 600 },
      { toolCalls: [{ name: "look", arguments: { note: "long ".repeat(900) } }] },
      { text: "Sorry.", usage: { input: 7, cacheRead: 100, cacheWrite: 2_000, output: 3 } },
      { gate: held.opened },
    ],
  });
  const { page, shows } = await openPage(context, (await inspect(runtime)).url);
  await page.setViewportSize({ width: 1024, height: 768 });
  const labelHeight = await page.locator("svg[data-chart=answer]").evaluate(async (svg: any) => {
    await new Promise((resolve) => (globalThis as any).requestAnimationFrame(resolve));
    return svg.getScreenCTM().a * Number(svg.querySelector(".label").getAttribute("font-size"));
  });
  expect(labelHeight).toBeGreaterThanOrEqual(11);

  await session.send("Look").result;
  await page.keyboard.press("2");
  await shows(".outcome", "7 in · 100 from cache · 2,000 to cache · 3 out · cost unknown");
  expect(await page.textContent("#runs")).not.toContain("$0");
  const reason = page.locator(".outcome", { hasText: "No such shelf" });
  const isUncovered = (span: any) => {
    const { x, y, height } = span.getBoundingClientRect();
    return span.ownerDocument.elementFromPoint(x + 2, y + height - 2) === span;
  };
  expect(await reason.evaluate(isUncovered)).toBe(true);
  await page.click(".span.bad:has-text('Attempt')");
  await shows("#summary", /Call failed.*rate_limit · 429/);
  await shows("#step-body", "50 requests per minute");

  await page.keyboard.press("End");
  await shows("#summary", "Run answered");
  session.send("Again");
  await shows("#summary", /attempting.*Nothing has gone wrong in this run/);
  held.open();
});

test("End and the arrows still move through the events after the slider or a filter was used", async (context) => {
  const { page, shows, emit } = await openOnEvents(context);
  for (let index = 0; index < 10; index++) emit(notice(`Notice ${index}`));
  await shows("#position", "10 of 10");
  await page.click("#scrubber", { position: { x: 2, y: 5 } });
  await shows("#position", /^1 of/);
  await page.keyboard.press("End");
  await page.locator("#follow[aria-pressed=true]").waitFor();
  await page.click("label:has(#filter-active)");
  await page.keyboard.press("ArrowLeft");
  await shows("#position", "9 of 10");
  expect(await page.isChecked("#filter-active")).toBe(true);
  await page.keyboard.press("End");
  await shows("#position", "10 of 10");
});

test("while a reply streams, Stream follows it, the timeline can be scrolled up, and a growing row clicked", async (context) => {
  const { page, shows, emit } = await openOnEvents(context);
  for (let index = 0; index < 100; index++) emit(notice(`Notice ${index}`));
  emit({ type: "call_start", provider: "p", model: "m", profileId: "key", purpose: "answer", thinkLevel: "off" });
  let lines = 0;
  const stream = async () => {
    for (const end = lines + 60; lines < end; )
      emit({ type: "message_update", kind: "text", delta: `Line ${++lines}\n` });
    await shows(".deltas", `Line ${lines}\n`);
  };
  await page.keyboard.press("3");
  await stream();
  await stream();
  expect(await page.locator("#stream").evaluate(gapBelow)).toBeLessThan(2);
  expect(await page.locator("#step-list").evaluate(gapBelow)).toBeLessThan(2);

  for (const pane of ["#stream", "#step-list"]) await page.locator(pane).evaluate((box) => box.scrollTo(0, 50));
  emit(notice("One more"));
  await stream();
  for (const pane of ["#stream", "#step-list"])
    expect(await page.locator(pane).evaluate((box) => box.scrollTop)).toBe(50);
  await page.keyboard.press("End");
  await expect.poll(() => page.locator("#step-list").evaluate(gapBelow)).toBeLessThan(2);

  await page.keyboard.press("2");
  const length = page.locator(".span.busy .length");
  await length.hover();
  await page.mouse.down();
  await length.filter({ hasNotText: (await length.textContent())! }).waitFor();
  await page.mouse.up();
  await shows("#step-title", /^Call$/);
});

test("runs that are hidden and events that were dropped are announced", async (context) => {
  const { page, shows, emit } = await openOnEvents(context);
  for (let run = 0; run < 25; run++) emit({ type: "run_queued", trigger: "user", runId: `run-${run}` });
  await page.keyboard.press("2");
  await shows("#runs", "5 earlier runs");
  await page.keyboard.press("Home");
  await shows("#runs", "5 later runs");
  for (let index = 0; index < 270; index++) emit(notice("x".repeat(7_900)));
  await shows("#runs", "were dropped");
  await page.locator("#dropped").waitFor();
});

test("Failed has a session that failed and then answered, after a restart too, and the address picks a session", async (context) => {
  const { runtime, provider, restart } = await startBot();
  const live = await openPage(context, (await inspect(runtime)).url);
  provider.queue({ fail: "content_filter" }, "Fine.", { fail: "content_filter" });
  for (const key of ["mended", "mended", "broken", "sound"]) {
    await runtime.session(key).send("Hello").result;
    // Sessions are listed by the millisecond of their last change.
    await setTimeout(2);
  }
  await live.shows("#session-list", /sound.*broken.*failed.*mended.*idle · failed earlier/);
  await live.shows("#count-failed", /^2$/);
  await runtime.close();

  const { url } = await inspect(await restart(), { requests: true });
  const { page, shows } = await openPage(context, url);
  await page.click("label:has(#filter-failed)");
  await shows("#session-list", /^broken.*failed.*mended.*idle · failed earlier$/);
  await page.goto(`${url}#session=broken`);
  await shows("#summary h2", "broken");
  await page.keyboard.press("5");
  await shows(".turn", /Hello.*Run failed.*content_filter/);
});
