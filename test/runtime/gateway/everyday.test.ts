// Small things that people do with a personal bot, from the chat to the model and back.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { imageHeader } from "../../../runtime/sandbox/image-header.ts";
import { scratch } from "../../support/scratch.ts";
import { png } from "../sandbox/png.ts";
import { startDesk } from "./rig.ts";

const use = (name: string, args: Record<string, unknown>) => ({ toolCalls: [{ name, arguments: args }] });

test.each([
  ["labelled as another type", png(50, 50), [{ mimeType: "image/png", width: 50 }]],
  ["too wide", png(9000, 30), [{ mimeType: "image/png", width: 2000 }]],
  ["in HEIC", Buffer.from("\0\0\0\x18ftypheic\0\0\0\0"), []],
])("a picture that is %s fails neither its message nor the next", async (_, bytes, sent) => {
  const { desk, provider } = await startDesk({ respond: "Fine." });
  await desk.ask("What is it?", {
    loadImages: async () => [{ data: bytes.toString("base64"), mimeType: "image/jpeg" }],
  });
  await desk.ask("And now?");
  expect(desk.texts).toEqual(["Fine.", "Fine."]);
  for (const { body } of provider.requests) {
    const images = [...JSON.stringify(body).matchAll(/(image\/\w+)(?:;base64,|","data":")([^"]+)/g)];
    expect(
      images.map(([, mimeType, data]) => ({ mimeType, width: imageHeader(Buffer.from(data, "base64"))?.width })),
    ).toEqual(sent);
  }
});

test.each([
  ["America/Los_Angeles", { at: "2031-07-01T09:00" }, /2031-07-01 09:00:00 America\/Los_Angeles/],
  ["Europe/Oslo", { at: "2031-03-30T02:30" }, /2031-03-30 03:\d\d:00 Europe\/Oslo/],
  ["Pacific/Auckland", { cron: "0 13 * * *" }, /13:00:00 Pacific\/Auckland/],
])("in %s, a reminder for %j is set by the user's clock", async (userTimezone, when, due) => {
  const steps = [use("cron", { action: "add", prompt: "Remind them", ...when }), "Set."];
  const { desk, provider } = await startDesk({ steps }, { defaults: { userTimezone } });
  await desk.ask("Remind me");
  expect(provider.requests[1].toolResults[0].text).toMatch(due);
});

test("a skill that Notepad saved, with a colon in its description, is offered", async () => {
  const workspace = scratch();
  mkdirSync(join(workspace, "skills", "ferry"), { recursive: true });
  const lines = ["\ufeff---", "name: ferry", "description: Sailings. Mind: summer only", "---", "Ask the pier."];
  writeFileSync(join(workspace, "skills", "ferry", "SKILL.md"), lines.join("\r\n"));
  const { desk, provider } = await startDesk({}, { defaults: { workspace } });
  await desk.ask("When does it sail?");
  expect(provider.requests[0].system).toContain("Sailings. Mind: summer only");
});

test.each(["send", "reply"])("once the message tool's %s has answered, an empty turn adds nothing", async (action) => {
  const steps = [use("message", { action, text: "Table for two." }), { text: "" }, "Anything else?"];
  const { desk, provider, gateway } = await startDesk({ steps });
  await desk.ask("Book it");
  await gateway.close();
  expect([desk.texts, provider.requestCount]).toEqual([["Table for two."], 2]);
});
