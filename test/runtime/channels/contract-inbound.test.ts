import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { describe, expect, test } from "vitest";
import { PLATFORMS } from "./platforms/all.ts";
import { listenTo, startPlatform, until } from "./platforms/harness.ts";
import type { PlatformServer } from "./platforms/server.ts";

describe.each(Object.entries<new () => PlatformServer>(PLATFORMS))("%s", (id, Platform) => {
  const acknowledges = id !== "discord";

  test("a direct message arrives as it was typed, with its chat and sender", async () => {
    const server = await startPlatform(Platform);
    const { heard } = await listenTo(server);
    const sent = server.userSends({ text: "is 1 < 2 && 你好 👋?" });

    expect(await heard(1)).toEqual([
      {
        id: sent.id,
        chat: server.chatOf("direct"),
        senderId: server.senders.user,
        senderName: id === "feishu" ? undefined : "Ada",
        text: "is 1 < 2 && 你好 👋?",
        mentioned: false,
        teamId: id === "slack" ? "T1" : undefined,
      },
    ]);
  });

  test("in a group, a mention or a reply to the bot is marked, and a leading mention is taken off", async () => {
    const server = await startPlatform(Platform);
    const { messageIds } = await server.createChannel().send(server.chatOf("group"), { text: "from before a restart" });
    const { heard } = await listenTo(server);
    server.userSends({ where: "group", text: "chatter" });
    await heard(1);
    server.userSends({ where: "group", text: "/new", mention: true });
    await heard(2);
    server.userSends({ where: "group", text: "why?", replyTo: messageIds[0] });

    const messages = await heard(3);
    expect(messages.map(({ text, mentioned }) => [text, mentioned])).toEqual([
      ["chatter", false],
      ["/new", true],
      ["why?", true],
    ]);
    expect(messages[0]?.chat).toEqual(server.chatOf("group"));
  });

  test("an answer to a message in a thread lands in that thread", async () => {
    const server = await startPlatform(Platform);
    const { channel, heard } = await listenTo(server);
    server.userSends({ where: "thread", text: "hello" });
    const [message] = await heard(1);
    await channel.send(message!.chat, { text: "hi" });

    const { to, threadId } = server.chatOf("thread");
    expect(message?.chat).toEqual(server.chatOf("thread"));
    expect([server.sent[0]?.to, server.sent[0]?.threadId]).toEqual([to, threadId]);
  });

  test("a message is acknowledged once it is stored, and a slow store holds up no other chat", async () => {
    const server = await startPlatform(Platform);
    let written = false;
    let offered = false;
    const { messages, heard } = await listenTo(server, async ({ text }) => {
      offered = true;
      if (text === "slow") await until(() => written);
    });
    const slow = server.userSends({ text: "slow" });
    await until(() => offered);
    server.userSends({ text: "behind it" });
    server.userSends({ text: "elsewhere", where: "group" });
    await heard(1);
    expect(slow.acknowledged).toBe(false);

    written = true;
    await heard(3);
    await until(() => slow.acknowledged === acknowledges);
    expect(messages.map(({ text }) => text)).toEqual(["elsewhere", "slow", "behind it"]);
  });

  test("a message that could not be stored is not acknowledged, and comes again", async () => {
    const server = await startPlatform(Platform);
    const acknowledgedAtEachTry: boolean[] = [];
    const { errors, heard } = await listenTo(server, () => {
      if (acknowledgedAtEachTry.push(sent.acknowledged) < 3) throw new Error("disk full");
    });
    const sent = server.userSends({ text: "keep me" });

    expect(await heard(1)).toMatchObject([{ id: sent.id }]);
    expect(acknowledgedAtEachTry).toEqual([false, false, false]);
    expect(errors.map(({ message }) => message)).toEqual(["disk full", "disk full"]);
  });

  test("a redelivery is heard once, and after a restart has the same id", async () => {
    const server = await startPlatform(Platform);
    const before = await listenTo(server);
    const sent = server.userSends({ text: "once" });
    await before.heard(1);
    server.redeliver(sent);
    const last = server.userSends({ text: "last" });
    await before.heard(2);
    await until(() => last.acknowledged === acknowledges && sent.acknowledged === acknowledges);
    await before.channel.stop();
    expect(before.messages.map(({ text }) => text)).toEqual(["once", "last"]);

    const after = await listenTo(server);
    server.redeliver(sent);
    expect(await after.heard(1)).toEqual([before.messages[0]]);
  });

  test("malformed events and messages from bots are passed over", async () => {
    const server = await startPlatform(Platform);
    const { heard } = await listenTo(server);
    server.sendMalformed();
    const ignored = [server.userSends({ text: "beep", from: "bot" }), server.userSends({ text: "echo", from: "self" })];
    await until(() => ignored.every(({ acknowledged }) => acknowledged === acknowledges));
    server.userSends({ text: "real" });

    expect((await heard(1)).map(({ text }) => text)).toEqual(["real"]);
  });

  test("a message sent during an outage arrives after it", async () => {
    const server = await startPlatform(Platform);
    const { heard, errors } = await listenTo(server);
    server.down = true;
    server.dropConnections();
    server.userSends({ text: "are you there?" });
    await sleep(700);
    server.down = false;

    expect(await heard(1)).toMatchObject([{ text: "are you there?" }]);
    for (const secret of Object.values(server.credentials)) expect(inspect(errors)).not.toContain(secret);
  });

  test("stop waits for the message in hand, acknowledges it and hangs up, and sending still works", async () => {
    const server = await startPlatform(Platform);
    let stopped: Promise<void> | undefined;
    const { channel, messages } = await listenTo(server, async () => {
      stopped = channel.stop();
      await sleep(50);
    });
    const sent = server.userSends({ text: "in hand" });
    await until(() => stopped !== undefined);
    await stopped;

    expect(messages).toHaveLength(1);
    await until(() => sent.acknowledged === acknowledges && server.socketCount === 0);
    await channel.send(sent.chat, { text: "draining" });
    expect(server.sent).toMatchObject([{ text: "draining" }]);
  });

  test("wrong credentials fail the start with the setting's name, and without its value", async () => {
    const server = await startPlatform(Platform);
    const [key, secret] = Object.entries(server.wrongCredentials)[0]!;
    const channel = server.createChannel(server.wrongCredentials);
    const error = await channel.start({ onMessage: async () => {} }).catch((caught) => caught);

    expect(error).toMatchObject({ code: "channel_auth", message: expect.stringContaining(key) });
    expect(inspect(error, { depth: 10 })).not.toContain(secret);
    expect(() => server.createChannel({ [key]: undefined })).toThrow(`channels.${id}.${key} is missing.`);
  });

  test("a platform that cannot be reached fails the start, without a secret in the error", async () => {
    const server = await startPlatform(Platform);
    server.down = true;
    const error = await listenTo(server).catch((caught) => caught);

    expect(error).toMatchObject({ code: "channel_unavailable" });
    for (const secret of Object.values(server.credentials)) expect(inspect(error, { depth: 10 })).not.toContain(secret);
  });
});
