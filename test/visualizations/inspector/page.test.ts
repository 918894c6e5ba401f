import { readFileSync } from "node:fs";
import { Subject } from "rxjs";
import { expect, test } from "vitest";
import { CHARTS } from "../../../visualizations/charts.ts";
import { gate, startBot, toolNamed } from "../../support/bot.ts";
import { inspect, openPage, saveRecording } from "../../support/inspector.ts";
import { startSite } from "../../support/site.ts";

const ATTEMPTING = "answer.calling.attempting";
const COMPACTING = "answer.calling.compacting";
const CHOOSING = "answer.choosingProfile";

const STATES_BACKWARDS = [
  [ATTEMPTING, CHOOSING],
  [CHOOSING, "answer.failingOver"],
  ["answer.failingOver", "answer.calling"],
  [ATTEMPTING, CHOOSING],
  [CHOOSING, COMPACTING],
  [COMPACTING, CHOOSING],
  [CHOOSING, ATTEMPTING],
  [ATTEMPTING, CHOOSING],
  [CHOOSING, "answer.rotatingAuth"],
  ["answer.rotatingAuth", "answer.calling"],
] as const;

test.for([
  ["the charts are in this process", {}],
  ["only events arrive, as on a cluster's caller", { inspect: () => ({ unsubscribe() {} }) }],
] as const)(
  "a run is watched through rotation, compaction and failover, and back, when %s",
  async ([, more], context) => {
    const models = ["main", { id: "spare", cost: { input: 1_000, output: 1_000, cacheRead: 0, cacheWrite: 0 } }];
    const { runtime, session, provider } = await startBot({
      keys: ["work", "home"],
      models,
      tools: [toolNamed("look")],
    });
    const { url } = await inspect({ ...runtime, ...more });
    const { page, shows, lights, requests } = await openPage(context, url);
    await shows("#no-sessions", "No sessions yet");
    await session.send("Some history. ".repeat(500)).result;

    const [summary, answer] = [gate(), gate()];
    provider.queue(
      { fail: "rate_limit", retryAfterSeconds: 600 },
      { fail: "context_overflow" },
      { gate: summary.opened, text: "A summary." },
      { fail: "model_not_found" },
      { toolCalls: [{ name: "look", arguments: {} }], usage: { input: 100, output: 20 } },
      { text: "<think>Hm.</think>All is well here.", hold: answer.opened },
    );
    session.send("Go on");
    await lights(COMPACTING);
    await shows("#session-list", "compacting");
    await shows("#summary", "scripted:home");
    summary.open();
    await shows("#summary", "scripted/spare");
    await lights(ATTEMPTING);
    answer.open();
    await shows("#summary", "Run answered");

    await page.keyboard.press("2");
    await shows("#runs", "answered");
    const run = page.locator("#runs .card").first();
    expect((await run.locator(".title").allTextContents()).join()).toBe(
      "Queue,Preparing,Attempt,Rotated,Attempt,Compaction,Summary,Compacted,Attempt,Fell back,Attempt,look,Attempt,Delivery",
    );
    expect(await run.textContent()).toMatch(
      /rate_limit · 429.*context_overflow.*model_not_found.*100 in · 20 out · \$0\.1200/,
    );
    await page.keyboard.press("3");
    await shows(".deltas", "<think>Hm.</think>All is well here.");
    await shows(".bubble", /^All is well here\.$/);
    await page.keyboard.press("4");
    await shows(".profile", /scripted:work.*rate_limit.*back in(9|10):\d\d/);
    const countdown = await page.textContent(".cooldown time");
    await page.locator(".cooldown time", { hasNotText: countdown! }).waitFor();

    await page.keyboard.press("1");
    for (const _ of ["idle", "recording"]) await page.keyboard.press("Shift+ArrowLeft");
    await lights("run.recording");
    await page.keyboard.press("Shift+ArrowLeft");
    for (const [state, from] of STATES_BACKWARDS) {
      await page.keyboard.press("Shift+ArrowLeft");
      await lights(state);
      await page.locator(`.arrow.last[data-to="${state}"][data-from="${from}"]`).waitFor({ state: "attached" });
    }
    await page.click("#back");
    await lights(ATTEMPTING);
    await shows("#summary", /scripted:work.*rate_limit/);
    await page.click("#follow");
    await lights("session.idle");
    expect(requests.filter((request) => new URL(request).origin !== new URL(url).origin)).toEqual([]);
  },
);

