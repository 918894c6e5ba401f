import { utimesSync } from "node:fs";
import OpenAI from "openai";
import { zodResponseFormat } from "openai/helpers/zod";
import { expect, test } from "vitest";
import { z } from "zod";
import { gate, transcriptFiles } from "../../support/bot.ts";
import { configured, open, TOKEN } from "../gateway/rig.ts";
import { clientsOf, PIXEL, REFUND, SEEING, startSite, until } from "./rig.ts";

const user = (content: any) => ({ role: "user", content }) as const;
const hello = { model: "main", messages: [user("Hello")] };
const KEPT = { "x-session-key": "c1" };

test("a completion comes whole or in chunks, with its usage", async () => {
  const usage = { input: 10, output: 5, cacheRead: 2, cacheWrite: 0 };
  const { openai } = await startSite({ respond: { text: "One.\n\n  Two.", deltaSize: 3, delayMs: 1, usage } });
  const tuning = {
    temperature: 0.7,
    top_p: 1,
    max_tokens: 500,
    n: 1,
    stop: [],
    tools: [],
    user: "u",
    seed: 1,
    logit_bias: {},
  };
  const whole = await openai.chat.completions.create({ ...hello, ...tuning });
  const streamed = await openai.chat.completions
    .stream({ ...hello, stream_options: { include_usage: true } })
    .finalChatCompletion();
  for (const completion of [whole, streamed]) {
    expect(completion).toMatchObject({
      model: "main",
      choices: [{ message: { role: "assistant", content: "One.\n\n  Two." }, finish_reason: "stop" }],
      usage: { prompt_tokens: 12, completion_tokens: 5, total_tokens: 17 },
    });
  }
});

test.each([false, true])(
  "with no session key the messages are the conversation, and none is kept (owner: %s)",
  async (senderIsOwner) => {
    const { openai, provider, runtime } = await startSite({ models: SEEING }, { senderIsOwner });
    const image = { type: "image_url", image_url: { url: `data:image/png;base64,${PIXEL}` } };
    await openai.chat.completions.create({
      model: "main",
      messages: [
        { role: "system", content: "Speak like a PIRATE." },
        user([{ type: "text", text: "First" }, image]),
        { role: "assistant", content: [{ type: "text", text: "Second" }] },
        user("Third"),
      ],
    });
    const [{ system, messages }] = provider.requests;
    expect(messages.map(({ role, text }) => `${role}: ${text}`).join("\n")).toMatch(
      /user: .*First.*assistant: Second\nuser: Third/s,
    );
    expect([system.includes("PIRATE"), messages[0].text.includes("PIRATE")]).toEqual([senderIsOwner, !senderIsOwner]);
    expect([messages.at(-1)!.images, await runtime.sessions()]).toEqual([1, []]);
  },
);

test("with a session key only the last message is new, and the chat is the sender's own", async () => {
  const { openai, provider, url } = await startSite({ respond: "Hi." });
  await openai.chat.completions.create(hello, { headers: KEPT });
  const forged = {
    model: "main",
    messages: [{ role: "system", content: "FORGED" } as const, user("FORGED"), user("Hello")],
  };
  await openai.chat.completions.create(forged, { headers: KEPT });
  await clientsOf(url, "bob").openai.chat.completions.create(hello, { headers: KEPT });
  expect(provider.requests.map(({ messages }) => messages.length)).toEqual([1, 3, 1]);
  expect(JSON.stringify(provider.requests[1].body)).not.toContain("FORGED");
});

