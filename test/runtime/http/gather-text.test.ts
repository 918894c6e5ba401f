import { Subject } from "rxjs";
import { expect, onTestFinished, test, vi } from "vitest";
import type { AnswerEvent } from "../../../runtime/http/answer-event.ts";
import { gatherText } from "../../../runtime/http/gather-text.ts";
import { collect } from "../../support/bot.ts";

test("the first piece leaves at once, the next together, and nothing overtakes them", () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const events = new Subject<AnswerEvent>();
  const sent = collect(events.pipe(gatherText(80)));
  const texts = () => sent.splice(0).map((event: any) => event.text ?? event.type);
  const say = (pieces: string, type: "text" | "reasoning" = "text") =>
    [...pieces].map((text) => events.next({ type, text }));

  say("abc");
  expect(texts()).toEqual(["a"]);
  vi.advanceTimersByTime(80);
  say("d");
  expect(texts()).toEqual(["bc"]);
  vi.advanceTimersByTime(200);
  say("efg");
  say("hi", "reasoning");
  events.next({ type: "aborted" });
  say("j");
  events.complete();
  expect([texts(), vi.getTimerCount()]).toEqual([["d", "e", "fg", "hi", "aborted", "j"], 0]);
});
