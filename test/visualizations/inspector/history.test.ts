import { expect, test } from "vitest";
import { History } from "../../../visualizations/inspector/history.ts";
import { Story } from "../../../visualizations/inspector/page/story.ts";

const LIMITS = { sessions: 10, charsPerSession: 2_000, chars: 6_000 };
const notice = { type: "notice", kind: "warning", text: "x".repeat(100) } as const;
const keysOf = (history: History) => [...history.byId.values()].map(({ row }) => row.key);

test("sessions, each one's events and all events stay within their bounds, and the newest are kept", () => {
  const history = new History(LIMITS);
  const busy = history.session("main", "busy", 0);
  busy.row = { ...busy.row, state: "attempting" };
  for (let at = 1; at <= 50; at++) {
    const session = history.session("main", `chat-${at}`, at);
    for (let event = 0; event < 40; event++) history.add(session, notice, at, "run");
    const sizes = [...history.byId.values()].map(
      (kept) =>
        kept
          .from(0, Infinity)
          .map((entry) => JSON.stringify(entry))
          .join("").length,
    );
    expect(sizes.length).toBeLessThanOrEqual(LIMITS.sessions);
    expect(Math.max(...sizes)).toBeLessThanOrEqual(LIMITS.charsPerSession);
    expect(sizes.reduce((sum, size) => sum + size)).toBeLessThanOrEqual(LIMITS.chars);
    expect(session.from(0, Infinity).at(-1)?.seq).toBe(39);
  }
  expect(keysOf(history)).toContain("busy");
});

test("a deleted session is forgotten; one that is new, or was refused before it was stored, is not", () => {
  const history = new History(LIMITS);
  for (const key of ["deleted", "refused"]) {
    const session = history.session("main", key, 1);
    session.row = { ...session.row, status: "failed" };
  }
  history.reconcile([{ agentId: "main", key: "deleted", updatedAt: 1 }], 2);
  history.session("main", "new", 5);
  history.reconcile([{ agentId: "main", key: "stored", updatedAt: 1 }], 4);
  expect(keysOf(history)).toEqual(["refused", "new", "stored"]);
});

test("the page forgets what the server has, and a paused reader keeps their place", () => {
  const entries = (...seqs: number[]) => seqs.map((seq) => ({ ...notice, seq, at: seq, runId: "run" }));
  const story = new Story({ agentId: "main", key: "chat" });
  story.append(entries(0, 1, 2, 3), 0);
  story.seek(2);
  story.append(entries(4), 1);
  expect([story.steps.length, story.steps[story.cursor]?.seq, story.isTruncated]).toEqual([4, 2, true]);
  story.append(entries(9), 9);
  expect(story.steps[story.cursor]?.seq).toBe(9);
});
