// From a platform's wire to the model's and back, through each platform's SDK.
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { scratch } from "../../support/scratch.ts";
import { pdf } from "../attachments/pdf.ts";
import { PLATFORMS } from "../channels/platforms/all.ts";
import { startPlatform, until } from "../channels/platforms/harness.ts";
import type { PlatformServer } from "../channels/platforms/server.ts";
import { png } from "../sandbox/png.ts";
import { configured, open } from "./rig.ts";

const POINTS = Array.from({ length: 60 }, (_, n) => `Point ${n} is **vital ${n}**, since 1 < 2 & so on for a while.`);
const CODE = Array.from({ length: 200 }, (_, n) => `if (a < ${n} && b > ${n}) total_${n} += a * b;`);
const ANSWER = `${POINTS.join("\n\n")}\n\n\`\`\`js\n${CODE.join("\n")}\n\`\`\`\n\nThat is all, @everyone.\n\nMEDIA:chart.png`;

const sectionOf = (server: PlatformServer, more = {}) => ({
  channels: { [server.id]: { ...server.settings, allowFrom: [server.senders.user], ...more } },
});

describe.each(Object.entries(PLATFORMS))("%s", (id, Platform) => {
  const start = () => startPlatform<PlatformServer>(Platform);

  test.each([
    ["in blocks", {}],
    ["as one block that the channel must split", { blockStreamingChunk: { minChars: 50_000, maxChars: 50_000 } }],
  ])("a long answer with code and a picture arrives whole through a key rotation, %s", async (_, chunking) => {
    const server = await start();
    const workspace = scratch();
    writeFileSync(join(workspace, "chart.png"), png(4, 4));
    const profiles = { "scripted:a": { key: "sk-first" }, "scripted:b": { key: "sk-second" } };
    const { provider, config } = await configured(
      { respond: { text: ANSWER, deltaSize: 200 } },
      {
        ...sectionOf(server),
        auth: { profiles, order: { scripted: Object.keys(profiles) } },
        defaults: { workspace, ...chunking },
      },
    );
    provider.when({ key: "sk-first" }, { fail: "rate_limit" });
    const { notices } = await open({ config });

    const asked = server.userSends({ text: "Explain this", image: png(2, 2) });
    await until(() => server.sent.some(({ file }) => file) && server.sent.some(({ text }) => /That is all/.test(text)));

    expect(provider.requests.map(({ key }) => key)).toEqual(["sk-first", "sk-second"]);
    expect(provider.requests[1].prompt).toContain("Explain this");
    expect(provider.requests[1].messages[0].images).toBe(1);
    expect(server.sent.flatMap(({ bold }) => bold)).toEqual(POINTS.map((_, n) => `vital ${n}`));
    expect(server.sent.flatMap(({ code }) => code.flatMap((block) => block.trim().split("\n")))).toEqual(CODE);
    expect(server.sent.flatMap(({ file }) => file?.data ?? [])).toEqual([png(4, 4)]);
    expect(server.sent.filter(({ to, pingsEveryone }) => to !== asked.chat.to || pingsEveryone)).toEqual([]);
    if (id !== "slack" && id !== "feishu") await until(() => server.typingCount > 0);
    if (id !== "discord") await until(() => asked.acknowledged);
    expect(notices).toEqual([]);
  });

  test("a stranger, malformed events and a redelivery get no run, and disturb nobody", async () => {
    const server = await start();
    const { provider, config } = await configured({ respond: ({ prompt }) => `Re: ${prompt}` }, sectionOf(server));
    const { gateway, notices } = await open({ config });

    server.userSends({ from: "stranger", text: "Let me in", image: png(2, 2) });
    server.userSends({ from: "stranger", text: "/status" });
    server.sendMalformed();
    const first = server.userSends({ text: "one" });
    await until(() => server.sent.length === 1);
    server.redeliver(first);
    server.userSends({ text: "two" });
    await until(() => server.sent.length === 2 && notices.some((text) => text.includes(server.senders.stranger)));

    expect(provider.requests.map(({ prompt }) => prompt)).toEqual(["one", "two"]);
    expect(server.sent.map(({ text }) => text.trim())).toEqual(["Re: one", "Re: two"]);
    expect(server.downloadCount).toBe(0);
    expect(await gateway.runtime.sessions()).toHaveLength(1);
    expect(notices.filter((text) => text.includes(`channels.${id}.allowFrom`))).toHaveLength(1);
  });

  test("in a group it answers a mention, where it was asked", async () => {
    const server = await start();
    const { provider, config } = await configured({}, sectionOf(server));
    await open({ config });

    server.userSends({ where: "thread", text: "Just chatting" });
    const { chat } = server.userSends({ where: "thread", text: "/think low", mention: true });
    await until(() => server.sent.length === 1);
    server.userSends({ where: "thread", text: "Hello", mention: true });
    await until(() => server.sent.length === 2);

    expect(provider.requests.map(({ prompt }) => prompt)).toEqual([
      expect.stringMatching(/^\[Quoting.*"Just chatting"\n\]\nHello$/s),
    ]);
    expect(server.sent[0].text).toContain("Thinking is now low");
    expect(server.sent.map(({ to, threadId }) => [to, threadId])).toEqual(Array(2).fill([chat.to, chat.threadId]));
  });

  test("a PDF is read, a voice note heard, and a forwarded command not obeyed", async () => {
    const server = await start();
    const { provider, config } = await configured({ respond: "Fine." }, sectionOf(server));
    await open({ config, transcribe: ({ data }) => `Heard ${Buffer.from(data)}` });
    const messages = [
      { document: pdf("Tide at six") },
      { voice: Buffer.from("OggS") },
      { text: "/new", forwarded: true },
    ];
    for (const [index, message] of messages.entries()) {
      server.userSends(message);
      await until(() => server.sent.length > index);
    }
    expect(server.sent.map(({ text }) => text.trim())).toEqual(Array(3).fill("Fine."));
    expect(provider.requests.map(({ messages }) => messages.at(-1)?.text)).toEqual([
      expect.stringMatching(/notes\.pdf.*Tide at six/s),
      expect.stringContaining("Heard OggS"),
      expect.stringMatching(/\[Quoting a forwarded message: ".*\/new"\]/),
    ]);
  });

  test("with tools.exec.ask, a command runs only once the owner has pressed Approve", async () => {
    const server = await start();
    const workspace = scratch();
    const steps = [{ toolCalls: [{ name: "exec", arguments: { command: "touch made" } }] }, "All done."];
    const { config } = await configured(
      { steps },
      {
        ...sectionOf(server, { owners: [server.senders.user] }),
        tools: { exec: { ask: "always" } },
        defaults: { workspace, sandbox: { mode: "off" } },
      },
    );
    await open({ config });
    const { chat } = server.userSends({ text: "Make it" });
    await until(() => server.sent.some(({ buttons }) => buttons));
    expect([server.sent.flatMap(({ code }) => code).join(), readdirSync(workspace)]).toEqual([
      expect.stringContaining("touch made"),
      [],
    ]);
    server.press(server.sent.find(({ buttons }) => buttons)!, "Approve", chat);
    await until(() => server.sent.some(({ text }) => text.includes("All done.")));
    expect(readdirSync(workspace)).toEqual(["made"]);
  });

  test("credentials that are refused fail the start, and name the setting", async () => {
    const server = await start();
    const { config } = await configured({}, sectionOf(server, server.wrongCredentials));
    await expect(open({ config })).rejects.toThrow(`channels.${id}.`);
  });
});

