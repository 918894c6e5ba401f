import { map, range, take, tap } from "rxjs";
import { TestScheduler } from "rxjs/testing";
import { expect, test } from "vitest";
import { coalesceReplies, type Reply, toReplies, toReplyEvents } from "../../streams/index.ts";
import { collect, message } from "./support.ts";

const chunking = { minChars: 1 };
const deltas = { a: "A\n\n", b: "B\n\n", c: "C <thi" };
const sent = { a: { text: "A" }, b: { text: "B" }, c: { text: "C <thi" }, m: { text: "A\n\nB" } };

function marbles(name: string, body: Parameters<TestScheduler["run"]>[0]): void {
  test(name, () => void new TestScheduler((actual, expected) => expect(actual).toEqual(expected)).run(body));
}

marbles("blocks leave at once, and what was held back at the end", ({ cold, expectObservable }) => {
  expectObservable(cold("-a-b-c-|", deltas).pipe(toReplies({ chunking }))).toBe("-a-b---(c|)", sent);
});

marbles("an error releases no unfinished text", ({ cold, expectObservable }) => {
  expectObservable(cold("-a-c-#", deltas).pipe(toReplies({ chunking }))).toBe("-a---#", sent);
});

marbles("each subscriber has a state of its own", ({ cold, expectObservable }) => {
  const replies = cold("a-c|", deltas).pipe(toReplies({ chunking }));
  expectObservable(replies).toBe("a--(c|)", sent);
  expectObservable(replies, "-^").toBe("-a--(c|)", sent);
});

marbles("blocks that follow within the delay are merged", ({ cold, expectObservable }) => {
  const replies = cold("a-b------a-|", deltas).pipe(toReplies({ chunking, coalesceDelayMs: 3 }));
  expectObservable(replies).toBe("-----m-----(a|)", sent);
});

marbles("merging stops at maxChars and at another reply target", ({ cold, expectObservable }) => {
  const values: Record<string, Reply> = { ...sent, r: { text: "R", replyToId: "1" } };
  expectObservable(cold("abar-----|", values).pipe(coalesceReplies(3, 4))).toBe("--ma--r--|", values);
});

marbles("a whole block that waits is sent before an error", ({ cold, expectObservable }) => {
  expectObservable(cold("a-#", sent).pipe(coalesceReplies(9))).toBe("--(a#)", sent);
});

marbles("unsubscribing leaves the source", ({ cold, expectObservable, expectSubscriptions }) => {
  const source = cold("a----b|", deltas);
  expectObservable(source.pipe(toReplies({ chunking, coalesceDelayMs: 3 })), "^-!").toBe("");
  expectSubscriptions(source.subscriptions).toBe("^-!");
});

test("unsubscribing clears the timer", () => {
  const timers = () => process.getActiveResourcesInfo().filter((name) => name === "Timeout").length;
  const before = timers();
  collect(message("A\n\nB").slice(0, -1), toReplyEvents({ chunking, coalesceDelayMs: 60_000 }));
  expect(timers()).toBe(before);
});

test("unsubscribing stops a synchronous source", () => {
  let produced = 0;
  range(1000)
    .pipe(
      tap(() => produced++),
      map(() => "A\n\n"),
      toReplies({ chunking }),
      take(1),
    )
    .subscribe();
  expect(produced).toBeLessThan(3);
});

test("a delta that is no string is an error", () => {
  expect(() => collect([null as any], toReplies())).toThrow("A text delta must be a string, not null.");
});
