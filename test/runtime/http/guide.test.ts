import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { gate, startProvider } from "../../support/bot.ts";
import { startNode } from "../../support/cli.ts";
import { hostProject } from "../../support/host-project.ts";
import { scratch } from "../../support/scratch.ts";
import { clientsOf, linesOf, REFUND, textOf, toolParts, until } from "./rig.ts";

const guide = readFileSync(new URL("../../../docs/web-chat.md", import.meta.url), "utf8");
const [route, withTool] = guide.matchAll(/```ts\n(.*?)```/gs).map(([, code]) => code);

const SERVE = `import { serve } from "@hono/node-server";
import { app } from "./app.ts";
serve({ fetch: app.fetch, hostname: "127.0.0.1", port: 0 }, ({ port }) => console.log(port));`;

test("the guide's route serves useChat from Hono, through a reload and a kill", async () => {
  const held = gate();
  const provider = await startProvider({
    steps: [{ text: "Half of it.", hold: held.opened }, { text: "Lost words.", end: "stall" }, "Whole."],
  });
  const cwd = hostProject();
  writeFileSync(join(cwd, "app.ts"), route);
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

test("the guide's server makes a refund once the user approves it", async () => {
  const provider = await startProvider({ steps: [REFUND, ({ toolResults }) => toolResults[0].text] });
  const cwd = hostProject();
  const listen = 'server.listen(0, "127.0.0.1", () => console.log(server.address().port));';
  writeFileSync(join(cwd, "server.ts"), withTool + listen);
  const env = { ANTHROPIC_API_KEY: "sk-docs", ANTHROPIC_BASE_URL: provider.url, PI_REACTOR_STATE_DIR: scratch() };
  const [port] = await once(startNode(["server.ts"], { cwd, env }).child.stdout, "data");
  const chat = clientsOf(`http://127.0.0.1:${Number.parseInt(port, 10)}`).uiChat();

  await chat.sendMessage({ text: "Refund order 17" });
  const [call] = toolParts(chat.lastMessage);
  expect([call.state, provider.requestCount]).toEqual(["approval-requested", 1]);
  await chat.addToolApprovalResponse({ id: call.approval.id, approved: true });
  await until(() => textOf(chat.lastMessage) && chat.status === "ready");
  expect(JSON.parse(textOf(chat.lastMessage))).toEqual({ refunded: "17", to: "ada" });
});

test("the guide's page is the one that page.test.ts opens", () => {
  expect(guide).toContain(readFileSync(new URL("page.jsx", import.meta.url), "utf8"));
});
