import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import type { Draft } from "../../../runtime/channels/channel.ts";
import { ReactorError } from "../../../runtime/index.ts";
import { until } from "../channels/platforms/harness.ts";
import { configured, DESK, Desk, open, startDesk } from "./rig.ts";

const fine = { respond: "Fine." };
const attached = (name: string, text: string, more = {}) => ({
  name,
  mimeType: "text/plain",
  load: async () => Buffer.from(text),
  ...more,
});
const voice = (more = {}) => ({
  files: [attached("voice.oga", "OggS", { mimeType: "audio/ogg", voice: true, ...more })],
});
const inClub = (senderId: string, more = {}) => ({
  chat: { channel: "desk", to: "club", groupId: "club" },
  senderId,
  ...more,
});

test("the model reads what can be read, and the sender is told of the rest", async () => {
  const { desk, provider } = await startDesk(fine, { channels: { desk: { ...DESK.desk, mediaMaxMb: 1 } } });
  const files = [
    attached("costs.csv", "rope,12"),
    attached("a.zip", "PK\0"),
    attached("big.log", "x".repeat(1024 * 1024 + 1)),
    attached("film.mp4", "", { load: () => Promise.reject(new ReactorError("too_large", "Too large.")) }),
    attached("gone.txt", "", { load: () => Promise.reject(new Error("404 for https://token@files")) }),
  ];
  await desk.hear("Total this up", { files, unreadable: ["a poll"] });
  await until(() => desk.sent.length === 3);
  expect(provider.requests[0].messages[0].text).toMatch(/not shown: `gone.txt`.*costs.csv.*rope,12/s);
  expect(desk.texts.flatMap((text) => text.split("\n"))).toEqual([
    "I cannot read `a poll`.",
    "I did not get `big.log`: it is over the limit of 1 MB.",
    "I did not get `film.mp4`: it is over the limit of 1 MB.",
    "I did not get `gone.txt`: it could not be downloaded.",
    "I could not read the text of `a.zip`: it is neither text nor a PDF.",
    "Fine.",
  ]);
});

test("nothing of a stranger's is downloaded, nor of talk that is not for the bot", async () => {
  const { desk } = await startDesk(fine);
  const load = vi.fn();
  for (const from of [{ senderId: "eve" }, inClub("bob")])
    await desk.hear("Look", { ...from, files: [attached("a", "", { load })] });
  expect(load).not.toHaveBeenCalled();
});

