import { describe, expect, test } from "vitest";
import { listenTo, memoryStorage, startPlatform, until } from "./platforms/harness.ts";
import type { PlatformServer } from "./platforms/server.ts";
import { SlackServer } from "./platforms/slack.ts";
import { TelegramServer } from "./platforms/telegram.ts";

const senderId = "U42";

describe.each<[string, new () => PlatformServer, "direct" | "thread"]>([
  ["telegram", TelegramServer, "direct"],
  ["slack", SlackServer, "thread"],
])("%s", (_, Platform, where) => {
  test("a draft follows the text at the platform's pace, and the reply takes its place once", async () => {
    const server = await startPlatform(Platform);
    const [channel, chat] = [server.createChannel(), server.chatOf(where)];
    await channel.draft?.(chat, { text: "One", senderId });
    await Promise.all(["One two", "One two three"].map((text) => channel.draft?.(chat, { text, senderId })));
    const late = channel.draft?.(chat, { text: "One two three four", senderId });
    const reply = { id: "r1", text: "One two three **four**" };
    const { messageIds } = await channel.send(chat, reply);
    await Promise.all([late, channel.send(chat, reply), channel.draft?.(chat, { text: "" })]);

    expect(server.drafts.map(({ text }) => text)).toEqual(["One", "One two three"]);
    expect(server.drafts[1]!.at - server.drafts[0]!.at).toBeGreaterThan(990);
    expect(server.sent).toMatchObject([{ id: messageIds[0], text: "One two three four", bold: ["four"] }]);
  });

  test("a draft that fails does not fail the reply", async () => {
    const server = await startPlatform(Platform);
    const [channel, chat] = [server.createChannel(), server.chatOf(where)];
    server.down = true;
    await channel.draft?.(chat, { text: "One", senderId });
    server.down = false;
    await channel.draft?.(chat, { text: "One two", senderId });
    await channel.send(chat, { text: "One two three" });

    expect(server.drafts).toEqual([]);
    expect(server.sent).toMatchObject([{ text: "One two three" }]);
  });

  test("there is no draft where the platform has none", async () => {
    const server = await startPlatform(Platform);
    await server.createChannel().draft?.(server.chatOf("group"), { text: "One", senderId });
    expect([server.drafts, server.sent]).toEqual([[], []]);
  });
});

describe("telegram", () => {
  test("half-written markup and a text past the limit make sound drafts", async () => {
    const server = await startPlatform(TelegramServer);
    const channel = server.createChannel();
    await channel.draft?.(server.chatOf("direct", "1"), { text: "a < b\n```js\nlet" });
    await channel.draft?.(server.chatOf("direct", "2"), { text: `${"word ".repeat(1000)}end` });
    expect(server.drafts).toMatchObject([{ text: "a < b\n\nlet" }, { text: expect.stringMatching(/word end$/) }]);
  });

  test("a rate limit holds back the drafts of every chat", async () => {
    const server = await startPlatform(TelegramServer);
    const channel = server.createChannel();
    server.draftRetryAfter = 1;
    await channel.draft?.(server.chatOf("direct", "1"), { text: "One" });
    await channel.draft?.(server.chatOf("direct", "2"), { text: "Two" });
    expect(server.drafts[1]!.at - server.drafts[0]!.at).toBeGreaterThan(990);
  });
});

describe("slack", () => {
  test("a stream pings nobody, and is deleted when no reply comes", async () => {
    const server = await startPlatform(SlackServer);
    const [channel, chat] = [server.createChannel(), server.chatOf("thread")];
    await channel.draft?.(chat, { text: "<!channel> @here", senderId });
    await channel.draft?.(chat, { text: "" });

    expect(server.drafts).toHaveLength(1);
    expect(server.actions).toEqual([{ action: "delete", messageId: server.sent[0]?.id }]);
  });

  test("the next start deletes a stream that was left, and none that became a reply", async () => {
    const server = await startPlatform(SlackServer);
    const [storage, chat] = [memoryStorage(), server.chatOf("thread")];
    for (const isAnswered of [true, false]) {
      const { channel } = await listenTo(server, undefined, { storage });
      await channel.draft?.(chat, { text: "One", senderId });
      if (isAnswered) await channel.send(chat, { text: "One two" });
      await channel.stop();
    }
    await listenTo(server, undefined, { storage });
    await until(async () => JSON.stringify(await storage.read()) === '{"streams":[]}');

    const deleted = server.actions.filter(({ action }) => action === "delete");
    expect(deleted).toEqual([{ action: "delete", messageId: server.sent[1]?.id }]);
  });

  test("a stream that cannot be overwritten is deleted, and the reply is posted", async () => {
    const server = await startPlatform(SlackServer);
    const [channel, chat] = [server.createChannel(), server.chatOf("thread")];
    server.refusesEdits = true;
    await channel.draft?.(chat, { text: "One", senderId });
    await channel.send(chat, { text: "One two" });
    await until(() => server.actions.length);

    expect(server.sent).toMatchObject([{ text: "One" }, { text: "One two" }]);
    expect(server.actions).toEqual([{ action: "delete", messageId: server.sent[0]?.id }]);
  });
});
