// The embedded entry points speak in callbacks. Each is one subscription to a run's observables.
import { identity, mergeMap, type Observable } from "rxjs";
import type { ToolActivity } from "../../streams/tool-activity.ts";
import type { RunEvent } from "../diagnostics/runtime-event.ts";

export interface EmbeddedCallbacks {
  /** The host's label for the run. Two calls with the same one are still two runs. */
  readonly runId?: string;
  /** A snapshot of the text not yet delivered. */
  onPartialReply?(partial: { text: string }): unknown;
  /** Only with a `reasoningLevel` of `on` or `stream`. */
  onReasoningStream?(reasoning: { text: string }): unknown;
  /** Only with a `verboseLevel` of `on` or `full`. */
  onToolResult?(summary: { text: string }): unknown;
  onAgentEvent?(event: { stream: string; data: Record<string, unknown> }): unknown;
  onAssistantMessageStart?(): unknown;
  /** Every reply so far has been delivered: before a tool runs, and at the end. */
  onBlockReplyFlush?(): unknown;
}

export interface Sources {
  readonly partials$: Observable<string>;
  readonly reasoning$: Observable<string>;
  readonly tools$: Observable<ToolActivity>;
  readonly events$: Observable<RunEvent>;
  /** No callback wants the deltas, so this serves where there is one. */
  readonly lifecycle$?: Observable<RunEvent>;
}

/** Raw deltas are left out: they still hold tags and reasoning. The `assistant` stream carries the replies. */
const STREAMS: Partial<Record<RunEvent["type"], readonly [stream: string, phase: string]>> = {
  agent_start: ["lifecycle", "start"],
  agent_end: ["lifecycle", "end"],
  turn_start: ["turn", "start"],
  turn_end: ["turn", "end"],
  tool_execution_start: ["tool", "start"],
  tool_execution_update: ["tool", "update"],
  tool_execution_end: ["tool", "result"],
  compaction_start: ["compaction", "start"],
  compaction_end: ["compaction", "end"],
  reply: ["assistant", "reply"],
  notice: ["notice", "notice"],
  state: ["state", "enter"],
};

export function labelled<T extends object>(value: T, runId: string | undefined): T {
  return runId ? { ...value, runId } : value;
}

type Happening = RunEvent | { readonly type: "agent_end"; readonly phase: "error"; readonly error: string };

/** Each retry starts pi's loop anew, but hosts take its end for final. So it starts once, and ends with the run. */
export function oneLifecycle(events$: Observable<RunEvent>): Observable<Happening> {
  let starts = 0;
  return events$.pipe(
    mergeMap((event): Happening[] => {
      if (event.type === "agent_end" || (event.type === "agent_start" && ++starts > 1)) return [];
      if (event.type !== "run_end") return [event];
      const { result, ...stamp } = event;
      return [{ ...stamp, type: "agent_end", ...(result.error && { phase: "error", error: result.error.message }) }];
    }),
  );
}

/** Subscribes only where there is a callback, since what nobody watches is not computed. */
export function connectCallbacks(
  callbacks: EmbeddedCallbacks,
  sources: Sources,
  shape: typeof oneLifecycle = identity,
): void {
  const { onPartialReply, onReasoningStream, onToolResult, onAgentEvent, onAssistantMessageStart } = callbacks;
  const events$ = sources.lifecycle$ ?? sources.events$;
  if (onPartialReply) sources.partials$.subscribe((text) => text && onPartialReply({ text }));
  if (onReasoningStream) sources.reasoning$.subscribe((text) => onReasoningStream({ text }));
  if (onToolResult) sources.tools$.subscribe(({ text }) => text && onToolResult({ text }));
  if (onAssistantMessageStart) {
    events$.subscribe(({ type }) => type === "message_start" && onAssistantMessageStart());
  }
  if (onAgentEvent) {
    events$.pipe(shape).subscribe((event) => {
      const [stream, phase] = STREAMS[event.type] ?? [];
      if (!stream) return undefined;
      const { runId } = callbacks;
      return onAgentEvent({ stream, data: labelled({ phase, ...event, ...detailsOf(event, runId) }, runId) });
    });
  }
}

function detailsOf(event: RunEvent, runId: string | undefined): object {
  if (event.type === "reply") return { text: event.reply.text, reply: labelled(event.reply, runId) };
  if (event.type === "notice") return event.notice;
  return "toolName" in event ? { name: event.toolName } : {};
}
