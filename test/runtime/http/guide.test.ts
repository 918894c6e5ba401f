import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { gate, startProvider } from "../../support/bot.ts";
import { startNode } from "../../support/cli.ts";
import { hostProject } from "../../support/host-project.ts";
import { scratch } from "../../support/scratch.ts";
import { clientsOf, linesOf, textOf, until } from "./rig.ts";

const SERVE = `import { serve } from "@hono/node-server";
import { app } from "./app.ts";
serve({ fetch: app.fetch, hostname: "127.0.0.1", port: 0 }, ({ port }) => console.log(port));`;

test("the guide's route serves useChat from Hono, through a reload and a kill", async () => {
  const held = gate();
  const provider = await startProvider({
    steps: [{ text: "Half of it.", hold: held.opened }, { text: "Lost words.", end: "stall" }, "Whole."],
  });
  const cwd = hostProject();
  const guide = readFileSync(new URL("../../../docs/web-chat.md", import.meta.url), "utf8");
  writeFileSync(join(cwd, "app.ts"), /```ts\n(.*?)```/s.exec(guide)![1]);
  writeFileSync(join(cwd, "serve.ts"), SERVE);
  const env = { ANTHROPIC_API_KEY: "sk-docs", ANTHROPIC_BASE_URL: provider.url, PI_REACTOR_STATE_DIR: scratch() };
  async function start() {
    const { child, output } = startNode(["serve.ts"], { cwd, env });
    const [port] = await once(child.stdout, "data");
    return { child, output, ...clientsOf(`http://127.0.0.1:${Number.parseInt(port, 10)}`) };
  }

  const first = await start();
  const chat = first.uiChat();
  void chat.sendMessage({ text: "Hello" });
  await until(() => textOf(chat.messages[1]));
  await chat.stop();
  held.open();
  await chat.resumeStream();
  const broken = chat.sendMessage({ text: "More" });
  await until(() => textOf(chat.messages[3]));
  first.child.kill("SIGKILL");
  await Promise.all([broken, once(first.child, "close")]);

  const later = (await start()).uiChat(chat.messages);
  await later.resumeStream();
  expect(linesOf(later.messages)).toEqual(["user: Hello", "assistant: Half of it.", "user: More", "assistant: Whole."]);
  expect([provider.requests[0].system, first.output.stderr]).toEqual([expect.stringContaining("our shop"), ""]);
});
