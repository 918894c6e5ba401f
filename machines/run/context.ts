// What the run chart knows and what it is told.
import type { AnswerInput, AnswerOutput } from "../answer/context.ts";
import type { DeliveryInput, DeliveryNews } from "../delivery/chart.ts";
import type { Ending } from "../ending.ts";
import type { SessionNews } from "../session/queue.ts";
import type { Bound } from "../task.ts";

/**
 * A start is stored as a run takes its turn, and taken back as it gives that up, so each one that is left was a crash
 * or a lost lease. A message with this many is taken to be what kills the process.
 */
export const MAX_STARTS = 4;

export interface RunInput extends Bound {
  /** Its id in the session's queue. */
  readonly id: string;
  readonly runId: string;
  /** The host's time limit, which counts from now. */
  readonly timeoutMs?: number;
  /** The time limit of its turn. */
  readonly turnLimitMs: number;
  /** The host has a `transformInput`, which has not seen this message. */
  readonly transforms: boolean;
  readonly delivery: DeliveryInput;
}

/** What the store has of the message, once it has been accepted. */
export interface Accepted {
  /** Set if it was there already. It is `waiting` for its turn, has `begun` that, or has `ended` and is not settled. */
  readonly found?: "waiting" | "begun" | "awaitingApproval" | "ended" | "settled";
  /** How often it was started by a process that then died. */
  readonly crashes: number;
  /** False if its caller cannot outlive the process. */
  readonly resumable: boolean;
  /** Its queue mode, where that has anything to act on. */
  readonly mode?: "collect" | "interrupt";
  /** Only so many runs of its kind may go at once. */
  readonly needsLane: boolean;
}

export interface RunContext extends RunInput, Accepted {
  readonly answer?: Omit<AnswerInput, "bindings">;
  readonly ending?: Ending;
  readonly hasResult: boolean;
  /** The replies that the host has not taken are to be offered again. */
  readonly owesReplies: boolean;
  /** Of its delivery. */
  readonly retry?: "planned" | "due";
  /** The runtime's `close()` has run out of time. */
  readonly isClosing: boolean;
}

/** How far an earlier process had got with a run, by the transcript. */
type Progress =
  | { progress: "unfinished" }
  /** The whole answer is stored. */
  | { progress: "answered"; isDelivered: boolean }
  /** It had ended, or the run that answered it along with its own had, and only its result was not stored. */
  | { progress: "ended"; ending: Ending }
  /** The run that took its message in waits for an approval, or has yet to go on after it. */
  | { progress: "awaitingApproval" };

export type RunEvent =
  | SessionNews
  | DeliveryNews
  | AnswerOutput
  | { type: "run.settled" }
  | ({ type: "message.accepted"; ending?: Ending; owesReplies?: boolean } & Accepted)
  | { type: "message.transformed" }
  | { type: "pause.ended" }
  | { type: "lane.entered" }
  | ({ type: "run.recovered" } & Progress)
  | { type: "run.prepared"; answer: Omit<AnswerInput, "bindings"> }
  /** An extension has dealt with the message itself. */
  | { type: "message.handled" }
  | { type: "replies.delivered" }
  | { type: "approvals.stored" }
  | { type: "run.recorded"; ending: Ending; owesReplies: boolean }
  | { type: "work.stopped" }
  | { type: "start.uncounted" }
  | { type: "deadline" };