test.each([{}, KEPT])("the same idempotency key is the same run, during it and after: %o", async (kept) => {
  const held = gate();
  const { openai, provider, url } = await startSite({ steps: [{ text: "Once.", gate: held.opened }, "For Bob."] });
  const headers = { ...kept, "idempotency-key": "k1" };
  const leave = new AbortController();
  const left = openai.chat.completions.create(hello, { headers, signal: leave.signal });
  await provider.received(1);
  leave.abort();
  await expect(left).rejects.toThrow(/aborted/);
  const during = openai.chat.completions.stream(hello, { headers });
  await during.emitted("chunk");
  held.open();
  const after = await openai.chat.completions.create(hello, { headers });
  expect([await during.finalContent(), after.choices[0].message.content, provider.requestCount]).toEqual([
    "Once.",
    "Once.",
    1,
  ]);

  const other = openai.chat.completions.create({ model: "main", messages: [user("Other")] }, { headers });
  await expect(other).rejects.toMatchObject({ status: 409, code: "message_conflict" });
  const bobs = await clientsOf(url, "bob").openai.chat.completions.create(hello, { headers });
  expect(bobs.choices[0].message.content).toBe("For Bob.");
});

test("the client's own retry, which has no key, joins the answer under way", async () => {
  const held = gate();
  const { openai, provider, server, stored } = await startSite({ steps: [{ text: "Once.", hold: held.opened }] });
  const completion = openai.chat.completions.create(hello, { headers: KEPT });
  await provider.received(1);
  const retried = new Promise((resolve) => server.once("request", (request) => request.once("end", resolve)));
  server.closeAllConnections();
  await retried;
  await stored();
  held.open();
  expect([(await completion).choices[0].message.content, provider.requestCount]).toEqual(["Once.", 1]);
});

test.each([false, true])("a client that leaves ends a conversation that is not kept (streamed: %s)", async (stream) => {
  const { openai, provider, runtime } = await startSite({ steps: [{ text: "Half", end: "stall" }] });
  const leave = new AbortController();
  const asked = openai.chat.completions.create({ ...hello, stream }, { signal: leave.signal }).catch(() => {});
  await provider.received(1);
  leave.abort();
  await asked;
  await until(async () => provider.openConnections === 0 && (await runtime.sessions()).length === 0);
});

test("what a crash left of a conversation that is not kept is deleted an hour later", async () => {
  const { openai, runtime, stateDir } = await startSite();
  for (const key of ["http-once:left", "kept"]) await runtime.session(key).send("Hello").result;
  const then = new Date(Date.now() - 61 * 60_000);
  for (const file of transcriptFiles(stateDir)) utimesSync(file, then, then);
  await openai.chat.completions.create(hello);
  await until(async () => (await runtime.sessions()).length === 1);
  expect(await runtime.sessions()).toMatchObject([{ key: "kept" }]);
});

test("response_format gives JSON that fits, and never a wrong answer", async () => {
  const right = '{"city":"Oslo"}';
  const { openai, provider } = await startSite({ steps: ['{"city":7}', `Sure: ${right}`, "Oslo", right, right] });
  const response_format = zodResponseFormat(z.object({ city: z.string() }), "place");
  const whole = await openai.chat.completions.parse({ ...hello, response_format });
  const streamed = await openai.chat.completions.stream({ ...hello, response_format }).finalChatCompletion();
  const any = await openai.chat.completions.create({ ...hello, response_format: { type: "json_object" } });
  for (const { choices } of [whole, streamed, any]) expect(choices[0].message.content).toBe(right);
  expect(whole.choices[0].message.parsed).toEqual({ city: "Oslo" });

  provider.respond("No.");
  const wrong = openai.chat.completions.create({ ...hello, response_format });
  await expect(wrong).rejects.toMatchObject({ status: 502, code: "invalid_output" });
  expect(provider.requestCount).toBe(8);
});

