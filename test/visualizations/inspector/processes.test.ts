// The inspector of a host that is a process of its own, and so can be stopped, killed and reloaded.
import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { until } from "../../runtime/channels/platforms/harness.ts";
import { call, configured } from "../../runtime/gateway/rig.ts";
import { gate, startProvider } from "../../support/bot.ts";
import { configFile, startCli, startNode } from "../../support/cli.ts";
import { freePort } from "../../support/free-port.ts";
import { openPage } from "../../support/inspector.ts";
import { scratch } from "../../support/scratch.ts";

const HOST = `
  import { createRuntime } from ${JSON.stringify(import.meta.resolve("../../../runtime/index.ts"))};
  import { startInspector } from ${JSON.stringify(import.meta.resolve("../../../visualizations/inspector/index.ts"))};
  const [config, stateDir, port] = process.argv.slice(1);
  const runtime = await createRuntime({ config, stateDir });
  const { url } = await startInspector(runtime, { port: Number(port), token: "a-token-that-is-kept" });
  console.error("Inspector:", url);
  if ((await runtime.resume()).length === 0) runtime.session("chat").send("Hello");
`;

async function urlOf({ output, child }: ReturnType<typeof startNode>, pattern = /Inspector: (\S+)/) {
  await until(() => pattern.test(output.stderr) || child.exitCode !== null);
  expect(output.stderr).toMatch(pattern);
  return pattern.exec(output.stderr)![1];
}

test("a stopped host is told from a live one, timers freeze, and a crashed run's events outlast the restart", async (context) => {
  const provider = await startProvider({ steps: [{ text: "Cut off in the ", end: "stall" }, "All of it."] });
  const args = ["--input-type=module", "-e", HOST, configFile(provider.config()), scratch(), String(await freePort())];
  const host = startNode(args);
  const { page, shows } = await openPage(context, await urlOf(host));
  await page.keyboard.press("2");
  await shows("#step-list", "Text");
  const expectFrozen = async () => {
    const before = await page.innerHTML("#runs");
    await page.waitForTimeout(1_100);
    expect(await page.innerHTML("#runs")).toBe(before);
  };

  host.child.kill("SIGSTOP");
  await page.locator("#connection", { hasText: "Not responding" }).waitFor({ timeout: 10_000 });
  await expectFrozen();
  host.child.kill("SIGCONT");
  await shows("#connection", /^Connected/);
  host.child.kill("SIGKILL");
  await shows("#connection", "Reconnecting");
  await expectFrozen();

  startNode(args);
  await shows("#runs .card", /^answered.*Attempt.*cut off.*Attempt/);
  await shows("#step-list", "Restarted");
  await page.keyboard.press("3");
  await shows("#stream", /Cut off in the.*All of it\./);
});

test("serve --inspect keeps its address and its events through a reload, and sees the old runtime's run to its end", async (context) => {
  const held = gate();
  const { provider, config } = await configured({ steps: [{ gate: held.opened, text: "Before." }, "After."] });
  const file = configFile(config);
  const serve = startCli(["serve", "--inspect", "--config", file, "--state-dir", scratch()]);
  const { page, shows } = await openPage(context, await urlOf(serve));
  await until(() => serve.output.stdout.includes("\n"));
  const gateway = /http\S+/.exec(serve.output.stdout)![0];
  const send = (text: string) => call(gateway, "/sessions/chat/messages", { text });
  const first = send("One");
  await provider.received(1);

  config.agents.defaults.model = "scripted/spare";
  writeFileSync(file, JSON.stringify(config));
  expect((await call(gateway, "/reload", {})).ok).toBe(true);
  held.open();
  await (await first).text();
  await (await send("Two")).text();
  await page.keyboard.press("5");
  await shows("#turns", /One.*scripted\/main.*Before\..*Two.*scripted\/spare.*After\./);
  await page.click("button.call");
  await shows("#request", "One");
  expect(serve.output.stderr.match(/Inspector:/g)).toHaveLength(1);
  expect(await page.isVisible("#playground")).toBe(false);
  serve.child.kill("SIGTERM");
  expect((await serve.ended).code).toBe(0);
});

test("with no key, start --inspect has the playground, its failure buttons and a call to approve", async (context) => {
  const { page, shows } = await openPage(context, await urlOf(startCli(["start", "--inspect"]), /Ctrl-C: (\S+)/));
  await page.getByText("Hit a rate limit").click();
  await shows("#faults-label", "rate limit");
  await page.fill("#message", "Add rope");
  await page.click("#send");
  await page.click("[data-approve]");
  await page.click("#tab-conversation");
  await shows(".turn", /Add rope.*rate_limit.*edit done.*It is on the list\./);
});
