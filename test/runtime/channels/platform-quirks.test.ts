import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { channelsSchema } from "../../../runtime/config/channels.ts";
import { DiscordServer } from "./platforms/discord.ts";
import { FeishuServer } from "./platforms/feishu.ts";
import { listenTo, startPlatform } from "./platforms/harness.ts";
import { SlackServer } from "./platforms/slack.ts";
import { TelegramServer } from "./platforms/telegram.ts";
import { WhatsAppServer } from "./platforms/whatsapp.ts";

describe("settings", () => {
  test("ids may be numbers, unless a number cannot hold them", () => {
    expect(channelsSchema.parse({ mine: { allowFrom: [42, "*"] } }).mine?.allowFrom).toEqual(["42", "*"]);
    expect(() => channelsSchema.parse({ discord: { owners: [2 ** 60] } })).toThrow("in quotes");
  });

  test("a section that has been parsed can be given to its channel", async () => {
    const server = await startPlatform(TelegramServer);
    const { telegram } = channelsSchema.parse({ telegram: { ...server.settings, apiRoot: `${server.url}/` } });
    await server.createChannel(telegram).send(server.chatOf("direct"), { text: "hi" });
    expect(server.sent).toHaveLength(1);
  });
});

describe("Telegram", () => {
  const inGroup = { from: { id: 42, first_name: "Ada" }, chat: { id: -1, type: "supergroup" } };

  test("a command is for this bot only if it bears its name", async () => {
    const server = await startPlatform(TelegramServer);
    const { heard } = await listenTo(server);
    for (const [message_id, text] of ["/model@reactor_bot x", "/model@other_reactor_bot x"].entries()) {
      server.sendUpdate({
        ...inGroup,
        message_id,
        text,
        entities: [{ type: "bot_command", offset: 0, length: text.length - 2 }],
      });
    }
    expect(await heard(2)).toMatchObject([
      { text: "/model x", mentioned: true },
      { text: "/model@other_reactor_bot x", mentioned: false },
    ]);
  });

  test("writing in a topic that the bot opened is not a reply to the bot", async () => {
    const server = await startPlatform(TelegramServer);
    const { heard } = await listenTo(server);
    server.sendUpdate({
      ...inGroup,
      message_id: 1,
      text: "hi",
      reply_to_message: { from: { id: 1000 }, forum_topic_created: {} },
    });
    expect(await heard(1)).toMatchObject([{ mentioned: false }]);
  });

  test("what was not stored at a stop comes at the next start, though a later message was stored", async () => {
    const server = await startPlatform(TelegramServer);
    const first = await listenTo(server, ({ text }) => text === "unlucky" && Promise.reject(new Error("disk full")));
    server.userSends({ text: "unlucky" });
    server.userSends({ text: "lucky", where: "group" });
    await first.heard(1);
    await first.channel.stop();

    expect((await (await listenTo(server)).heard(1))[0]?.text).toBe("unlucky");
  });

  test("a webhook that is still set fails the start", async () => {
    const server = await startPlatform(TelegramServer);
    server.hasWebhook = true;
    await expect(listenTo(server)).rejects.toThrow("webhook is active");
  });
});

describe("Discord", () => {
  test("a bot without the message content intent is told where to turn it on", async () => {
    const server = await startPlatform(DiscordServer);
    server.allowsMessageContent = false;
    await expect(listenTo(server)).rejects.toThrow("Message Content Intent");
  });

  test("a channel that is stopped between two connections stays stopped", async () => {
    const server = await startPlatform(DiscordServer);
    const { channel } = await listenTo(server);
    server.dropConnections();
    await sleep(100);
    await channel.stop();
    await sleep(800);
    expect(server.socketCount).toBe(0);
  });
});

describe("Slack", () => {
  test("a wrong app token is told apart from a wrong bot token", async () => {
    const server = await startPlatform(SlackServer);
    const channel = server.createChannel({ appToken: "xapp-wrong" });
    await expect(channel.start({ onMessage: async () => {} })).rejects.toThrow("channels.slack.appToken");
  });

  test("a file that lives outside Slack is not fetched, so the token stays at home", async () => {
    const server = await startPlatform(SlackServer);
    const elsewhere = await new SlackServer().start();
    const { heard } = await listenTo(server);
    const files = [{ name: "a.png", mimetype: "image/png", url_private: `${elsewhere.url}/files/1` }];
    server.sendEvent({ type: "message", channel: "D1", user: "U42", ts: "1.1", text: "<https://e.test|see>", files });
    const [message] = await heard(1);
    await elsewhere.close();

    expect(message?.text).toBe("see (https://e.test)\n[attachment not shown: a.png]");
    expect(message?.loadImages).toBeUndefined();
  });

  test("every part of a reply goes into the thread that it opens", async () => {
    const server = await startPlatform(SlackServer);
    const channel = server.createChannel();
    const [replyToId] = (await channel.send(server.chatOf("group"), { text: "target" })).messageIds;
    await channel.send(server.chatOf("group"), { text: "word ".repeat(1000), replyToId });
    expect(server.sent.slice(1).map(({ threadId }) => threadId)).toEqual([replyToId, replyToId]);
  });
});