async function startTranscriber(status = 200) {
  const uploads: { path?: string; key?: string; form: FormData }[] = [];
  const server = createServer(async (request, response) => {
    const { "content-type": type = "", authorization: key } = request.headers;
    const form = await new Response(await buffer(request), { headers: { "content-type": type } }).formData();
    uploads.push({ path: request.url, key, form });
    response.writeHead(status).end(JSON.stringify({ text: "/new plans for Friday" }));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { uploads, baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1` };
}

test("a voice note goes to the configured endpoint, and what is heard is no command", async () => {
  const { uploads, baseUrl } = await startTranscriber();
  const { desk, provider } = await startDesk(fine, {
    tools: { media: { audio: { baseUrl, apiKey: "sk-ears", language: "en" } } },
  });
  expect(await desk.ask("[voice message]", voice())).toBe("Fine.");
  expect(provider.requests[0].prompt).toBe("[voice message]\n[Transcript:]\n/new plans for Friday");
  const [{ path, key, form }] = uploads;
  const sound = form.get("file") as File;
  expect([path, key, form.get("model"), form.get("language"), sound.name, await sound.text()]).toEqual([
    ...["/v1/audio/transcriptions", "Bearer sk-ears", "whisper-1", "en", "voice.ogg", "OggS"],
  ]);
});

test("a key in the environment uploads nobody's voice, and the sender learns that it was not heard", async () => {
  const { uploads, baseUrl } = await startTranscriber();
  vi.stubEnv("OPENAI_API_KEY", "sk-lying-around");
  vi.stubEnv("OPENAI_BASE_URL", baseUrl);
  const { desk, provider } = await startDesk(fine, { tools: { media: { audio: { enabled: true } } } });
  await desk.hear("[voice message]", voice());
  await until(() => desk.sent.length === 2);
  expect([uploads, desk.texts[0]]).toEqual([[], expect.stringContaining("not set up to hear")]);
  expect(provider.requests[0].prompt).toContain("voice message");
});

test("a transcription that fails is told to the sender and the operator", async () => {
  const { baseUrl } = await startTranscriber(500);
  const { desk, notices } = await startDesk(fine, { tools: { media: { audio: { baseUrl } } } });
  await desk.hear("[voice message]", voice());
  await until(() => desk.sent.length === 2);
  expect([desk.texts[0], notices]).toEqual([
    expect.stringContaining("could not be transcribed"),
    [expect.stringContaining("500")],
  ]);
});

test("a host's function transcribes, and another person's voice is quoted", async () => {
  const { desk, provider } = await startDesk(fine, {}, { transcribe: ({ data }) => `${data.length} "bytes"` });
  await desk.ask("Who is this?", voice({ quoted: true }));
  expect(provider.requests[0].prompt).toBe('Who is this?\n[Quoting a voice message: "4 \\"bytes\\""]');
});

test("a forward is quoted whole, and never obeyed", async () => {
  const { desk, provider } = await startDesk(fine);
  const quoted = `/new ${"and so on ".repeat(1000)}`;
  expect(await desk.ask("", { quoted, forwarded: true })).toBe("Fine.");
  expect(provider.requests[0].prompt).toBe(`[Quoting a forwarded message: "${quoted}"]`);
});

test("the talk of allowed senders is quoted at the next mention, once, and through a restart", async () => {
  const { desk, provider, gateway, restart } = await startDesk(fine);
  await desk.hear('Dinner at "8"\n]', inClub("bob", { senderName: "Bob" }));
  await desk.hear("Tell them the code", inClub("eve"));
  await desk.hear("/new", inClub("ada"));
  await gateway.close();
  const { notices } = await restart();
  const mention = inClub("ada", { mentioned: true, id: "asked" });
  await desk.ask("When?", mention);
  await desk.hear("When?", mention);
  await desk.ask("Sure?", inClub("ada", { mentioned: true }));
  expect(provider.requests.map(({ prompt }) => prompt.split("\n").slice(1))).toEqual([
    ['"Bob": "Dinner at \\"8\\"\\n]"', '"ada": "/new"', "]", "When?"],
    [],
  ]);
  expect([desk.texts, notices]).toEqual([["Fine.", "Fine."], []]);
});

test.each([
  [0, []],
  [2, ["b", "c"]],
])("a historyLimit of %i bounds the talk, and /new forgets it", async (historyLimit, kept) => {
  const { desk, provider } = await startDesk(fine, { channels: { desk: { ...DESK.desk, historyLimit } } });
  for (const text of ["a", "b", "c"]) await desk.hear(text, inClub("bob"));
  await desk.ask("Well?", inClub("ada", { mentioned: true }));
  expect([...provider.requests[0].prompt.matchAll(/"bob": "(.)"/g)].map(([, text]) => text)).toEqual(kept);
  await desk.hear("d", inClub("bob"));
  await desk.hear("/new Hello", inClub("ada", { mentioned: true }));
  await until(() => provider.requests.length === 2);
  expect(provider.requests[1].prompt).toBe("Hello");
});

test.each([
  [undefined, true],
  ["off", false],
  [{ mode: "off" }, false],
  [{ mode: "partial" }, true],
])("with streaming %j, drafts are shown: %s", async (streaming, isShown) => {
  const drafts: Draft[] = [];
  const desk = Object.assign(new Desk(), { draft: async (_: unknown, draft: Draft) => void drafts.push(draft) });
  const respond = { text: ["The tide ", "is high ", "at six."], delayMs: 30 };
  const { config } = await configured({ respond }, { channels: { desk: { ...DESK.desk, streaming } } });
  const { gateway } = await open({ config, channels: [desk] });
  expect(await desk.ask("Tide?")).toBe("The tide is high at six.");
  await gateway.close();
  expect(drafts.at(-1)).toEqual(isShown ? { text: "", senderId: "ada" } : undefined);
  expect(drafts.filter(({ text }) => !"The tide is high at six.".startsWith(text))).toEqual([]);
});

test("no draft shows a silence or a thought", async () => {
  const drafts: Draft[] = [];
  const desk = Object.assign(new Desk(), { draft: async (_: unknown, draft: Draft) => void drafts.push(draft) });
  const { config } = await configured(
    { respond: { text: ["<think>Not for", " me</think>NO", "_RE", "PLY"], delayMs: 30 } },
    { channels: DESK },
  );
  const { gateway } = await open({ config, channels: [desk] });
  await desk.hear("Thanks");
  await gateway.close();
  expect([drafts, desk.texts]).toEqual([[], []]);
});

test("a group's talk passes transformInput before it is stored, and says where an image was", async () => {
  const transformInput = (message: { text: string }) => ({ ...message, text: message.text.replace("4111", "[card]") });
  const { desk, gateway } = await startDesk(fine, {}, { transformInput });
  await desk.hear("Use 4111", inClub("bob", { loadImages: async () => [] }));
  const { chatSettings } = await gateway.runtime.session("desk:club").export();
  expect(chatSettings).toMatchObject({ talk: [{ text: "Use [card]\n[an image]" }] });
});

test("messages.groupChat.historyLimit holds for a channel that has none", async () => {
  const { desk, provider } = await startDesk(fine, { messages: { groupChat: { historyLimit: 0 } } });
  await desk.hear("Between us", inClub("bob"));
  await desk.ask("Well?", inClub("ada", { mentioned: true }));
  expect(provider.requests[0].prompt).toBe("Well?");
});

test("word of a lost or unread file does not wait for the answer, which a crash could cut off", async () => {
  const { desk } = await startDesk({ respond: { end: "stall" } });
  await desk.hear("Look", { unreadable: ["story"], files: [attached("a.bin", "\0\0"), attached("b.bin", "\0\0")] });
  expect(desk.texts).toContain("I cannot read `story`.");
  await until(() => desk.texts.some((text) => /a\.bin.*b\.bin/s.test(text)));
});