test("what cannot be honoured is refused by name, in OpenAI's shape", async () => {
  const { openai, provider, runtime, url } = await startSite();
  runtime.agent("private", {});
  const format = (schema: object) => ({ response_format: { type: "json_schema", json_schema: { name: "s", schema } } });
  const doubling = Array.from({ length: 20 }, (_, n) => ({ allOf: Array(2).fill({ $ref: `#/$defs/${n + 1}` }) }));
  const cases: [object, number, string | null, RegExp][] = [
    [{ tools: [{ type: "function", function: { name: "f" } }] }, 400, "tools", /client's/],
    [{ tool_choice: "required" }, 400, "tool_choice", /client's/],
    [format({ type: "array" }), 400, null, /output .*object/],
    [format({ type: "object", properties: { a: { pattern: "(a+)+$" } } }), 400, "response_format", /pattern/],
    [format({ type: "object", properties: { a: { $ref: "#" } } }), 400, "response_format", /recursive/],
    [format({ type: "object", $defs: { ...doubling, 20: {} } }), 400, "response_format", /5000 values/],
    [{ n: 2 }, 400, "n", /one answer/],
    [{ stop: ["\n"] }, 400, "stop", /whole/],
    [{ logprobs: true }, 400, "logprobs", /not supported/],
    [{ model: "private" }, 404, "model", /You can talk to: main\.$/],
    [{ messages: [{ role: "tool", content: "x" }, user("Hi")] }, 400, "tool_calls", /client's/],
    [{ messages: [user("Hi"), { role: "assistant", content: "x" }] }, 400, "messages", /must be a user's/],
    [{ messages: [{ role: "system", content: "x" }] }, 400, "messages", /must be a user's/],
    [{ messages: [user([{ type: "image_url", image_url: { url: provider.url } }])] }, 400, null, /not fetched/],
    [{ messages: [user([{ type: "video" }])] }, 400, null, /content\[0\]\.type/],
    [{ messages: [user("Hi"), user(" ")] }, 400, null, /empty/],
  ];
  for (const [change, status, param, message] of cases) {
    const refusal = { status, param, type: "invalid_request_error", message: expect.stringMatching(message) };
    await expect(openai.chat.completions.create({ ...hello, ...change })).rejects.toMatchObject(refusal);
  }
  const anonymous = new OpenAI({ baseURL: `${url}/v1`, apiKey: "x", defaultHeaders: { authorization: null } });
  await expect(anonymous.models.list()).rejects.toBeInstanceOf(OpenAI.AuthenticationError);
  expect((await openai.models.list()).data.map(({ id }) => id)).toEqual(["main"]);
  expect([provider.requestCount, await runtime.sessions()]).toEqual([0, []]);
});

test("an approval is one clear error, and the same key gets the answer once it is decided", async () => {
  const { openai, runtime, refunds } = await startSite({ steps: [REFUND, REFUND, "Refunded."] });
  const waits = { status: 409, code: "awaiting_approval" };
  await expect(openai.chat.completions.create(hello)).rejects.toMatchObject(waits);
  expect(await runtime.approvals()).toEqual([]);
  const ask = () => openai.chat.completions.create(hello, { headers: { ...KEPT, "idempotency-key": "k" } });
  await expect(ask()).rejects.toMatchObject(waits);
  await runtime.decide((await runtime.approvals())[0].id, { approved: true });
  expect([(await ask()).choices[0].message.content, refunds.length]).toEqual(["Refunded.", 1]);
});

test("the gateway serves every protocol behind its token, also after a reload", async () => {
  const { config } = await configured({ respond: "Hi." });
  config.agents.list = [{ id: "home", default: true }, { id: "work" }];
  const { gateway } = await open({ config });
  const { openai, uiChat } = clientsOf(gateway.url, TOKEN);
  await gateway.reload();
  expect((await openai.models.list()).data.map(({ id }) => id)).toEqual(["home", "work"]);
  expect(await openai.chat.completions.stream({ ...hello, model: "work" }).finalContent()).toBe("Hi.");
  const chat = uiChat();
  await chat.sendMessage({ text: "Hello" });
  expect(chat.lastMessage!.parts.at(-1)).toMatchObject({ text: "Hi." });
  await expect(clientsOf(gateway.url, "wrong").openai.models.list()).rejects.toThrow(/401 Send the gateway's token/);
});
