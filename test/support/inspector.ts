import { once } from "node:events";
import { type Browser, chromium, type Page } from "playwright-core";
import { afterAll, expect, onTestFinished, type TestContext } from "vitest";
import { WebSocket } from "ws";
import { browserSchema } from "../../runtime/config/browser.ts";
import { findChromium } from "../../runtime/tools/browser/find-browser.ts";
import { startInspector } from "../../visualizations/inspector/index.ts";
import { needs } from "./programs.ts";

export const inspect: typeof startInspector = async (runtime, options) => {
  const inspector = await startInspector(runtime, options);
  onTestFinished(() => inspector.close());
  return inspector;
};

/** The page's socket without the page. `ask` resolves with the next update. */
export async function connect(url: string) {
  const socket = new WebSocket(url.replace("http", "ws"));
  onTestFinished(() => socket.terminate());
  const updates: any[] = [];
  socket.on("message", (data) => updates.push(JSON.parse(String(data))));
  await once(socket, "open");
  async function ask(request: object = {}) {
    socket.send(JSON.stringify(request));
    await once(socket, "message");
    return updates.at(-1);
  }
  return { socket, updates, ask };
}

/** Posts as the page does. */
export function command(url: string, body: unknown, headers = {}) {
  const { origin, searchParams } = new URL(url);
  return fetch(`${origin}/${searchParams.get("token")}/command`, {
    method: "POST",
    body: JSON.stringify(body),
    headers,
  });
}

let browser: Promise<Browser> | undefined;
afterAll(async () => (await browser)?.close());

/** Opens a page in Chromium, and fails the test if it throws or breaks its content security policy. */
export async function openPage(context: TestContext, url: string) {
  const executablePath = findChromium(browserSchema.parse({}));
  needs(context, executablePath, "Chromium");
  browser ??= chromium.launch({ executablePath });
  const page = await (await browser).newPage({ viewport: { width: 1440, height: 900 } });
  // Less than a test has, so that a failure names what was waited for.
  page.setDefaultTimeout(20_000);
  const [faults, requests, frames]: string[][] = [[], [], []];
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => requests.push(request.url()));
  page.on("websocket", (socket) => socket.on("framereceived", ({ payload }) => frames.push(String(payload))));
  onTestFinished(async () => {
    await page.context().close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);
  const shows = (selector: string, text: string | RegExp) =>
    page.locator(selector, { hasText: text }).first().waitFor();
  const lights = (id: string) => page.locator(`.active[data-state="${id}"]`).waitFor({ state: "attached" });
  return { page, requests, frames, shows, lights };
}

/** Presses the button, and gives the file's path. */
export async function saveRecording(page: Page, button = "#save") {
  const [download] = await Promise.all([page.waitForEvent("download"), page.click(button)]);
  return download.path();
}
