import { timeout } from "../../async/timeout.ts";
import type { BrowserSettings } from "../../config/browser.ts";
import { openGuardedContext } from "../browser/guarded-context.ts";
import { screenshot } from "../browser/tabs.ts";
import type { ToolResult } from "../tool.ts";
import { type Canvas, PAGE_HEADERS } from "./canvas-server.ts";

const MAX_ERRORS = 5;

/** A picture of the page as a viewer sees it, and the errors of its scripts. */
export async function snapshotCanvas(
  { url, html }: Canvas,
  settings: BrowserSettings,
  { sandboxed, signal }: { sandboxed: boolean; signal: AbortSignal },
): Promise<ToolResult> {
  const { context, close } = await openGuardedContext(settings, { sandboxed, access: false, onFailure() {} });
  const errors: string[] = [];
  const note = (text: string) => errors.length < MAX_ERRORS && errors.push(text.slice(0, 300));

  async function render() {
    // The page is handed over, since a bridged browser may not be able to reach our server.
    await context.route("**", (route) =>
      route.request().url() === url ? route.fulfill({ body: html, headers: PAGE_HEADERS }) : route.abort("aborted"),
    );
    const page = await context.newPage();
    page.on("pageerror", (error) => note(error.message));
    page.on("console", (message) => message.type() === "error" && note(message.text()));
    await page.goto(url);
    return screenshot(page);
  }

  const { content } = await timeout(render(), { ms: settings.timeoutSeconds * 1000, signal, ref: true }).finally(close);
  const text = errors.length ? `The page reported:\n${errors.join("\n")}` : "The page reported no errors.";
  return { content: [{ type: "text", text }, ...content] };
}
