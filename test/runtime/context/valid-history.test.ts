import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { unansweredCalls } from "../../../runtime/context/conversation.ts";
import { messageTokens } from "../../../runtime/context/window.ts";
import { anyHistory, brokenRule } from "./histories.ts";
import { assistant, call, conversationOf, modelOf, result, show, user } from "./samples.ts";

const sent = (...bodies: any[]) => show(conversationOf(bodies).build().messages);

describe("any history", () => {
  const options = fc.record({
    historyLimit: fc.nat(3),
    continuation: fc.constantFrom(undefined, "Half an"),
    withoutReasoning: fc.boolean(),
    shortenResults: fc.boolean(),
    model: fc.constantFrom(modelOf(), modelOf(600)),
  });

  test("makes a request that a strict provider accepts, of the size that is reported", async () => {
    await fc.assert(
      fc.property(anyHistory, options, (bodies, chosen) => {
        const { messages, tokens } = conversationOf(bodies).build(chosen);
        expect(brokenRule(messages)).toBeUndefined();
        const measured = messages.reduce((sum, message: any) => sum + messageTokens(message), 0);
        expect(Math.abs(tokens - measured)).toBeLessThanOrEqual(8);
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  test("gives the same request read bit by bit as read at once, and changes nothing stored or handed out", async () => {
    await fc.assert(
      fc.property(anyHistory, (bodies) => {
        const before = JSON.stringify(bodies);
        const { add, build, rebuild } = conversationOf([]);
        const handedOut = bodies.map((body) => {
          add(body);
          const { messages } = build();
          return { messages, json: JSON.stringify(messages) };
        });
        expect(build()).toEqual(rebuild());
        for (const { messages, json } of handedOut) expect(JSON.stringify(messages)).toBe(json);
        expect(JSON.stringify(bodies)).toBe(before);
      }),
      { seed: 2, numRuns: 200 },
    );
  });
});

test("a call with no result gets an error, and a result with no call or a second one is dropped", () => {
  const calls = assistant([call("a"), call("b")]);
  expect(sent(user("go"), result("x", "stray"), calls, result("b", "B"), result("b", "again"))).toEqual([
    "user: go",
    "assistant: read(a)|read(b)",
    expect.stringMatching(/^toolResult: No result was recorded/),
    "toolResult: B",
  ]);
});

test("a result stored after a user's message moves up to its call", () => {
  expect(sent(user("go"), assistant(call("a")), user("wait"), result("a", "A"))).toEqual([
    "user: go",
    "assistant: read(a)",
    "toolResult: A",
    expect.stringMatching(/^assistant: \[/),
    "user: wait",
  ]);
});

test("messages of one side are joined, and failed ones left out", () => {
  const failed = assistant("half", { stopReason: "error" });
  expect(sent(user("one"), failed, user("two"), assistant("A"), assistant("B"), user("three"))).toEqual([
    "user: one|two",
    "assistant: A\n\n|B",
    "user: three",
  ]);
});

test("an answer that broke off is sent as far as the user saw it", () => {
  const partial = assistant("Seen.", { stopReason: "aborted" }, { id: "r", partial: true });
  expect(sent(user("one"), partial, user("two"))[1]).toBe("assistant: Seen.");
});

test("calls that share an id each keep their own result", () => {
  const history = [user("go"), assistant([call("0"), call("0")]), result("0", "first")];
  expect(unansweredCalls(conversationOf(history).conversation)).toHaveLength(1);
  const { messages } = conversationOf([...history, result("0", "second")]).build();
  expect(brokenRule(messages)).toBeUndefined();
  expect(show(messages).slice(2)).toEqual(["toolResult: first", "toolResult: second"]);
});
