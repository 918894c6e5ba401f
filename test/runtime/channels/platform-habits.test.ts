// What the real platforms and their users do, beyond the plain path of the contract.
import { describe, expect, test } from "vitest";
import { DiscordServer } from "./platforms/discord.ts";
import { listenTo, startPlatform } from "./platforms/harness.ts";
import { TelegramServer } from "./platforms/telegram.ts";
import { WhatsAppServer } from "./platforms/whatsapp.ts";

describe("Telegram", () => {
  const inGroup = { from: { id: 42, first_name: "Ada" }, chat: { id: -1, type: "supergroup" } };

  test("an answer whose markup is refused goes as plain text, with the targets of its links", async () => {
    const server = await startPlatform(TelegramServer);
    server.refusesEntities = true;
    await server
      .createChannel()
      .send(server.chatOf("direct"), { text: "**a** `<b> &lt;` [docs](https://e.test/?a&b)" });
    expect(server.sent).toMatchObject([{ text: "a <b> &lt; docs (https://e.test/?a&b)" }]);
  });

  test("a link that Telegram would drop shows its target", async () => {
    const server = await startPlatform(TelegramServer);
    const text = "[app](http://localhost:3000/a.b) [mail](mailto:a@e.test) http://nas/x";
    await server.createChannel().send(server.chatOf("direct"), { text });
    expect(server.sent[0]?.raw).toBe("app (http://localhost:3000/a.b) mail (mailto:a@e.test) http://nas/x");
  });

  test("the bot's name counts wherever it stands, but not inside another name or an address", async () => {
    const server = await startPlatform(TelegramServer);
    const { heard } = await listenTo(server);
    const texts = ["你好@Reactor_bot, hi", "@reactor_bot2 hi", "me@reactor_bot.test"];
    for (const [message_id, text] of texts.entries()) server.sendUpdate({ ...inGroup, message_id, text });
    expect((await heard(3)).map(({ mentioned }) => mentioned)).toEqual([true, false, false]);
  });

  test("a reply brings the words and the picture that it is about, or the part that was picked out", async () => {
    const server = await startPlatform(TelegramServer);
    const { heard } = await listenTo(server);
    const own = { from: { id: 1000 }, text: "one two" };
    const replies = [
      { reply_to_message: { from: { id: 43 }, caption: "Bonjour", photo: [{ file_id: "1" }] } },
      { reply_to_message: own },
      { reply_to_message: own, quote: { text: "two" } },
    ];
    for (const [message_id, more] of replies.entries())
      server.sendUpdate({ ...inGroup, message_id, text: "?", ...more });
    expect((await heard(3)).map(({ text, quoted, loadImages }) => [text, quoted, !!loadImages])).toEqual([
      ["?", "Bonjour", true],
      ["?", "one two", false],
      ["?", "two", false],
    ]);
  });
});

describe("Discord", () => {
  const inServer = { channel_id: "5", guild_id: "6", author: { id: "42", username: "ada" } };

  test("the role that bears the bot's name is a mention of the bot, and no other role is", async () => {
    const server = await startPlatform(DiscordServer);
    const { heard } = await listenTo(server);
    const roles = [{ id: "70" }, { id: "71", tags: { bot_id: "77" } }, { id: "72", tags: { bot_id: "1000" } }];
    server.dispatch("GUILD_CREATE", { id: "6", roles });
    for (const { id } of roles) server.dispatch("MESSAGE_CREATE", { ...inServer, id, content: `<@&${id}> /new` });
    expect((await heard(3)).map(({ text, mentioned }) => [text, mentioned])).toEqual([
      ["<@&70> /new", false],
      ["<@&71> /new", false],
      ["/new", true],
    ]);
  });

  test("a reply and a forward bring the words that they are about", async () => {
    const server = await startPlatform(DiscordServer);
    const { heard } = await listenTo(server);
    const other = { author: { id: "43" }, content: "Bonjour" };
    server.dispatch("MESSAGE_CREATE", { ...inServer, id: "1", content: "?", referenced_message: other });
    server.dispatch("MESSAGE_CREATE", { ...inServer, id: "2", content: "", message_snapshots: [{ message: other }] });
    expect(await heard(2)).toMatchObject([
      { text: "?", quoted: "Bonjour" },
      { text: "", quoted: "Bonjour" },
    ]);
  });
});

test.each([
  [400, { code: 131016 }, "channel_unavailable"],
  [400, { code: 1, is_transient: true }, "channel_unavailable"],
  [500, { code: 3 }, "channel_refused"],
])("WhatsApp's code counts for more than its status: %i %o", async (status, error, code) => {
  const server = await startPlatform(WhatsAppServer);
  server.failure = { status, body: { error } };
  await expect(server.createChannel().send(server.chatOf("direct"), { text: "hi" })).rejects.toMatchObject({ code });
});