test("no text in any chart overlaps other text, or leaves its box", async (context) => {
  const { page } = await openPage(context, (await inspect((await startBot()).runtime)).url);
  for (const { id } of CHARTS) {
    await page.click(`#actors [data-chart=${id}]`);
    await page.locator(`svg[data-chart=${id}]`).waitFor();
    const boxes = await page
      .locator(`svg[data-chart=${id}]`)
      .locator(".state, .any, .label, .group > text")
      .evaluateAll((elements) =>
        elements.map((element: any) => {
          const { x, y, width, height } = (element.querySelector("rect") ?? element).getBBox();
          const spills = [...element.querySelectorAll("text")].some((text) => text.getBBox().width > width);
          return { name: element.textContent, x, y, right: x + width, bottom: y + height, spills };
        }),
      );
    const overlaps = boxes.flatMap((a, index) =>
      boxes
        .slice(index + 1)
        .filter((b) => a.x < b.right && b.x < a.right && a.y < b.bottom && b.y < a.bottom)
        .map((b) => [a.name, b.name]),
    );
    expect(boxes.length).toBeGreaterThan(10);
    expect([...overlaps, ...boxes.filter(({ spills }) => spills)]).toEqual([]);
  }
});

test("each actor's state shows, of a run that waits for approval and of those that queue", async (context) => {
  const { opened, open } = gate();
  const { runtime, session } = await startBot({
    tools: [toolNamed("pay")],
    config: { tools: { ask: ["pay"] }, messages: { queue: { mode: "followup" } } },
    steps: [{ toolCalls: [{ name: "pay" }] }, { gate: opened, text: "Meanwhile." }],
  });
  const { page, shows, lights, frames } = await openPage(context, (await inspect(runtime)).url);
  session.send("Pay");
  await shows("#actors", /sessionidle.*runparked.*answerawaitingApproval/);
  await shows("#session-list", "awaitingApproval");
  await lights("answer.awaitingApproval");

  for (const text of ["One", "Two", "Three"]) session.send(text);
  await shows("#actors", /sessionholding.*runanswering and 2 more.*answerattempting.*deliverywaiting/);
  await page.click("#actors [data-chart=run]");
  await page.locator('.occupied[data-state="run.queued"]').waitFor();
  await page.check("#every-transition");
  await page.locator(".step", { hasText: "answer: attempting" }).last().click();
  await page.locator("svg[data-chart=answer]").waitFor();
  await shows("#step-body", /profile\.chosen.*toolRounds: 0/s);
  open();
  expect(frames.join()).not.toContain("bindings");
});

test("markup stays text, live and in a recording, which replays with the server gone", async (context) => {
  const markup = '<img src=x onerror="document.title=1"><b>bold</b>';
  const { runtime } = await startBot({ respond: markup });
  const inspector = await inspect(runtime);
  const { page, shows, lights } = await openPage(context, inspector.url);
  await runtime.session(markup).send("hello").result;
  await shows("#summary", "Run answered");
  const saved = JSON.parse(readFileSync(await saveRecording(page), "utf8"));
  await inspector.close();
  await shows("#connection", "Reconnecting");

  const open = (content: unknown) =>
    page.setInputFiles("#file", {
      name: "a.json",
      mimeType: "text/plain",
      buffer: Buffer.from(JSON.stringify(content)),
    });
  for (const [content, complaint] of [
    [null, "not a recording"],
    [{ ...saved, version: 2 }, "another version"],
    [{ ...saved, events: [{ ...saved.events[0], at: 1e30 }] }, "damaged"],
  ] as const) {
    await open(content);
    await shows("#banner", complaint);
  }
  await open(saved);
  await shows("#banner", "Replaying a.json");
  await shows("#position", /^1 of/);
  await page.keyboard.press("Shift+ArrowRight");
  await lights("run.running.preparing");
  await page.click("#play");
  await shows("#summary", "Run answered");
  await page.keyboard.press("3");
  await shows(".bubble", markup);
  await shows("#summary h2", markup);
  expect(await page.locator("b, img[src=x]").count()).toBe(0);
});

