import { readFileSync } from "node:fs";
import { concatMap, delay, endWith, filter, map, mergeWith, NEVER, of, pipe, toArray } from "rxjs";
import { expect, test, vi } from "vitest";
import type { Reply } from "../../../streams/index.ts";
import { collect, startBot, textsOf, toolNamed, transcriptFiles } from "../../support/bot.ts";

const BLOCKS = { chunking: { minChars: 1, maxChars: 200 } };
const CARD = "4111 1111 1111 1111";
const mask = () => map((reply: Reply) => ({ ...reply, text: reply.text.replace(/\d{4}( \d{4}){3}/g, "[card]") }));

test("the history, the next request, text$ and partials$ hold only what has passed", async () => {
  const steps = [{ text: `I have ${CARD}.`, toolCalls: [{ name: "look" }] }, `Yes.\n\nIt is ${CARD}.`, "Bye."];
  const transformReplies = vi.fn(() => pipe(mask(), delay(5)));
  const { provider, session, stateDir } = await startBot({ steps, tools: [toolNamed("look")], transformReplies });
  const run = session.send("Which card?", BLOCKS);
  const [pieces, partials] = [collect(run.text$), collect(run.partials$)];
  expect((await run.result).text).toBe("I have [card].\n\nYes.\n\nIt is [card].");
  expect([pieces, partials]).toEqual([["I have [card].", "\n\nYes.", "\n\nIt is [card]."], []]);
  expect(transformReplies).toHaveBeenCalledWith(expect.objectContaining({ sessionKey: "chat", runId: run.id }));
  await session.send("Thanks").result;
  expect((await session.history()).map(({ text }) => text)).toContain("Yes.\n\nIt is [card].");
  expect(JSON.stringify(provider.requests) + readFileSync(transcriptFiles(stateDir)[0]!)).not.toContain("4111");
});

test("it may drop, gather and add replies, and a run with none left is silent", async () => {
  const transformReplies = () =>
    pipe(
      filter(({ text }: Reply) => !text.includes("secret")),
      toArray(),
      concatMap((replies) => (replies.length > 0 ? [...replies, { text: "The desk" }] : [])),
    );
  const { provider, session } = await startBot({ steps: ["A secret.\n\nHello.", "A secret."], transformReplies });
  expect(await textsOf(session.send("Hi", BLOCKS))).toEqual(["Hello.", "The desk"]);
  expect((await session.send("Again").result).status).toBe("silent");
  await session.send("And again").result;
  expect(JSON.stringify(provider.requests.at(-1)!.messages)).not.toContain("secret");
});

test.each([{ finish: "length" }, { end: "close" }] as const)(
  "an answer that breaks off (%j) passes as one",
  async (how) => {
    const steps = [{ text: `One ${CARD}.\n\nTwo ${CARD} and`, ...how }, `Two ${CARD} and more.`];
    const transformReplies = () => pipe(mask(), endWith({ text: "The desk" }));
    const { provider, session } = await startBot({ steps, transformReplies });
    expect(await textsOf(session.send("Hi", BLOCKS))).toEqual(["One [card].", "Two [card] and more.", "The desk"]);
    expect(JSON.stringify(provider.requests[1]!.messages)).toContain("One [card].");
    expect(JSON.stringify(provider.requests[1]!.messages)).not.toContain("4111");
  },
);

const refuse = (): never => {
  throw new Error("The filter is down.");
};

test.each([
  [
    "throws",
    () => concatMap((reply: Reply) => (reply.text === "Two." ? refuse() : of(reply))),
    /filter is down/,
    ["One."],
  ],
  ["cannot be made", refuse, /filter is down/, []],
  ["emits no reply", () => map(({ text }: Reply) => text as any), /must emit replies/, []],
  [
    "never completes",
    () =>
      pipe(
        filter(({ text }: Reply) => text === "One."),
        mergeWith(NEVER),
      ),
    /did not complete within 0.2 s/,
    ["One."],
  ],
])("an operator that %s fails the run, and sends nothing more", async (_name, operator, message, texts) => {
  const transformReplies = vi.fn(mask).mockImplementationOnce(operator as any);
  const defaults = { deliveryTimeoutSeconds: 0.2 };
  const { provider, session } = await startBot({
    steps: ["One.\n\nTwo.\n\nThree.", "Fine."],
    transformReplies,
    defaults,
  });
  const { error, payloads } = await session.send("Hi", BLOCKS).result;
  expect(error).toMatchObject({ code: "transform", message: expect.stringMatching(message) });
  expect(payloads.map(({ text }) => text)).toEqual(texts);
  expect(await textsOf(session.send("Again"))).toEqual(["Fine."]);
  expect(JSON.stringify(provider.requests[1]!.messages)).not.toMatch(/Two|Three/);
});

test("the message tool sends, and the history keeps, only what has passed", async () => {
  const send = vi.fn(async () => ({ messageIds: ["1"] }));
  const steps = [
    { toolCalls: [{ name: "message", arguments: { action: "send", text: `It is ${CARD}.` } }] },
    "NO_REPLY",
  ];
  const config = { tools: { profile: "full" } };
  const { provider, session } = await startBot({
    steps,
    config,
    channels: [{ id: "desk", send } as any],
    transformReplies: mask,
  });
  await session.send("Hi", { chat: { channel: "desk", to: "7" } }).result;
  expect(send).toHaveBeenCalledExactlyOnceWith(expect.anything(), expect.objectContaining({ text: "It is [card]." }));
  expect(JSON.stringify(provider.requests[1]!.messages)).not.toContain("4111");
});
