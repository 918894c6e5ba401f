import { join } from "node:path";
import { build } from "rolldown";
import { expect, test } from "vitest";
import { createHandler } from "../../../runtime/http/index.ts";
import { gate, startBot } from "../../support/bot.ts";
import { openPage } from "../../support/inspector.ts";
import { listen, REFUND, refundTool } from "./rig.ts";

const HTML = '<!doctype html><meta charset="utf-8"><div id="root"></div><script type="module" src="/page.js"></script>';
const HALF = "Tides follow the <b>moon</b>.";
const WHOLE = `${HALF} They turn twice a day.`;

test("a React page streams an answer, is reloaded halfway, shows it whole and once, and approves a tool", async (context) => {
  const [{ code }] = (
    await build({ input: join(import.meta.dirname, "page.jsx"), platform: "browser", write: false, logLevel: "silent" })
  ).output;
  const held = gate();
  const { tool, calls } = refundTool();
  const steps = [
    { text: HALF, hold: held.opened, end: "cut" as const },
    WHOLE,
    { text: "One moment.", ...REFUND },
    "It is refunded.",
  ];
  const { runtime, provider } = await startBot({ tools: [tool], steps });
  const handler = createHandler(runtime, {
    authenticate: () => ({ senderId: "ada", agents: ["main"], mayDecide: true }),
  });
  const { url } = await listen(async (request) => {
    const { pathname } = new URL(request.url);
    if (pathname === "/") return new Response(HTML, { headers: { "content-type": "text/html" } });
    return pathname === "/page.js"
      ? new Response(code, { headers: { "content-type": "text/javascript" } })
      : handler(request);
  });
  const { page, shows } = await openPage(context, url);
  const say = async (text: string) => {
    await page.getByLabel("Message").fill(text);
    await page.keyboard.press("Enter");
  };
  const settled = async (last: string) => {
    await shows("[data-status=ready] .assistant", last);
    return page.locator("p").allTextContents();
  };

  await say("Why are there tides?");
  await shows("[data-status=streaming] .assistant", "Tides follow");
  await page.reload();
  await shows("[data-status=streaming] .assistant", "Tides follow");
  held.open();
  expect(await settled("twice a day")).toEqual(["Why are there tides?", WHOLE]);

  await say("Refund order 17");
  await settled("Allow");
  await Promise.all([page.waitForResponse(/stream$/).then((response) => response.finished()), page.reload()]);
  await settled("Allow");
  expect(calls).toEqual([]);
  await page.getByRole("button", { name: 'Allow tool-refund {"order":"17"}' }).click();
  const all = ["Why are there tides?", WHOLE, "Refund order 17", "One moment.\n\nIt is refunded."];
  expect(await settled("It is refunded.")).toEqual(all);
  await page.reload();
  expect([await settled("It is refunded."), calls, provider.requestCount]).toEqual([all, [{ order: "17" }], 4]);
});
