import { expect, test } from "vitest";
import { FeishuServer } from "./platforms/feishu.ts";
import { listenTo, startPlatform } from "./platforms/harness.ts";

const card = {
  title: "Alert",
  elements: [
    [
      { tag: "text", text: "See " },
      { tag: "a", text: "logs", href: "https://e.test" },
    ],
  ],
};

test.each([
  ["location", { name: "Café", latitude: "59.3", longitude: "18.1" }, { text: "[location: Café, 59.3, 18.1]" }],
  ["share_user", { user_id: "ou_9" }, { text: "[contact: ou_9]" }],
  ["vote", { topic: "Lunch?" }, { text: '[vote: {"topic":"Lunch?"}]' }],
  ["interactive", card, { text: "Alert\nSee logs (https://e.test)" }],
  ["folder", { file_key: "1" }, { text: "[attachment not shown: folder]", unreadable: ["folder"] }],
  [
    "merge_forward",
    "Merged and Forwarded Message",
    { forwarded: true, quoted: expect.stringContaining("could not be fetched") },
  ],
])("a message of the type %s is not dropped in silence", async (message_type, content, message) => {
  const server = await startPlatform(FeishuServer);
  const { heard } = await listenTo(server);
  server.sendEvent({
    sender: { sender_type: "user", sender_id: { open_id: "ou_42" } },
    message: { message_id: "om_1", chat_id: "oc_1", chat_type: "p2p", message_type, content: JSON.stringify(content) },
  });
  expect(await heard(1)).toMatchObject([message]);
});
