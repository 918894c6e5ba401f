import { expect, test } from "vitest";
import { listenTo, memoryStorage, startPlatform } from "./platforms/harness.ts";
import { WhatsAppServer } from "./platforms/whatsapp.ts";

const from = "15550000042";
const hello = { type: "text", text: { body: "hello" } };

test("a user is known by their stable id both before and after their number is hidden", async () => {
  const server = await startPlatform(WhatsAppServer);
  const { messages } = await listenTo(server);
  await server.notify({ messages: [{ ...hello, id: "1", from, from_user_id: "US.1349" }] });
  await server.notify({ messages: [{ ...hello, id: "2", from_user_id: "US.1349" }] });

  expect(messages.map(({ chat, senderId, senderAliases }) => [chat.to, senderId, senderAliases])).toEqual([
    [from, from, ["US.1349"]],
    ["US.1349", "US.1349", undefined],
  ]);
});

test("a user who changed their number brings their former ids, after a restart too", async () => {
  const server = await startPlatform(WhatsAppServer);
  const storage = memoryStorage();
  const before = await listenTo(server, undefined, { storage });
  const system = { type: "user_changed_number", wa_id: "15550000043", user_id: "US.2", previous_user_id: "US.1" };
  await server.notify({ messages: [{ id: "1", from, type: "system", system }] });
  await before.channel.stop();

  const { messages } = await listenTo(server, undefined, { storage });
  await server.notify({ messages: [{ ...hello, id: "2", from: "15550000043", from_user_id: "US.2" }] });
  expect([before.messages, messages]).toMatchObject([[], [{ senderAliases: ["US.2", from, "US.1"] }]]);
});

test.each([
  [
    { type: "location", location: { latitude: 59.3, longitude: 18.1, name: "Café" } },
    { text: "[location: Café, 59.3, 18.1]" },
  ],
  [
    { type: "contacts", contacts: [{ phones: [{ phone: "+4670" }] }] },
    { text: expect.stringMatching(/^\[contact: .*\+4670/) },
  ],
  [{ type: "sticker", sticker: { id: "1" } }, { text: "[sticker]" }],
  [
    { type: "unsupported", unsupported: { type: "poll" } },
    { text: "[attachment not shown: poll]", unreadable: ["poll"] },
  ],
  [{ ...hello, context: { id: "wamid.old" } }, { quoted: expect.stringContaining("could not be fetched") }],
])("%j is not dropped in silence", async (content, heard) => {
  const server = await startPlatform(WhatsAppServer);
  const { messages } = await listenTo(server);
  await server.notify({ messages: [{ id: "1", from, ...content }] });
  expect(messages).toMatchObject([heard]);
});

test("a group, which has no buttons, gets the text", async () => {
  const server = await startPlatform(WhatsAppServer);
  await server
    .createChannel()
    .send(server.chatOf("group"), { text: "Type /yes", buttons: [{ label: "Yes", text: "/yes" }] });
  expect(server.sent).toMatchObject([{ text: "Type /yes" }]);
});
