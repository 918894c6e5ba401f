// The one stream of a run's events, which each protocol encodes in its own way.
import {
  catchError,
  concat,
  concatMap,
  defer,
  EMPTY,
  filter,
  first,
  from,
  map,
  merge,
  mergeAll,
  type Observable,
  of,
  takeWhile,
} from "rxjs";
import type { Run } from "../api.ts";
import type { RuntimeEvent } from "../diagnostics/runtime-event.ts";
import type { Approval, RunResult } from "../stores/run.ts";
import { type AnswerEvent, type AnswerPart, endOf, isEnd } from "./answer-event.ts";
import { AnswerView, NOTHING, type Shown } from "./answer-view.ts";
import type { Chat } from "./chat.ts";
import { mediaSender } from "./files.ts";
import { gatherText } from "./gather-text.ts";
import { INTERNAL } from "./refusal.ts";
import { storedAnswer } from "./stored-chat.ts";

const GATHER_MS = 100;

export interface Answer {
  readonly runId: string;
  /** Its last event is an `AnswerEnd`, and it never errors. A client that unsubscribes does not end the run. */
  readonly events$: Observable<AnswerEvent>;
}

/** The answer to a message that has just been sent. */
export function answerOf(chat: Chat, run: Run): Answer {
  const events$ = defer(() => live(chat, run, new AnswerView(chat.exchange, NOTHING), run.approvals$));
  return { runId: run.id, events$: guarded(chat, events$) };
}

interface Rejoining {
  readonly runId: string;
  /** Undefined if it is over, and only history has it. */
  readonly run: Run | undefined;
  readonly shown?: Shown;
  /** The ids of the calls that the sender has just refused. */
  readonly refused?: readonly string[];
}

/** An answer that began earlier: first what history has of it, then the rest. */
export function rejoin(chat: Chat, { runId, run, shown = NOTHING, refused = [] }: Rejoining): Answer {
  const events$ = defer(async () => {
    const view = new AnswerView(chat.exchange, shown);
    const items = await chat.messagesOf(runId);
    const refusals = refused.flatMap((id) => view.result(id, "refused"));
    if (!run)
      return [...refusals, ...(await storedAnswer(chat, view, items, await chat.approvals(runId), mediaSender()))];
    // It may have asked for approval in another process.
    const asks$ = concat(of(undefined), run.approvals$);
    return concat([...refusals, ...view.stored(items)], live(chat, run, view, asks$));
  });
  return { runId, events$: guarded(chat, events$.pipe(mergeAll())) };
}

function live(chat: Chat, run: Run, view: AnswerView, asks$: Observable<unknown>): Observable<AnswerEvent> {
  const { showReasoning, showTools } = chat.exchange.sender;
  const skip = view.textSkipper();
  const text$ = run.text$.pipe(
    map((piece): AnswerPart & { text: string } => ({ type: "text", text: skip(piece) })),
    filter(({ text }) => text !== ""),
  );
  const reasoning$ = showReasoning ? run.reasoning$.pipe(map((text) => ({ type: "reasoning", text }) as const)) : EMPTY;
  const tools$ =
    showTools || view.hasOpenCalls ? run.lifecycle$.pipe(concatMap((event) => toolParts(view, event))) : EMPTY;
  const notices$ = run.notices$.pipe(
    filter(({ kind }) => kind === "unread_file"),
    map(({ kind, text }) => ({ type: "notice", code: kind, text }) as const),
  );
  // `approvals$` repeats those that are decided, so it only says when to look.
  const waiting$ = asks$.pipe(
    concatMap(() => chat.approvals(run.id)),
    filter((approvals) => approvals.length > 0),
  );
  const end$ = merge(waiting$, from(run.result)).pipe(
    first(),
    concatMap((cause) => lastEvents(chat, run.id, view, cause)),
    mergeAll(),
  );
  return merge(text$, reasoning$, tools$, notices$, end$).pipe(
    takeWhile((event) => !isEnd(event), true),
    gatherText(GATHER_MS),
  );
}

function toolParts(view: AnswerView, event: RuntimeEvent): AnswerPart[] {
  if (event.type === "tool_execution_start") return view.call(event.toolCallId, event.toolName, event.args);
  if (event.type !== "tool_execution_end") return [];
  return view.result(event.toolCallId, event.isError ? "failed" : "done", event.text);
}

async function lastEvents(chat: Chat, runId: string, view: AnswerView, cause: Approval[] | RunResult) {
  // A call that was refused, or that ended while nobody listened, has its result in history alone.
  const results = view.hasOpenCalls ? view.results(await chat.messagesOf(runId)) : [];
  if (Array.isArray(cause)) return [...results, ...view.waiting(await chat.decidable(cause))];
  const files = await Array.fromAsync(
    cause.payloads.flatMap(({ mediaUrls = [] }) => mediaUrls),
    mediaSender(),
  );
  return [...results, ...(cause.status === "suspended" ? [] : view.failOpenCalls()), ...files, endOf(cause)];
}

function guarded({ exchange }: Chat, events$: Observable<AnswerEvent>): Observable<AnswerEvent> {
  return events$.pipe(
    catchError((error) => {
      exchange.report(error);
      return of({ type: "failed", ...INTERNAL } as const);
    }),
  );
}
