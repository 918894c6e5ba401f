// `pi-reactor serve` as a real process.
import { expect, test } from "vitest";
import { gate } from "../../support/bot.ts";
import { configFile, startNode } from "../../support/cli.ts";
import { scratch } from "../../support/scratch.ts";
import { PLATFORMS } from "../channels/platforms/all.ts";
import { startPlatform, until } from "../channels/platforms/harness.ts";
import { BUILT } from "../cluster/rig.ts";
import { configured, paragraphs } from "./rig.ts";

async function prepare(script: Parameters<typeof configured>[0]) {
  const server = await startPlatform(PLATFORMS.telegram);
  const telegram = { ...server.settings, allowFrom: ["*"] };
  const { provider, config } = await configured(script, { channels: { telegram } });
  const args = [BUILT, "serve", "--config", configFile(config), "--state-dir", scratch()];
  const serve = async (env = {}) => {
    const started = startNode(args, { env });
    await until(() => started.output.stdout.includes("\n") || started.child.exitCode !== null);
    expect(started.output.stdout, started.output.stderr).toMatch(/^Serving on http:.*telegram is listening/);
    return started;
  };
  const shownIn = (to: string) => server.sent.filter((shown) => shown.to === to).map(({ text }) => text);
  return { server, provider, serve, shownIn };
}

test("killed in the middle of two answers, it finishes each in its own chat, and says nothing twice", async () => {
  const answers = { group: paragraphs("g1", "g2", "g3"), direct: paragraphs("d1", "d2", "d3") };
  const answerTo = ({ messages }: any) => answers[messages[0].text.includes("group") ? "group" : "direct"];
  const begin = (request: any) => ({ text: `${answerTo(request)[0]}\n\nHalf of a`, end: "stall" as const });
  const { server, provider, serve, shownIn } = await prepare({
    steps: [begin, begin],
    // The model starts over, which is the hardest thing that it could do.
    respond: (request) => (request.prompt === "Thanks" ? "Welcome." : answerTo(request).join("\n\n")),
  });
  const first = await serve();
  const group = server.userSends({ where: "thread", mention: true, text: "To the group" }).chat;
  const direct = server.userSends({ text: "To me" }).chat;
  await until(() => server.sent.length === 2);
  // By its acknowledgement the two replies have been confirmed, and it is itself waiting on disk.
  const waiting = server.userSends({ text: "Thanks" });
  await until(() => waiting.acknowledged);
  first.child.kill("SIGKILL");
  await first.ended;

  await serve();
  await until(() => server.sent.length >= 7);
  expect(shownIn(group.to)).toEqual(answers.group);
  expect(shownIn(direct.to)).toEqual([...answers.direct, "Welcome."]);
  expect(server.sent.filter(({ threadId }) => threadId === "7")).toHaveLength(3);
  expect(provider.requestCount).toBe(5);
});

test("on SIGTERM it finishes the answer, and leaves a later message for the next start", async () => {
  const held = gate();
  const { server, provider, serve, shownIn } = await prepare({
    steps: [{ text: "First.", gate: held.opened }, "Second."],
  });
  const first = await serve();
  server.userSends({ text: "one" });
  await provider.received(1);
  first.child.kill("SIGTERM");
  await until(() => first.output.stderr.includes("Stopping"));
  server.userSends({ text: "two" });
  held.open();
  expect(await first.ended).toMatchObject({ code: 0 });
  expect(shownIn("42")).toEqual(["First."]);

  await serve();
  await until(() => server.sent.length === 2);
  expect(shownIn("42")).toEqual(["First.", "Second."]);
});

test("a refused bot token ends it with the remedy, and without the token", async () => {
  const server = await startPlatform(PLATFORMS.telegram);
  const { config } = await configured(
    {},
    { channels: { telegram: { ...server.settings, ...server.wrongCredentials } } },
  );
  const { code, stderr } = await startNode([BUILT, "serve", "--config", configFile(config)]).ended;
  expect([code, stderr]).toEqual([1, expect.stringContaining("Check channels.telegram.botToken")]);
  expect(stderr).not.toContain(server.wrongCredentials.botToken);
});

test("it loads the code of the channels that are configured, and of no others or of any heavy tool", async () => {
  const { server, serve } = await prepare({});
  const { output, child, ended } = await serve({ NODE_DEBUG: "esm" });
  server.userSends({ text: "Hello" });
  await until(() => server.sent.length === 1);
  // Only then has all of its output come through the pipe.
  child.kill("SIGTERM");
  await ended;
  const loaded = (pattern: string) => new RegExp(`Storing file:\\S*/(${pattern})/`).exec(output.stderr)?.[1];
  expect(loaded("grammy")).toBe("grammy");
  expect(loaded("channels/(discord|slack|whatsapp|feishu)|playwright-core|linkedom|pg|pg-boss")).toBeUndefined();
  expect(loaded("pi-coding-agent")).toBeUndefined();
});
