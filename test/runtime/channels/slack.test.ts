import { expect, test } from "vitest";
import { listenTo, startPlatform, until } from "./platforms/harness.ts";
import { SlackServer } from "./platforms/slack.ts";

test("a thread that the bot's reply opened carries on its chat's conversation, after a restart too", async () => {
  const server = await startPlatform(SlackServer);
  const before = await listenTo(server);
  const question = server.userSends({ text: "When is it?", where: "group", mention: true });
  await before.channel.send(question.chat, { text: "At ten.", replyToId: question.id });
  await until(() => question.acknowledged);
  await before.channel.stop();

  const { heard } = await listenTo(server);
  server.userSends({ text: "And where?", where: "group", replyTo: question.id });
  expect(await heard(1)).toMatchObject([
    { chat: { ...question.chat, threadId: question.id }, parentChat: question.chat, mentioned: true },
  ]);
});

test("a thread that people opened is its own, and its first message is quoted until the bot is addressed", async () => {
  const server = await startPlatform(SlackServer);
  const { heard } = await listenTo(server);
  const first = server.userSends({ text: "The build is red", where: "group" });
  for (const mention of [false, true, true])
    server.userSends({ text: "why?", where: "group", replyTo: first.id, mention });

  expect((await heard(4)).slice(1).map(({ parentChat, mentioned, quoted }) => [parentChat, mentioned, quoted])).toEqual(
    [
      [undefined, false, "The build is red"],
      [undefined, true, "The build is red"],
      [undefined, true, undefined],
    ],
  );
});

test("a pasted table is the sender's own, and a forward with its files is quoted", async () => {
  const server = await startPlatform(SlackServer);
  const { heard } = await listenTo(server);
  const section = (...elements: object[]) => ({
    type: "rich_text",
    elements: [{ type: "rich_text_section", elements }],
  });
  const rows = [
    [{ type: "raw_text", text: "Item" }, null, { type: "raw_number", value: 0 }],
    [
      section({ type: "text", text: "Ro" }, { type: "text", text: "pe" }),
      section({ type: "link", text: "shop", url: "https://e.test" }),
    ],
  ];
  const files = [{ name: "a.pdf", mimetype: "application/pdf", url_private: `${server.url}/files/1` }];
  const attachments = [
    { fallback: "[no preview available]", blocks: [{ type: "table", rows }] },
    {
      is_msg_unfurl: true,
      author_name: "Eve",
      files,
      message_blocks: [{ message: { blocks: [section({ type: "text", text: "Too dear" })] } }],
    },
  ];
  const blocks = [section({ type: "text", text: "Sum it" })];
  server.sendEvent({ type: "message", channel: "D1", user: "U42", ts: "1.1", text: "Sum it", blocks, attachments });

  expect(await heard(1)).toMatchObject([
    {
      text: "Sum it\nItem |  | 0\nRope | shop (https://e.test)",
      quoted: "From Eve:\nToo dear\n[attachment: a.pdf]",
      files: [{ name: "a.pdf", quoted: true }],
    },
  ]);
});
