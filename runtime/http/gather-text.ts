// A write to a socket costs more than all else that is done for a piece of text, and a page renders again for each.
import { type MonoTypeOperatorFunction, Observable, tap } from "rxjs";
import type { AnswerEvent } from "./answer-event.ts";

/** Text and reasoning leave at once after a pause, and otherwise together every `ms`. Nothing overtakes them. */
export function gatherText(ms: number): MonoTypeOperatorFunction<AnswerEvent> {
  return (events$) =>
    new Observable((subscriber) => {
      let held: { type: "text" | "reasoning"; text: string } | undefined;
      let timer: NodeJS.Timeout | undefined;

      function flush(): void {
        const event = held;
        held = undefined;
        if (event) subscriber.next(event);
      }

      function tick(): void {
        timer = held && (timer?.refresh() ?? setTimeout(tick, ms));
        flush();
      }

      function next(event: AnswerEvent): void {
        if (held?.type !== event.type) flush();
        if (event.type === "text" || event.type === "reasoning") {
          held = { type: event.type, text: (held?.text ?? "") + event.text };
          if (!timer) tick();
        } else subscriber.next(event);
      }

      subscriber.add(() => clearTimeout(timer));
      return events$.pipe(tap({ error: flush, complete: flush })).subscribe({
        next,
        error: (error) => subscriber.error(error),
        complete: () => subscriber.complete(),
      });
    });
}
