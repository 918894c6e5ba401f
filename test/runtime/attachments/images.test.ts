import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { recentImagesOf } from "../../../runtime/attachments/recent-images.ts";
import { openFileStores } from "../../../runtime/stores/files/file-stores.ts";
import { collect, startBot, transcriptFiles } from "../../support/bot.ts";
import { scratch } from "../../support/scratch.ts";
import { png } from "../sandbox/png.ts";

const models = [
  { id: "eyes", input: ["text", "image"] },
  { id: "blind", input: ["text"] },
];
const image = { data: png(3, 3).toString("base64"), mimeType: "image/png" };

async function start(options: Parameters<typeof startBot>[0] = {}) {
  const bot = await startBot({ models, ...options });
  const stores = await openFileStores(bot.stateDir);
  onTestFinished(() => stores.close());
  return {
    ...bot,
    sent: () => bot.provider.requests.map(({ messages }) => messages.reduce((sum, { images }) => sum + images, 0)),
    kept: async () => (await recentImagesOf(stores, { agentId: "main", key: "chat" }).read()).runs.length,
  };
}

test("an attached image goes with the next three messages, through a restart, and is then forgotten", async () => {
  const { session, runtime, restart, provider, sent, kept, stateDir } = await start();
  await session.send("My receipt", { images: [image] }).result;
  await runtime.close();
  const again = (await restart()).session("chat");
  for (const _ of [1, 2, 3, 4]) await again.send("And the next line?").result;
  expect([sent(), await kept()]).toEqual([[1, 1, 1, 1, 0], 0]);
  expect(provider.requests[3].messages[0].images).toBe(1);
  expect(readFileSync(transcriptFiles(stateDir)[0], "utf8")).not.toContain(image.data);
});

test("a picture sent as a file is seen too, and one that is only named is seen once", async () => {
  const workspace = scratch();
  writeFileSync(join(workspace, "chart.png"), png(2, 2));
  const { session, sent } = await start({ defaults: { workspace } });
  await session.send("Compare with chart.png", { files: [{ name: "scan", ...image }] }).result;
  await session.send("Sure?").result;
  expect(sent()).toEqual([2, 1]);
});

test("a model that cannot see gets no earlier image, and takes none from the one that can", async () => {
  const { session, sent } = await start();
  await session.send("My receipt", { images: [image] }).result;
  await session.send("Well?", { model: "scripted/blind" }).result;
  await session.send("Well?").result;
  expect(sent()).toEqual([1, 0, 1]);
});

test("an image that a provider refused does not fail the messages after it", async () => {
  const { session } = await start({
    models: models.slice(0, 1),
    respond: ({ messages }) =>
      messages.some(({ images }) => images) ? { error: { status: 400, message: "Bad picture." } } : "Fine.",
  });
  await session.send("Look", { images: [image] }).result;
  expect((await session.send("And now?").result).status).toBe("answered");
});

test.each(["reset", "delete"] as const)("%s() forgets the images", async (action) => {
  const { session, kept } = await start();
  await session.send("My receipt", { images: [image] }).result;
  expect(await kept()).toBe(1);
  await session[action]();
  expect(await kept()).toBe(0);
});

test("a message that is answered again or edited keeps its images, for the next messages too", async () => {
  const { session, sent, provider } = await start();
  await session.send("My receipt", { images: [image], files: [{ name: "scan", ...image }] }).result;
  await session.regenerate().result;
  await session.send("Sure?").result;
  provider.queue({ toolCalls: [{ name: "read", arguments: { path: "none.txt" } }] });
  await session.edit((await session.history())[0].id, "My two receipts").result;
  await session.regenerate().result;
  await session.send("Sure?").result;
  expect(sent()).toEqual([2, 2, 2, 2, 2, 2, 2]);
});

test("answering a message again says so if its images are no longer kept", async () => {
  const { session } = await start();
  await session.send("My receipt", { images: [image] }).result;
  for (const _ of [1, 2, 3, 4]) await session.send("And?").result;
  const run = session.regenerate({ entryId: (await session.history())[0].id });
  const notices = collect(run.notices$);
  await run.result;
  expect(notices).toEqual([{ kind: "unread_file", text: expect.stringContaining("attach them again") }]);
});
