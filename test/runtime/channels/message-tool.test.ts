import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { messageTool } from "../../../runtime/tools/message.ts";
import type { ToolScope } from "../../../runtime/tools/tool.ts";
import { scratch } from "../../support/scratch.ts";
import { sharedRig } from "../tools/scratch-toolbox.ts";
import { startPlatform } from "./platforms/harness.ts";
import { TelegramServer } from "./platforms/telegram.ts";
import { WhatsAppServer } from "./platforms/whatsapp.ts";

/** A run that answers a message in a Telegram topic, with WhatsApp attached too. */
async function setUp({ isOwner = false, hasChat = true } = {}) {
  const telegram = await startPlatform(TelegramServer);
  const whatsapp = await new WhatsAppServer().start();
  onTestFinished(() => whatsapp.close());
  const tool = messageTool([telegram.createChannel(), whatsapp.createChannel()]);
  const { id: messageId, chat } = telegram.userSends({ text: "hello", where: "thread" });
  const { root, toolbox } = sharedRig();
  const noted: string[] = [];
  const scope = {
    origin: { agentId: "main", sessionKey: "s", runId: "r", trigger: "user", chat: hasChat ? chat : undefined },
    request: { messageId },
    isOwner,
    workspace: await toolbox.workspace("s"),
    noteSent: (text: string) => void (text && noted.push(text)),
  } as unknown as ToolScope;
  // Some providers give every call the same id.
  const run = async (params: any) => tool.execute("call_0", params, new AbortController().signal, () => {}, scope);
  return { telegram, whatsapp, run, noted, root, messageId, chat };
}

test("it sends to the run's own chat and thread, and tells the run what it sent", async () => {
  const { telegram, run, noted, chat } = await setUp();
  const { content } = await run({ action: "send", text: "**one**" });
  await run({ action: "send", text: "two", channel: "", to: chat.to, threadId: "" });

  expect(telegram.sent).toMatchObject([
    { to: chat.to, threadId: chat.threadId, bold: ["one"] },
    { to: chat.to, threadId: chat.threadId, text: "two" },
  ]);
  expect(content).toEqual([{ type: "text", text: `Sent. Message ids: ${telegram.sent[0]?.id}` }]);
  expect(noted).toEqual(["**one**", "two"]);
});

test("a chat may be named with its channel in front, and an edit counts as sent", async () => {
  const { telegram, run, noted, chat } = await setUp();
  await run({ action: "send", text: "draft", to: `telegram:${chat.to}` });
  await run({ action: "edit", text: "final", to: "s", messageId: telegram.sent[0]?.id });

  expect(telegram.sent).toMatchObject([{ to: chat.to, threadId: chat.threadId, text: "final" }]);
  expect(noted).toEqual(["draft", "final"]);
});

test("reply and react go to the user's message by default, and the other actions need an id", async () => {
  const { telegram, run, messageId } = await setUp();
  await run({ action: "reply", text: "draft" });
  await run({ action: "react", emoji: "👍" });
  const mine = telegram.sent[0]!.id;
  for (const action of ["edit", "pin", "delete"]) {
    await expect(run({ action, text: "final" })).rejects.toThrow(`To ${action}, messageId is needed.`);
    await run({ action, messageId: mine, text: "final" });
  }

  expect(telegram.sent).toMatchObject([{ replyToId: messageId, text: "final" }]);
  expect(telegram.actions.map(({ action, messageId }) => [action, messageId])).toEqual([
    ["react", messageId],
    ["edit", mine],
    ["pin", mine],
    ["delete", mine],
  ]);
});

test.each([{ to: "66" }, { threadId: "8" }, { channel: "whatsapp", to: "15550000042" }])(
  "only an owner may address %o, and what goes there is still owed to the run's own chat",
  async (elsewhere) => {
    const guest = await setUp();
    await expect(guest.run({ action: "send", text: "hi", ...elsewhere })).rejects.toThrow("Only an owner");
    expect([...guest.telegram.sent, ...guest.whatsapp.sent]).toEqual([]);

    const owner = await setUp({ isOwner: true });
    await owner.run({ action: "send", text: "hi", ...elsewhere });
    const { channel: _, ...place } = { channel: "", ...elsewhere };
    expect([...owner.telegram.sent, ...owner.whatsapp.sent]).toMatchObject([place]);
    expect(owner.noted).toEqual([]);
  },
);

test("files come from the workspace only", async () => {
  const { telegram, run, root } = await setUp();
  const outside = join(scratch(), "private.txt");
  writeFileSync(outside, "private");
  writeFileSync(join(root, "report.txt"), "report");
  symlinkSync(outside, join(root, "link.txt"));

  for (const source of [outside, `file://${outside}`, "link.txt", "../private.txt", "missing.txt"]) {
    await expect(run({ action: "send", text: "here", media: [source] })).rejects.toThrow("Nothing was sent");
  }
  await run({ action: "send", media: ["/workspace/report.txt"] });
  expect(telegram.sent).toMatchObject([{ file: { name: "report.txt", data: Buffer.from("report") } }]);
});

test("the model hears of a file that could not be attached, by the name that it gave", async () => {
  const { run, root } = await setUp();
  writeFileSync(join(root, "empty.txt"), "");
  const { content } = await run({ action: "send", text: "here", media: ["empty.txt"] });

  expect(content).toMatchObject([{ text: expect.stringContaining("Could not attach empty.txt: The file is empty.") }]);
});

test("a send that fails is not noted, so the answer is still delivered", async () => {
  const { telegram, run, noted } = await setUp();
  telegram.down = true;

  await expect(run({ action: "send", text: "hi" })).rejects.toThrow("could not be reached");
  expect(noted).toEqual([]);
});

test("what is missing or impossible is named", async () => {
  const { run } = await setUp({ isOwner: true, hasChat: false });
  const onWhatsApp = { channel: "whatsapp", to: "15550000042" };

  await expect(run({ action: "send", text: "hi" })).rejects.toThrow("Set channel to one of: telegram, whatsapp.");
  await expect(run({ action: "send", text: "hi", channel: "telegram" })).rejects.toThrow("to is needed");
  await expect(run({ action: "send", text: " ", ...onWhatsApp })).rejects.toThrow("nothing to send");
  await expect(run({ action: "pin", messageId: "wamid.1", ...onWhatsApp })).rejects.toThrow("cannot pin");
});