describe("WhatsApp", () => {
  const hello = { id: "wamid.1", from: "15550000042", type: "text", text: { body: "hello" } };

  test("the handshake answers the right verify token only", async () => {
    const server = await startPlatform(WhatsAppServer);
    await listenTo(server);
    const shake = (token: string) =>
      fetch(`${server.webhookUrl}?hub.mode=subscribe&hub.verify_token=${token}&hub.challenge=123`);

    expect(await (await shake(server.credentials.verifyToken)).text()).toBe("123");
    expect((await shake("guess")).status).toBe(403);
  });

  test("wrongly signed, malformed and oversized requests are refused, and the next message is heard", async () => {
    const server = await startPlatform(WhatsAppServer);
    const { messages } = await listenTo(server);
    const large = Buffer.alloc(4 * 2 ** 20);
    const answers = [
      await server.post("{}", "another secret"),
      await fetch(server.webhookUrl, { method: "POST", body: "{}" }),
      await server.post("not json"),
      await server.post('{"entry":7}'),
      await server.post(large.toString()),
      await fetch(server.webhookUrl, { method: "POST", body: new Blob([large]).stream(), duplex: "half" }),
      await fetch(server.webhookUrl, { method: "PUT" }),
      await fetch(`${server.webhookUrl}/other`),
      await server.notify({ messages: [{ broken: true }, hello] }),
    ];
    expect(answers.map(({ status }) => status)).toEqual([401, 401, 400, 400, 413, 413, 405, 404, 200]);
    expect(messages).toMatchObject([{ text: "hello" }]);
  });

  test("messages to the app's other numbers are not ours", async () => {
    const server = await startPlatform(WhatsAppServer);
    const { messages } = await listenTo(server);
    expect((await server.notify({ messages: [hello] }, "999")).status).toBe(200);
    expect(messages).toEqual([]);
  });

  test("a user who hides their number is answered by their id", async () => {
    const server = await startPlatform(WhatsAppServer);
    const { channel, messages } = await listenTo(server);
    await server.notify({ messages: [{ ...hello, from: undefined, from_user_id: "US.1349" }] });
    await channel.send(messages[0]!.chat, { text: "hi" });
    expect(server.recipients).toEqual(["US.1349"]);
  });

  test("a message that Meta took but could not deliver is reported", async () => {
    const server = await startPlatform(WhatsAppServer);
    const { errors } = await listenTo(server);
    await server.notify({
      statuses: [{ recipient_id: "1", errors: [{ code: 131047, title: "Re-engagement message" }] }],
    });
    expect(errors[0]?.message).toContain("131047");
  });

  test("a port that is taken fails the start, and names the setting", async () => {
    const server = await startPlatform(WhatsAppServer);
    await listenTo(server);
    await expect(listenTo(server)).rejects.toThrow("channels.whatsapp.webhookPort");
  });
});

describe("Feishu", () => {
  test("an access token that was revoked is replaced", async () => {
    const server = await startPlatform(FeishuServer);
    const channel = server.createChannel();
    await channel.send(server.chatOf("direct"), { text: "one" });
    server.accessToken = "t-second";
    await channel.send(server.chatOf("direct"), { text: "two" });
    expect(server.sent).toHaveLength(2);
  });

  test("an answer to a topic that was withdrawn goes to its chat", async () => {
    const server = await startPlatform(FeishuServer);
    await server.createChannel().send({ ...server.chatOf("group"), threadId: server.missingMessageId }, { text: "hi" });
    expect(server.sent).toMatchObject([{ to: "oc_500", threadId: undefined }]);
  });

  test("an app id that the SDK would pass over in silence is refused", async () => {
    const server = await startPlatform(FeishuServer);
    expect(() => server.createChannel({ appId: "my-app" })).toThrow("channels.feishu.appId");
  });
});