test("the page finds its way back after a restart, or says that its token is stale", async (context) => {
  const { runtime, session } = await startBot();
  const token = "a-token-that-is-kept";
  const first = await inspect(runtime, { token });
  const port = Number(new URL(first.url).port);
  const { shows } = await openPage(context, first.url);
  await session.send("hello").result;
  await shows("#summary", "Run answered");

  await first.close();
  await shows("#connection", "Reconnecting");
  const second = await inspect(runtime, { port, token });
  await session.send("again", { model: "nobody/nothing" }).result;
  await shows("#summary", "Run failed");
  await second.close();
  await inspect(runtime, { port });
  await shows("#banner", "another token");
});

test("thousands of sessions need a screenful of elements, and are searched and picked by keyboard", async (context) => {
  const { runtime } = await startBot();
  const events$ = new Subject<any>();
  const stored = Array.from({ length: 2_500 }, (_, at) => ({ agentId: "main", key: `chat:${at}`, updatedAt: at }));
  const { url } = await inspect({ ...runtime, events$, sessions: async () => stored });
  const { page, shows, lights } = await openPage(context, url);
  await shows("#count-all", "2,500");
  expect(await page.locator(".session").count()).toBeLessThan(40);
  await page.locator("#session-list").evaluate((list) => list.scrollTo(0, list.scrollHeight));
  await shows(".key", /^chat:0$/);

  events$.next({
    type: "state",
    state: "backingOff",
    at: Date.now(),
    agentId: "main",
    sessionKey: "chat:777",
    runId: "r",
  });
  events$.next({ type: "notice", notice: { kind: "warning", text: "No sandbox." }, at: Date.now() });
  await shows("#count-active", /^1$/);
  await page.keyboard.type("/777");
  await shows("#count-all", /^2$/);
  await page.keyboard.press("Enter");
  await lights("answer.backingOff");
  await page.keyboard.press("ArrowDown");
  await shows("#summary h2", "chat:1777");
  await page.reload();
  await shows("#summary h2", "chat:1777");
  await page.click("#warning-count");
  await shows("#warnings", "No sandbox.");
  await page.fill("#search", "nothing");
  await shows("#no-sessions", "No session matches");
});

test("Stately's view, if asked for, is given the chart and its steps and none of the conversation", async (context) => {
  const view = await startSite(`<script>
    got = [];
    onmessage = ({ data }) => got.push(data);
    opener.postMessage({ type: "@statelyai.connected" }, "*");
  </script>`);
  const { runtime, session } = await startBot({ respond: "A private answer." });
  const { page } = await openPage(context, (await inspect(runtime, { stately: view.url })).url);
  const [popup] = await Promise.all([page.waitForEvent("popup"), page.click("#stately")]);
  await session.send("A private question.").result;
  await popup.waitForFunction('globalThis.got?.at(-1)?.event?.type === "lease.released" && got.at(-1).snapshot');
  const got: any[] = await popup.evaluate("got");
  expect(got[2].definition).toContain("isTimeToCompact");
  expect(got.slice(4, 7).map(({ type }) => type)).toEqual(["@xstate.actor", "@xstate.event", "@xstate.snapshot"]);
  expect([...new Set(got.map(({ sessionId, _version }) => `${sessionId} ${typeof _version}`))]).toEqual(
    ["session", "run", "answer", "delivery", "operation"].map((chart) => `${chart}-1 string`),
  );
  expect(JSON.stringify(got)).not.toContain("A private");
});
