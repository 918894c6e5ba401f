import { once } from "node:events";
import { symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { scratch } from "../../support/scratch.ts";
import { PLATFORMS } from "./platforms/all.ts";
import { listenTo, startPlatform } from "./platforms/harness.ts";
import type { PlatformServer } from "./platforms/server.ts";

const PNG = Buffer.from([0x89, 0x50, 0x4e, 0x47, 13, 10, 26, 10, 0, 0xff]);
const PINGS = `@everyone @here @channel <!channel> <!subteam^S1> &lt;!here&gt; [all](!everyone) \`<!here>\` <@&1> <at user_id="all"></at>`;

/** Two Ogg pages: the Opus header, and a last page that stands at two seconds. */
function opus() {
  const page = (samples: bigint, payload: string) => {
    const header = Buffer.alloc(28);
    header.write("OggS");
    header.writeBigInt64LE(samples, 6);
    return Buffer.concat([header, Buffer.from(payload)]);
  };
  return Buffer.concat([page(0n, "OpusHead"), page(96_000n, "sound")]);
}

function saved(name: string, data: Buffer | string) {
  const path = join(scratch(), name);
  writeFileSync(path, data);
  return path;
}

async function pictureServer() {
  const requests: unknown[] = [];
  const server = createServer((request, response) => {
    requests.push(request.headers.authorization);
    response.writeHead(200, { "content-type": "image/png" }).end(PNG);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/chart`, requests };
}

describe.each(Object.entries<new () => PlatformServer>(PLATFORMS))("%s", (id, Platform) => {
  async function setUp(overrides = {}) {
    const server = await startPlatform(Platform);
    return { server, channel: server.createChannel(overrides), chat: server.chatOf("direct") };
  }
  const paragraphs = (count: number, size: number) =>
    Array.from({ length: count }, (_, index) => `part${index} ${"word ".repeat(size / 5).trim()}`);

  test("Markdown is shown in the platform's own format, and code stays as it was", async () => {
    const { server, channel, chat } = await setUp();
    const code = 'if (a < b && **c**) {\n  print("<b>");\n}';
    const { messageIds } = await channel.send(chat, {
      text: `Use **this** if x < y & z:\n\n\`\`\`js\n${code}\n\`\`\``,
    });

    expect(server.sent).toMatchObject([{ id: messageIds[0], to: chat.to, bold: ["this"], code: [code] }]);
    expect(server.sent[0]?.text).toContain("Use this if x < y & z:");
  });

  test("a long answer that grows when escaped is split within the limit, and nothing is lost", async () => {
    const { server, channel, chat } = await setUp();
    const lines = Array.from({ length: 900 }, (_, line) => `  row${line} = a<b && "界" > c;`);
    const loud = Array.from({ length: 900 }, (_, word) => `w${word}&`).join(" ");
    await channel.send(chat, { text: `**${loud}**\n\n\`\`\`c\n${lines.join("\n")}\n\`\`\`\n\nThe end.` });

    expect(server.sent.length).toBeGreaterThan(1);
    expect(server.sent.flatMap(({ bold }) => bold).join(" ")).toBe(loud);
    expect(server.sent.flatMap(({ code }) => code).join("\n")).toBe(lines.join("\n"));
    expect(server.sent.at(-1)?.text).toMatch(/The end\.$/);
  });

  test("no text pings everyone, sent or edited", async () => {
    const { server, channel } = await setUp();
    const chat = server.chatOf("group");
    await channel.send(chat, { text: PINGS });
    const { messageIds } = await channel.send(chat, { text: "harmless" });
    await channel.actions?.edit?.(chat, messageIds[0]!, PINGS);

    expect(server.sent.map(({ pingsEveryone }) => pingsEveryone)).toEqual([false, false]);
    expect(server.sent[0]?.text).toContain("@everyone");
  });

  test("a reply points at its target, and is still sent if the target is gone or made up", async () => {
    const { server, channel, chat } = await setUp();
    const [target] = (await channel.send(chat, { text: "target" })).messageIds;
    for (const replyToId of [target, server.missingMessageId, "../../x y"])
      await channel.send(chat, { text: "re", replyToId });

    expect(server.sent.slice(1).map(({ replyToId }) => replyToId)).toEqual([target, undefined, undefined]);
  });

  test("pictures, files and voice notes follow the text, each as what it is", async () => {
    const { server, channel, chat } = await setUp();
    const mediaUrls = [saved("chart.png", PNG), saved("résumé 1.py", "print(1)"), saved("hello.ogg", opus())];
    await channel.send(chat, { text: "Here.", mediaUrls, audioAsVoice: true });

    expect(server.sent).toMatchObject([
      { text: "Here." },
      { file: { as: "image", data: PNG } },
      { file: { as: "file", name: "résumé 1.py", data: Buffer.from("print(1)") } },
      { file: { as: id === "slack" ? "file" : "voice", data: opus() } },
    ]);
  });

  test("a picture that the platform cannot read still arrives", async () => {
    const { server, channel, chat } = await setUp();
    await channel.send(chat, { text: "", mediaUrls: [saved("broken.png", "not a picture")] });

    expect(server.sent).toMatchObject([{ file: { name: "broken.png", data: Buffer.from("not a picture") } }]);
  });

  test("media that cannot be loaded costs neither the text nor the other media, and the chat is told", async () => {
    const { server, channel, chat } = await setUp();
    const huge = saved("huge.bin", "");
    truncateSync(huge, channel.limits!.mediaBytes! + 1);
    const link = join(scratch(), "link.txt");
    symlinkSync(saved("elsewhere.txt", "private"), link);
    const bad = [join(scratch(), "missing.png"), huge, link];
    const { failedMedia } = await channel.send(chat, { text: "Here.", mediaUrls: [...bad, saved("fine.png", PNG)] });

    expect(failedMedia?.map(({ url }) => url)).toEqual(bad);
    expect(server.sent.map(({ text, file }) => file?.data ?? text)).toEqual([
      "Here.",
      "Could not attach missing.png",
      "Could not attach huge.bin",
      "Could not attach link.txt",
      PNG,
    ]);
  });

  test("media at a private address is fetched only if the channel allows it, and never with the token", async () => {
    const { server, channel, chat } = await setUp();
    const { url, requests } = await pictureServer();
    const { failedMedia } = await channel.send(chat, { text: "", mediaUrls: [url] });
    expect(failedMedia).toMatchObject([{ url }]);
    expect(requests).toEqual([]);

    await server.createChannel({ allowPrivateMedia: true }).send(chat, { text: "", mediaUrls: [url] });
    expect(server.sent.at(-1)?.file).toMatchObject({ as: "image", data: PNG });
    expect(requests).toEqual([undefined]);
  });

  test("a rate limit is waited out, and messages keep their order", async () => {
    const { server, channel, chat } = await setUp();
    server.rateLimitNext(1);
    const first = { id: "r1", text: "first" };
    await Promise.all([channel.send(chat, first), channel.send(chat, first), channel.send(chat, { text: "second" })]);

    expect(server.sent.map(({ text }) => text)).toEqual(["first", "second"]);
  });

  if (id !== "whatsapp")
    test("a rate limit of an hour fails at once, and says how long it is", async () => {
      const { server, channel, chat } = await setUp();
      server.rateLimitNext(3600);

      await expect(channel.send(chat, { text: "hi" })).rejects.toMatchObject({
        code: "channel_rate_limited",
        message: expect.stringMatching(/360\d s/),
      });
    });

  test("a reply that failed halfway goes on from there when it is offered again", async () => {
    const { server, channel, chat } = await setUp();
    const parts = paragraphs(3, channel.limits!.textChars * 0.7);
    const reply = { id: "r1", text: parts.join("\n\n") };
    server.goDownAfter(1);
    await expect(channel.send(chat, reply)).rejects.toMatchObject({ code: "channel_unavailable" });
    server.down = false;

    expect((await channel.send(chat, reply)).messageIds).toHaveLength(3);
    expect(server.sent.map(({ text }) => text)).toEqual(parts);
  });

  test("after a restart, the same reply is shown once where the platform has an idempotency key", async () => {
    const { server, channel, chat } = await setUp();
    await channel.send(chat, { id: "r1", text: "same" });
    await server.createChannel().send(chat, { id: "r1", text: "same" });
    expect(server.sent).toHaveLength(id === "discord" || id === "feishu" ? 1 : 2);

    server.sent.length = 0;
    await channel.send(chat, { id: "r2", text: "same" });
    expect(server.sent).toHaveLength(1);
  });

  test("the platform's actions reach the right message", async () => {
    const { server, channel, chat } = await setUp();
    const [messageId] = (await channel.send(chat, { text: "draft" })).messageIds;
    await channel.actions?.react?.(chat, messageId!, "❤️");
    await channel.actions?.edit?.(chat, messageId!, "**final**");
    await channel.actions?.pin?.(chat, messageId!);
    await channel.actions?.delete?.(chat, messageId!);

    const expected = id === "whatsapp" ? ["react"] : ["react", "edit", "pin", "delete"];
    expect(server.actions).toMatchObject(expected.map((action) => ({ action, messageId })));
    expect(server.sent[0]?.bold).toEqual(id === "whatsapp" ? [] : ["final"]);
  });

  if (id !== "whatsapp")
    test("an action cannot reach into another chat, and an edit cannot outgrow a message", async () => {
      const { server, channel, chat } = await setUp();
      const [elsewhere] = (await channel.send(server.chatOf("group"), { text: "theirs" })).messageIds;
      const refused = { code: "channel_refused" };

      await expect(channel.actions?.delete?.(chat, elsewhere!)).rejects.toMatchObject(refused);
      await expect(channel.actions?.pin?.(chat, `../${elsewhere} `)).rejects.toMatchObject(refused);
      await expect(channel.actions?.edit?.(chat, elsewhere!, "x ".repeat(20_000))).rejects.toThrow("fits one");
      await channel.send(chat, { text: "mine", replyToId: elsewhere });
      expect(server.sent.at(-1)?.to).toBe(chat.to);
      expect(server.actions).toEqual([]);
    });

  test("typing is shown where the platform has it", async () => {
    const server = await startPlatform(Platform);
    const { channel, heard } = await listenTo(server);
    server.userSends({ text: "hello" });
    const [message] = await heard(1);
    await channel.typing?.(message!.chat);

    expect(server.typingCount).toBe(id === "slack" || id === "feishu" ? 0 : 1);
  });
});
