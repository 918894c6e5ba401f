// What people send, on every platform that has the kind.
import { describe, expect, test } from "vitest";
import { PLATFORMS } from "./platforms/all.ts";
import { listenTo, startPlatform, until } from "./platforms/harness.ts";
import type { PlatformServer } from "./platforms/server.ts";

const on = (...ids: (keyof typeof PLATFORMS)[]) =>
  Object.entries<new () => PlatformServer>(PLATFORMS).filter(([id]) => ids.length === 0 || ids.includes(id as never));
const jpeg = (mark: number) => Buffer.from([0xff, 0xd8, 0xff, mark]);

describe.each(on())("%s", (id, Platform) => {
  test("a picture, a file and a voice note are downloaded only on request", async () => {
    const server = await startPlatform(Platform);
    const { heard } = await listenTo(server);
    const [image, document, voice] = [jpeg(1), Buffer.from("%PDF-1.7"), Buffer.from("OggS")];
    for (const [index, message] of [{ text: "look", image }, { document }, { voice }].entries()) {
      server.userSends(message);
      await heard(index + 1);
    }
    const [picture, file, note] = await heard(3);

    expect(server.downloadCount).toBe(0);
    expect([picture?.text, picture?.files]).toEqual(["look", undefined]);
    expect(await picture?.loadImages?.()).toEqual([{ data: image.toString("base64"), mimeType: "image/jpeg" }]);
    expect(file).toMatchObject({
      text: "[attachment: notes.pdf]",
      files: [{ name: "notes.pdf", mimeType: "application/pdf" }],
    });
    expect([file?.loadImages, file?.files?.[0]?.voice]).toEqual([undefined, undefined]);
    expect(await file?.files?.[0]?.load()).toEqual(document);
    expect(note).toMatchObject({
      text: "[voice message]",
      files: [{ voice: true, name: expect.stringMatching(/\.(ogg|webm)$/) }],
    });
    expect(note?.files?.[0]?.mimeType).toMatch(/^audio\/\w+$/);
    expect(await note?.files?.[0]?.load()).toEqual(voice);
  });

  test("a file past the limit is refused by name of the limit, before any download where its size is told", async () => {
    const server = await startPlatform(Platform);
    const { heard } = await listenTo(server);
    server.userSends({ document: Buffer.alloc(20 * 2 ** 20 + 1) });
    const [message] = await heard(1);

    await expect(message?.files?.[0]?.load()).rejects.toMatchObject({
      code: "too_large",
      message: expect.stringContaining("20 MiB"),
    });
    expect(server.downloadCount).toBe(id === "whatsapp" || id === "feishu" ? 1 : 0);
  });

  test("a download that fails says that it may be tried again, and holds no secret", async () => {
    const server = await startPlatform(Platform);
    const { heard } = await listenTo(server);
    server.userSends({ document: Buffer.from("%PDF") });
    const [message] = await heard(1);
    server.down = true;
    const error = await message?.files?.[0]?.load().catch((caught) => caught);
    server.down = false;

    expect(error).toMatchObject({ code: "channel_unavailable" });
    for (const secret of Object.values(server.credentials)) expect(error.message).not.toContain(secret);
  });

  test("a reply quotes the message that it is about, the bot's own too", async () => {
    const server = await startPlatform(Platform);
    const { channel, heard } = await listenTo(server);
    const { messageIds } = await channel.send(server.chatOf("direct"), { text: "Reminder: dentist on Wednesday" });
    const earlier = server.userSends({ text: "Bonjour" });
    await heard(1);
    server.userSends({ text: "Move this one", replyTo: messageIds[0] });
    await heard(2);
    server.userSends({ text: "Translate", replyTo: earlier.id });

    expect((await heard(3)).slice(1).map(({ text, quoted, forwarded }) => [text, quoted, forwarded])).toEqual([
      ["Move this one", "Reminder: dentist on Wednesday", undefined],
      ["Translate", "Bonjour", undefined],
    ]);
  });

  test("a forward is quoted text, which neither commands nor mentions the bot", async () => {
    const server = await startPlatform(Platform);
    const { heard } = await listenTo(server);
    server.userSends({ text: "/new", forwarded: true, mention: true, where: "group" });

    expect(await heard(1)).toMatchObject([
      { text: "", quoted: expect.stringMatching(/\/new$/), forwarded: true, mentioned: false },
    ]);
  });
});

test.each(on("telegram", "discord", "slack", "feishu"))("%s: linked words bring their address", async (_, Platform) => {
  const server = await startPlatform(Platform);
  const { heard } = await listenTo(server);
  server.userSends({ text: "bees", link: "https://news.example/bees" });
  expect((await heard(1))[0]?.text).toMatch(/bees\W+https:\/\/news.example\/bees\)$/);
});

