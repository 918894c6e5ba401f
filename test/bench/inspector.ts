// What the inspector costs a turn, and how its page fares with many sessions. It needs Chromium.
import { chromium } from "playwright-core";
import { browserSchema } from "../../runtime/config/browser.ts";
import { findChromium } from "../../runtime/tools/browser/find-browser.ts";
import { startInspector } from "../../visualizations/inspector/index.ts";
import { type Bench, compare, figure, median, SMOKE, scratchFolder } from "./harness.ts";
import { open, turn } from "./subjects/send.js";

const SESSIONS = SMOKE ? 20 : 1_000;
const TURNS_A_SECOND = 20;

/** Scrolls the list for five seconds, and resolves with the time between frames. */
const SCROLL = `new Promise((done) => {
  const [list, times] = [document.getElementById("session-list"), []];
  requestAnimationFrame(function frame(now) {
    list.scrollTop += 120;
    times.push(now);
    if (now - times[0] < 5000) requestAnimationFrame(frame);
    else done(times.slice(1).map((time, index) => time - times[index]));
  });
})`;

export async function inspector({ url, print }: Bench) {
  const browser = findChromium(browserSchema.parse({}));
  if (!browser) return print("Inspector", "needs Chromium");
  const shared = { url, api: "anthropic-messages" };
  const subjects = [
    { name: "detached", file: "send" },
    { name: "no browser", file: "inspected" },
    { name: "a browser", file: "inspected", setting: { browser } },
    { name: "a stalled browser", file: "inspected", setting: { browser, stalled: true } },
  ];
  const work = { work: "turns", prompt: "text 1000 5", count: 40 };
  const results = await compare(subjects, shared, work, { warmUps: 6, rounds: 11 });
  const costs = Object.entries(results).map(([name, { cpu }]) => `${name} ${figure(cpu)}`);
  print("CPU a warm turn with the inspector, ms", costs.join(", "));
  print(`The page scrolling ${SESSIONS} sessions, at ${TURNS_A_SECOND} turns a second`, await scroll(browser, shared));
}

async function scroll(executablePath: string, shared: object) {
  const { runtime } = await open({ ...shared, folder: scratchFolder() });
  const served = await startInspector(runtime);
  const talk = (index: number) => turn(runtime.session(`chat:${index % SESSIONS}`), "text 200 20");
  for (let index = 0; index < SESSIONS; index++) await talk(index);

  const browser = await chromium.launch({ executablePath });
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  await page.goto(served.url);
  await page.locator("#count-all", { hasText: SESSIONS.toLocaleString("en") }).waitFor();
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  let sent = 0;
  const traffic = setInterval(() => void talk(sent++), 1000 / TURNS_A_SECOND);
  const gaps: number[] = await page.evaluate(SCROLL);
  const { metrics } = await devtools.send("Performance.getMetrics");
  clearInterval(traffic);
  await Promise.all([browser.close(), served.close(), runtime.close()]);

  const busyMs = metrics.find(({ name }) => name === "TaskDuration")!.value * 1000;
  const slow = gaps.toSorted((a, b) => a - b)[Math.floor(gaps.length * 0.95)];
  return `${figure(median(gaps))} ms between frames (95th percentile ${figure(slow)}), ${figure(busyMs / gaps.length)} ms of main-thread CPU a frame`;
}
