import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { firstValueFrom } from "rxjs";
import { expect, test, vi } from "vitest";
import { answerMachine, deliveryMachine, sessionMachine } from "../../../machines/index.ts";
import { startBot, textsOf, toolNamed } from "../../support/bot.ts";

const CARD = "4242 4242 4242 4242";
const mask = (message: any) => ({ ...message, text: message.text.replaceAll(CARD, "[card]") });

function everythingIn(folder: string): string {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return files.map((file) => readFileSync(join(file.parentPath, file.name), "latin1")).join();
}

test("what transformInput masks is on no disk and in no request, however it came in", async () => {
  const { session, provider, stateDir } = await startBot({ transformInput: async (message) => mask(message) });
  await session.send(`Pay with ${CARD}`, { messageId: "1" }).result;
  await session.append({ role: "user", text: `Or ${CARD}` });
  await Promise.all([session.send("Hello").result, session.steer(`No, ${CARD}`).result]);
  expect(await textsOf(session.send(`Pay with ${CARD}`, { messageId: "1" }))).toHaveLength(1);
  await session.edit((await session.history())[0].id, `Use ${CARD}`).result;
  expect(provider.requests.at(-1)!.prompt).toBe("Use [card]");
  expect(everythingIn(stateDir)).toContain("Pay with [card]");
  expect(everythingIn(stateDir) + JSON.stringify(provider.requests)).not.toContain(CARD);
});

test("messages are stored in the order sent, however long each takes to transform", async () => {
  const transformInput = (message: any) => sleep(message.text === "one" ? 100 : 0, message);
  const { session } = await startBot({ transformInput });
  await Promise.all(["one", "two"].map((text) => session.send(text).result));
  expect((await session.export()).runs.map(({ request }) => request.id)).toEqual(
    (await session.history()).flatMap(({ role, runId }) => (role === "user" ? runId : [])),
  );
  expect((await session.history())[0].text).toBe("one");
});

test.each<[string, () => any, RegExp]>([
  ["throws", () => Promise.reject(new Error("No cards here.")), /No cards here/],
  ["gives nothing", () => undefined, /must give a message/],
  ["never answers", () => new Promise(() => {}), /no answer within/],
])("a transformInput that %s refuses that message alone", async (_name, hook, why) => {
  const onResult = vi.fn();
  const transformInput = (message: any) => (message.text === "bad" ? hook() : message);
  const { session, stateDir } = await startBot({ transformInput, onResult, defaults: { hookTimeoutSeconds: 0.1 } });
  const [bad, good] = [session.send("bad"), session.send("good")];
  await expect(bad.accepted).rejects.toMatchObject({ code: "rejected", message: expect.stringMatching(why) });
  expect([(await bad.result).error?.code, (await good.result).status]).toEqual(["rejected", "answered"]);
  expect((await session.export()).runs).toHaveLength(1);
  expect(everythingIn(stateDir)).not.toContain('"bad"');
});

test("an abort does not wait for transformInput", async () => {
  const { session } = await startBot({ transformInput: () => new Promise(() => {}) });
  const run = session.send("Hi");
  await sleep(20);
  run.abort();
  expect((await run.result).status).toBe("aborted");
});

test("an agent's hooks add to the runtime's", async () => {
  const [ofRuntime, ofAgent] = [vi.fn(), vi.fn()];
  const { runtime, provider } = await startBot({
    transformInput: mask,
    onApproval: ofRuntime,
    steps: [{ toolCalls: [{ name: "pay" }] }],
  });
  const shop = runtime.agent("shop", {
    tools: [{ ...toolNamed("pay"), needsApproval: true }],
    transformInput: (message, { agentId, senderId }) => ({
      ...message,
      text: `${agentId}/${senderId}: ${message.text}`,
    }),
    onApproval: ofAgent,
  });
  const approval = await firstValueFrom(shop.session("chat").send(CARD, { senderId: "u7" }).approvals$);
  expect(provider.requests[0].prompt).toBe("shop/u7: [card]");
  await vi.waitFor(() => expect([ofRuntime.mock.calls, ofAgent.mock.calls]).toEqual([[[approval]], [[approval]]]));
});

test("a host's own guards and delays steer the charts", async () => {
  const offered: number[] = [];
  const { session, provider } = await startBot({
    steps: [...Array(6).fill({ fail: "overloaded" }), "At last."],
    onBlockReply() {
      if (offered.push(Date.now()) < 6) throw new Error("down");
    },
    charts: {
      answer: answerMachine.provide({
        guards: { isWorthRetrying: ({ context }) => context.route.retries < 9 },
        delays: { backoff: 1 },
      }),
      delivery: deliveryMachine.provide({ delays: { redelivery: 1 } }),
    },
  });
  expect([await textsOf(session.send("Hi")), provider.requestCount]).toEqual([["At last."], 7]);
  await vi.waitFor(() => expect(offered).toHaveLength(6), 5000);
});

test("a guard that throws fails its run before any call, and the session goes on", async () => {
  let isBroken = true;
  const isOverBudget = () => {
    if (isBroken) throw new Error("The quota service is down.");
    return false;
  };
  const { session, provider } = await startBot({
    charts: { answer: answerMachine.provide({ guards: { isOverBudget } }) },
  });
  expect((await session.send("Hi").result).error).toMatchObject({
    code: "internal",
    message: expect.stringMatching(/quota service/),
  });
  expect(provider.requestCount).toBe(0);
  isBroken = false;
  expect((await session.send("Hi").result).status).toBe("answered");
});

test.each([
  [{ answer: sessionMachine }, /answerMachine/],
  [{ anwser: answerMachine }, /answer/],
  [{ answer: answerMachine.provide({ guards: { isOverBugdet: () => true } as any }) }, /isOverBudget/],
])("a chart in the wrong place, or with a misspelt name, stops the start", async (charts: any, hint) => {
  await expect(startBot({ charts })).rejects.toMatchObject({
    code: "invalid_option",
    message: expect.stringMatching(hint),
  });
});