// On Discord and Slack an album is one event to begin with.
describe.each(on("telegram", "whatsapp", "feishu"))("%s: an album", (_, Platform) => {
  test("is one message, is acknowledged only once stored, and holds up nobody else", async () => {
    const server = await startPlatform(Platform);
    const acknowledgedAtEachTry: boolean[] = [];
    const { heard, messages } = await listenTo(server, ({ loadImages }) => {
      if (!loadImages) return;
      if (acknowledgedAtEachTry.push(album.some(({ acknowledged }) => acknowledged)) === 1)
        throw new Error("disk full");
    });
    const album = [1, 2, 3].map((mark) => server.userSends({ image: jpeg(mark), album: "a", where: "group" }));
    server.userSends({ text: "in between", from: "stranger", where: "group" });
    await heard(2);
    await until(() => album.every(({ acknowledged }) => acknowledged));

    expect(messages.map(({ text }) => text)).toEqual(["in between", ""]);
    expect((await messages[1]?.loadImages?.())?.map(({ data }) => data).toSorted()).toEqual(
      album.map(({ image }) => image?.toString("base64")).toSorted(),
    );
    expect(acknowledgedAtEachTry).toEqual([false, false]);
  });

  test("that is still being gathered at a stop is stored, and comes before what its sender wrote next", async () => {
    const server = await startPlatform(Platform);
    const { channel, heard, messages } = await listenTo(server);
    server.userSends({ image: jpeg(1), album: "a" });
    server.userSends({ text: "elsewhere", where: "group" });
    await heard(1);
    server.userSends({ text: "next" });
    server.userSends({ image: jpeg(2), album: "b", from: "stranger" });
    await heard(3);
    server.userSends({ text: "last", where: "group" });
    await heard(4);
    await channel.stop();

    expect(messages.map(({ text }) => text)).toEqual(["elsewhere", "", "next", "last", ""]);
  });
});

describe.each(on("telegram", "slack"))("%s: a long paste", (_, Platform) => {
  const log = "disk ok, fan ok\n".repeat(245).trim();

  test("that the platform split is one message, under the id of its last piece", async () => {
    const server = await startPlatform(Platform);
    const { heard, messages } = await listenTo(server);
    const pieces = [log, log, "fan FAILED at 03:00"].map((text) => server.userSends({ text }));
    server.userSends({ text: "and another thing" });
    await heard(2);
    await until(() => pieces.every(({ acknowledged }) => acknowledged));

    expect(messages).toMatchObject([
      { id: pieces[2]?.id, text: `${log}\n${log}\nfan FAILED at 03:00` },
      { text: "and another thing" },
    ]);
  });

  test("does not swallow the command that follows it, and arrives though nothing follows", async () => {
    const server = await startPlatform(Platform);
    const { heard } = await listenTo(server);
    for (const text of [log, "/stop", log]) server.userSends({ text });
    expect((await heard(3)).map(({ text }) => text)).toEqual([log, "/stop", log]);
  });
});

describe.each(on())("%s: buttons", (id, Platform) => {
  const buttons = [
    { label: "Approve", text: "/approve 17" },
    { label: "Deny", text: "/deny 17" },
  ];

  test.each(id === "whatsapp" ? (["direct"] as const) : (["direct", "thread"] as const))(
    "a press in a %s chat arrives as the button's text, from whoever pressed",
    async (where) => {
      const server = await startPlatform(Platform);
      const { channel, heard } = await listenTo(server);
      const chat = server.chatOf(where);
      await channel.send(chat, { text: "Refund **17**?", buttons });
      expect(server.sent[0]?.text).toBe("Refund 17?");
      server.press(server.sent.at(-1)!, "Deny", chat);
      await heard(1);
      server.press(server.sent.at(-1)!, "Approve", chat);

      const from = { senderId: server.senders.user, mentioned: true, pressed: true };
      const messages = await heard(2);
      expect(messages).toMatchObject([
        { ...from, text: "/deny 17" },
        { ...from, text: "/approve 17" },
      ]);
      expect(messages[0]?.chat).toEqual(chat);
      if ("answeredPresses" in server) await until(() => (server.answeredPresses as string[]).length === 2);
    },
  );

  test("come once, at the end of a long reply", async () => {
    const server = await startPlatform(Platform);
    await server.createChannel().send(server.chatOf("direct"), { text: "word ".repeat(1500), buttons });

    expect(server.sent.filter((message) => message.buttons)).toEqual([server.sent.at(-1)]);
    expect(server.sent.flatMap(({ text }) => text.match(/word/g) ?? [])).toHaveLength(1500);
  });

  test("that no platform could show are refused before anything is sent", async () => {
    const server = await startPlatform(Platform);
    const sending = server
      .createChannel()
      .send(server.chatOf("direct"), { text: "?", buttons: [{ label: "Yes", text: "é".repeat(33) }] });
    await expect(sending).rejects.toThrow("64 bytes");
    expect(server.sent).toEqual([]);
  });
});

test.each(on())("%s: bold next to CJK punctuation renders", async (id, Platform) => {
  const server = await startPlatform(Platform);
  await server.createChannel().send(server.chatOf("direct"), { text: "**注意：**明天有**「大雨」**。" });
  // These two see a marker only next to a space.
  const text = id === "slack" || id === "whatsapp" ? "注意： 明天有 「大雨」 。" : "注意：明天有「大雨」。";
  expect(server.sent).toMatchObject([{ text, bold: ["注意：", "「大雨」"] }]);
});
