import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { createOutbox } from "../../streams/outbox.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Each reply is the time that its delivery takes. A negative one fails. */
function offer(...delays: number[]) {
  const delivered: number[] = [];
  const outbox = createOutbox<number>({
    timeoutMs: 100,
    deliver(delay) {
      if (delay < 0) throw new Error("Refused.");
      return new Promise((resolve) => setTimeout(() => resolve(delivered.push(delay)), delay));
    },
  });
  for (const delay of delays) outbox.offer(delay);
  return { outbox, delivered };
}

test("slow deliveries finish in order, each with its own deadline", async () => {
  const { outbox, delivered } = offer(90, 1, 80);
  const flushed = outbox.flush().then(() => [...delivered]);
  await vi.advanceTimersByTimeAsync(171);
  expect(await flushed).toEqual([90, 1, 80]);
  expect(outbox).toMatchObject({ failure: undefined, undelivered: [] });
  expect(vi.getTimerCount()).toBe(0);
  outbox.offer(2);
  await vi.advanceTimersByTimeAsync(2);
  expect(delivered).toEqual([90, 1, 80, 2]);
});

test("after a failure the rest is reported, not delivered", async () => {
  const { outbox, delivered } = offer(1, -1, 2);
  await vi.runAllTimersAsync();
  outbox.offer(3);
  await outbox.flush();
  expect(delivered).toEqual([1]);
  expect(outbox).toMatchObject({ failure: { error: new Error("Refused.") }, undelivered: [-1, 2, 3] });
});

test("a missed deadline is a failure, even if the delivery ends later", async () => {
  const { outbox, delivered } = offer(500, 1);
  await Promise.all([outbox.flush(), vi.advanceTimersByTimeAsync(100)]);
  await vi.runAllTimersAsync();
  expect(String(outbox.failure?.error)).toContain("within 100 ms");
  expect(outbox.undelivered).toEqual([500, 1]);
  expect(delivered).toEqual([500]);
});

test("stop ends the waiting at once, and is no failure", async () => {
  const { outbox, delivered } = offer(500, 1);
  const flushed = outbox.flush();
  outbox.stop();
  await flushed;
  await vi.runAllTimersAsync();
  expect(delivered).toEqual([500]);
  expect(outbox).toMatchObject({ failure: undefined, undelivered: [1] });
});
