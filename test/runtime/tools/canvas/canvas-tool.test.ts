import { expect, onTestFinished, test } from "vitest";
import { browserSchema } from "../../../../runtime/config/browser.ts";
import { borrowBrowser } from "../../../../runtime/tools/browser/chromium.ts";
import { findChromium } from "../../../../runtime/tools/browser/find-browser.ts";
import { canvasTool } from "../../../../runtime/tools/canvas/canvas-tool.ts";
import { caller } from "../../../support/call-tool.ts";
import { needs } from "../../../support/programs.ts";
import { startSite } from "../../../support/site.ts";

const settings = browserSchema.parse({});

test("each session has an address of its own, until it is hidden or closed", async () => {
  const tool = canvasTool(browserSchema.parse({ enabled: false }));
  const canvas = caller(tool);
  const workspace = { readFile: async () => Buffer.from("\ufeff<p>ż</p>") };
  const one = (await canvas({ action: "present", html: "one" })).details.url;
  const two = (await canvas({ action: "present", path: "a.html" }, { sessionKey: "other", workspace })).details.url;
  expect((await canvas({ action: "present", html: "new" })).details.url).toBe(one);
  const page = await fetch(`${one}page`);
  expect(page.headers.get("content-security-policy")).toMatch(/^sandbox allow-scripts; default-src 'none'/);
  expect([await page.text(), await (await fetch(`${two}page`)).text()]).toEqual(["new", "<p>ż</p>"]);

  await canvas({ action: "hide" });
  await tool.close!("other");
  for (const url of [one, two, new URL("/", one)]) expect((await fetch(url)).status).toBe(404);
  await expect(canvas({ action: "hide" })).rejects.toThrow("No canvas");
  await expect(canvas({ action: "present" })).rejects.toThrow("html or path");
  await expect(canvas({ action: "present", html: "a".repeat(2_000_001) })).rejects.toThrow("2000000 bytes");
  expect(JSON.stringify(tool.parameters)).not.toContain("snapshot");
});

test("a viewer updates live, the page reaches nothing, and a snapshot tells its errors", async (context) => {
  needs(context, findChromium(settings), "Chromium");
  const outside = await startSite("outside");
  const canvas = caller(canvasTool(settings));
  const { browser, release } = await borrowBrowser(settings, undefined);
  onTestFinished(release);
  const viewer = await browser.newPage();
  const shows = (text: string) => viewer.frameLocator("iframe").getByText(text).waitFor();

  await viewer.goto((await canvas({ action: "present", html: "<p>First</p>" })).details.url);
  await shows("First");
  await canvas({
    action: "present",
    html: `<img src="${outside.url}"><script>
      fetch("${outside.url}").catch(() => document.body.append("Origin " + origin));
      missing();</script>`,
  });
  await shows("Origin null");

  const snapshot = await canvas({ action: "snapshot" });
  expect(snapshot.text).toContain("missing is not defined");
  expect(snapshot.content[1]).toMatchObject({ type: "image", mimeType: "image/jpeg" });

  const refused = viewer.waitForEvent("console", (message) => message.text().includes("frame-src"));
  await canvas({ action: "present", html: `<script>location = "${outside.url}"</script>` });
  await refused;
  await canvas({ action: "hide" });
  await viewer.getByText("This canvas was closed.").waitFor();
  expect(outside.requests).toEqual([]);
});