test("a wrongly signed, malformed or oversized webhook request is refused while a chat is being answered", async () => {
  const server = await startPlatform(PLATFORMS.whatsapp);
  const statuses: number[] = [];
  const misbehave = async () => {
    const messages = [{ id: "wamid.forged", from: server.senders.user, type: "text", text: { body: "Forged" } }];
    const value = { metadata: { phone_number_id: server.settings.phoneNumberId }, messages };
    const forged = JSON.stringify({ entry: [{ changes: [{ field: "messages", value }] }] });
    statuses.push((await server.post(forged, "another secret")).status);
    statuses.push((await server.post("{")).status);
    statuses.push((await server.post("x".repeat(4 * 2 ** 20))).status);
    return "Undisturbed.";
  };
  const { provider, config } = await configured({ steps: [misbehave] }, sectionOf(server));
  await open({ config });

  server.userSends({ text: "Hello" });
  await until(() => server.sent.length > 0);
  expect(statuses).toEqual([401, 400, 413]);
  expect(server.sent.map(({ text }) => text)).toEqual(["Undisturbed."]);
  expect(provider.requestCount).toBe(1);
});

test("a platform that is down at the start is tried until it is up, and the health check says so", async () => {
  const server = await startPlatform(PLATFORMS.telegram);
  server.down = true;
  const { config } = await configured({}, sectionOf(server));
  const { gateway, notices } = await open({ config });
  expect(await (await fetch(`${gateway.url}/health`)).json()).toEqual({ status: "degraded" });
  expect(notices).toEqual([expect.stringMatching(/could not be reached.*Still trying/s)]);

  server.down = false;
  server.userSends({ text: "Hello" });
  await until(() => server.sent.length === 1);
  expect(gateway.status()).toMatchObject({ status: "ok", channels: { telegram: "listening" } });
});
