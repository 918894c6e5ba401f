import { expect, test } from "vitest";
import type { ChannelStorage, InboundMessage } from "../../../runtime/channels/channel.ts";
import { DiscordServer } from "./platforms/discord.ts";
import { listenTo, memoryStorage, startPlatform, until } from "./platforms/harness.ts";

async function startServer() {
  const server = await startPlatform(DiscordServer);
  server.announcesServer = true;
  return { server, storage: memoryStorage() };
}

/** A bot that is stopped while it still reads some channel is offered these messages again. */
const caughtUp = (storage: ChannelStorage, messages: InboundMessage[]) =>
  until(async () => {
    const { readTo } = (await storage.read()) as { readTo: string };
    return messages.every(({ id }) => BigInt(id) <= BigInt(readTo));
  });

test("what was written while the bot was down is heard once, in order and before anything newer", async () => {
  const { server, storage } = await startServer();
  server.userSends({ text: "from before the bot's time", where: "group" });
  const before = await listenTo(server, undefined, { storage });
  server.userSends({ text: "seen" });
  await caughtUp(storage, await before.heard(1));
  await before.channel.stop();

  const missed = Array.from({ length: 120 }, (_, index) => `missed ${index}`);
  for (const text of missed) server.userSends({ text, where: "group", mention: true });
  server.userSends({ text: "direct" });
  server.userSends({ text: "threaded", where: "thread" });
  const after = await listenTo(
    server,
    ({ text }) => text === "missed 0" && server.userSends({ text: "new", where: "group" }),
    { storage },
  );
  const messages = await after.heard(123);
  await caughtUp(storage, messages);
  await after.channel.stop();

  const inChat = (where: string) => messages.filter(({ chat }) => chat.to === server.chatOf(where).to);
  expect(before.messages.map(({ text }) => text)).toEqual(["seen"]);
  expect(inChat("group").map(({ text }) => text)).toEqual([...missed, "new"]);
  expect(inChat("direct")).toMatchObject([{ text: "direct" }]);
  expect(inChat("thread")).toMatchObject([
    { chat: server.chatOf("thread"), parentId: server.chatOf("group").to, senderRoles: ["70"] },
  ]);
  expect(after.errors).toEqual([]);

  const third = await listenTo(server, undefined, { storage });
  server.userSends({ text: "only this", where: "group" });
  expect(await third.heard(1)).toMatchObject([{ text: "only this" }]);
});

test("a message that could not be stored before a stop comes at the next start, though later ones were", async () => {
  const { server, storage } = await startServer();
  const before = await listenTo(server, ({ text }) => text === "unlucky" && Promise.reject(new Error("disk full")), {
    storage,
  });
  server.userSends({ text: "unlucky" });
  server.userSends({ text: "lucky", where: "group" });
  await before.heard(1);
  await before.channel.stop();

  const { messages } = await listenTo(server, undefined, { storage });
  await until(() => messages.some(({ text }) => text === "unlucky"));
  expect(messages.filter(({ text }) => text === "unlucky")).toHaveLength(1);
});

test("a thread that was not announced names its channel, and a channel names none", async () => {
  const server = await startPlatform(DiscordServer);
  const { heard } = await listenTo(server);
  server.userSends({ text: "a", where: "thread" });
  await heard(1);
  server.userSends({ text: "b", where: "group" });
  expect((await heard(2)).map(({ parentId }) => parentId)).toEqual([server.chatOf("group").to, undefined]);
});

test("embeds are quoted, for others wrote them, and a poll is put in words", async () => {
  const server = await startPlatform(DiscordServer);
  const { heard } = await listenTo(server);
  const alert = {
    title: "Build",
    url: "https://ci.test/7",
    description: "Failed",
    fields: [{ name: "Job", value: "lint" }],
  };
  server.dispatch("MESSAGE_CREATE", {
    id: "1",
    channel_id: "5",
    author: { id: "42" },
    content: "why?",
    poll: { question: { text: "Retry?" }, answers: [{ poll_media: { text: "Yes" } }] },
    embeds: [{ title: "A page" }],
    referenced_message: {
      author: { id: "77" },
      embeds: [alert],
      components: [{ components: [{ content: "3 errors" }] }],
    },
  });
  expect(await heard(1)).toMatchObject([
    { text: "why?\n[poll: Retry?, Yes]", quoted: "Build (https://ci.test/7)\nFailed\nJob: lint\n3 errors\nA page" },
  ]);
});
