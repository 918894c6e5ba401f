import { expect, test } from "vitest";
import { listenTo, startPlatform, until } from "./platforms/harness.ts";
import { TelegramServer } from "./platforms/telegram.ts";

const ada = { id: 42, first_name: "Ada" };
const group = (id: string) => ({ channel: "telegram", to: id, groupId: id });

async function hear(message: object) {
  const server = await startPlatform(TelegramServer);
  const { channel, heard } = await listenTo(server);
  server.sendUpdate({ message_id: 1, from: ada, chat: { id: 42, type: "private" }, ...message });
  return { server, channel, message: (await heard(1))[0]! };
}

const location = { latitude: 59.3293, longitude: 0 };
const link = (offset: number, url: string) => ({ type: "text_link", offset, length: 3, url });

test.each([
  [{ location }, "[location: 59.3293, 0]"],
  [{ location, venue: { location, title: "Café", address: "Main St 1" } }, "[location: Café, Main St 1, 59.3293, 0]"],
  [{ contact: { first_name: "Eve", last_name: "Ek", phone_number: "+4670" } }, "[contact: Eve Ek, +4670]"],
  [{ poll: { question: "Lunch?", options: [{ text: "Soup" }, { text: "Fish" }] } }, "[poll: Lunch?, Soup, Fish]"],
  [
    { checklist: { title: "Trip", tasks: [{ text: "Map", completion_date: 1 }, { text: "Tent" }] } },
    "[checklist: Trip, [x] Map, [ ] Tent]",
  ],
  [{ sticker: { emoji: "👍" } }, "[sticker: 👍]"],
  [{ dice: { emoji: "🎲", value: 4 } }, "[dice: 🎲, 4]"],
  [{ animation: { file_id: "1" }, document: { file_id: "1", file_name: "cat.mp4" } }, "[attachment: cat.mp4]"],
  [
    { text: "👋 one two!", entities: [link(7, "https://b.test"), link(3, "https://a.test")] },
    "👋 one (https://a.test) two (https://b.test)!",
  ],
])("%j is put in words", async (content, text) => {
  expect((await hear(content)).message.text).toBe(text);
});

test("a rich message keeps its words, links, lists, tables and pictures", async () => {
  const paragraph = (text: unknown) => ({ type: "paragraph", text });
  const blocks = [
    { type: "heading", size: 1, text: "Plan" },
    paragraph(["See ", { type: "bold", text: { type: "url", text: "this", url: "https://e.test" } }]),
    { type: "list", items: [{ label: "1.", blocks: [paragraph("Pack")] }] },
    {
      type: "table",
      cells: [
        [{ text: "Day" }, { text: "Sky" }],
        [{ text: "Mon" }, {}],
      ],
    },
    { type: "details", summary: "More", blocks: [{ type: "mathematical_expression", expression: "e^x" }] },
    { type: "photo", photo: [{ file_id: "1" }], caption: { text: "The map" } },
  ];
  const { message } = await hear({ rich_message: { blocks } });
  expect(message.text).toBe("Plan\nSee this (https://e.test)\n1. Pack\nDay | Sky\nMon | \nMore\ne^x\nThe map");
  expect(message.loadImages).toBeDefined();
});

test("what no bot can read is named", async () => {
  expect((await hear({ story: { id: 1 } })).message).toMatchObject({
    text: "[attachment not shown: story]",
    unreadable: ["story"],
  });
});

test("the links under a forwarded post are written out", async () => {
  const reply_markup = { inline_keyboard: [[{ text: "Read", url: "https://example.com/story" }, { text: "Like" }]] };
  const forward_origin = { type: "channel", chat: { title: "News" } };
  const { message } = await hear({ forward_origin, text: "Rain", reply_markup });
  expect(message?.quoted).toBe("From News:\nRain\nRead (https://example.com/story)");
});

test("a forwarded voice note is marked as another's", async () => {
  const forward_origin = { type: "user", sender_user: { first_name: "Eve" } };
  const { message } = await hear({ forward_origin, voice: { file_id: "1" } });
  expect(message).toMatchObject({
    text: "",
    quoted: "From Eve:\n[voice message]",
    files: [{ voice: true, quoted: true }],
  });
});

test("an anonymous admin is heard, as the group", async () => {
  const chat = { id: -1005, type: "supergroup", title: "Crew" };
  const { message } = await hear({ chat, sender_chat: chat, from: { id: 1087968824, is_bot: true }, text: "hi" });
  expect(message).toMatchObject({ senderId: "-1005", senderName: "Crew", text: "hi" });
});

test("a channel's direct messages are a chat for each user, and are answered in that user's topic", async () => {
  const chat = { id: -2001, type: "supergroup", is_direct_messages: true };
  const { server, channel, message } = await hear({
    chat,
    direct_messages_topic: { topic_id: 77, user: ada },
    text: "hi",
  });
  await channel.send(message.chat, { text: "hello" });

  expect(message.chat).toEqual({ channel: "telegram", to: "-2001/77" });
  expect(server.sent).toMatchObject([{ to: "-2001", directTopicId: "77", threadId: undefined }]);
});

test("a group's move is stored before the messages of the supergroup are heard", async () => {
  const server = await startPlatform(TelegramServer);
  const told: unknown[] = [];
  const { heard } = await listenTo(server, ({ text }) => told.push(text), {
    async onChatMoved(from, to) {
      if (told.push([from, to]) === 1) throw new Error("disk full");
    },
  });
  server.sendUpdate({ message_id: 9, from: ada, chat: { id: -5, type: "group" }, migrate_to_chat_id: -1005 });
  server.sendUpdate({ message_id: 2, from: ada, chat: { id: -1005, type: "supergroup" }, text: "hi" });
  await heard(1);

  const move = [group("-5"), group("-1005")];
  expect(told).toEqual([move, move, "hi"]);
});

test("a reply to a group that has moved follows it, and the move is told", async () => {
  const server = await startPlatform(TelegramServer);
  const moves: unknown[] = [];
  const { channel } = await listenTo(server, undefined, { onChatMoved: async (...move) => void moves.push(move) });
  server.moved.set("-5", -1005);
  await channel.send(group("-5"), { text: "Time for the stand-up" });
  await until(() => moves.length);

  expect(server.sent).toMatchObject([{ to: "-1005" }]);
  expect(moves).toEqual([[group("-5"), group("-1005")]]);
});
