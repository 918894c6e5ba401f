import { expect, test } from "vitest";
import { replayRun } from "../../../runtime/testing/index.ts";
import { until } from "../../runtime/channels/platforms/harness.ts";
import { startCluster } from "../../runtime/cluster/rig.ts";
import { gate } from "../../support/bot.ts";
import { configFile, startCli } from "../../support/cli.ts";
import { inspect, openPage, saveRecording } from "../../support/inspector.ts";
import { usePostgres } from "../../support/postgres.ts";

const postgres = usePostgres();

test("a cluster's caller sends a message, and shows the worker's run, its deltas and its cooldowns, and no key", async (context) => {
  const { opened, open } = gate();
  const { runtime } = await startCluster(await postgres(context), {
    keys: ["work", "home"],
    steps: [
      { fail: "rate_limit", retryAfterSeconds: 600 },
      { gate: opened, text: "The key is sk-home today.", deltaSize: 2, delayMs: 2 },
    ],
  });
  const { page, shows, lights, frames } = await openPage(context, (await inspect(runtime, { playground: true })).url);
  await page.fill("#message", "Which key?");
  await page.click("#send");
  await shows("#summary", "Rotated");
  await lights("answer.calling.attempting");
  open();
  await shows("#summary", "Run answered");
  await lights("session.idle");
  await shows("#cooling-count", "1");
  await page.keyboard.press("3");
  await shows(".deltas", "The key is [redacted] today.");
  await page.keyboard.press("2");
  await shows(".span.good", "reply 1");
  await shows(".span.good .length", /\d m?s/);
  await page.click("#runs [data-save]");
  await shows("#banner", "the worker's inspector");
  await page.keyboard.press("5");
  await shows(".turn", /Which key\?.*rate_limit.*The key is \[redacted] today\./);
  expect(frames.join()).not.toContain("sk-home");
});

test("a worker's inspector has the charts' transitions and the requests, and saves a run as a test", async (context) => {
  const { config, stateDir, session } = await startCluster(await postgres(context), { workers: 0 });
  const { output } = startCli(["worker", "--playground", "--config", configFile(config), "--state-dir", stateDir]);
  await until(() => output.stdout.includes("Working"));
  const { page, shows } = await openPage(context, /Inspector: (\S+)/.exec(output.stderr)![1]);
  await session.send("From the caller").result;
  await shows("#actors", "answerended");
  await page.locator("#playground").waitFor();
  await shows("#summary", "Run answered");
  await page.keyboard.press("5");
  const { recorded, replayed } = await replayRun(await saveRecording(page, "#turns [data-save]"), { config });
  expect(replayed).toEqual(recorded);
  await page.click("button.call");
  await shows("#request", "From the caller");
});
