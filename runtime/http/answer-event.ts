// What a client is told of a run, whichever protocol it speaks. All of it is fit for the sender.
import type { Approval, RunResult, Usage } from "../stores/run.ts";
import { INTERNAL } from "./refusal.ts";

export type AnswerPart =
  | { readonly type: "text" | "reasoning"; readonly text: string }
  | { readonly type: "call"; readonly id: string; readonly name: string; readonly args: unknown }
  /** `text` is left out where the sender may not see it. */
  | { readonly type: "result"; readonly id: string; readonly outcome: Outcome; readonly text?: string }
  | { readonly type: "file"; readonly name: string; readonly mimeType: string; readonly url: string }
  | { readonly type: "notice"; readonly code: string; readonly text: string };

type Outcome = "done" | "failed" | "refused";

/** The last event of a response. */
export type AnswerEnd =
  | { readonly type: "answered"; readonly usage?: Usage }
  | { readonly type: "aborted" }
  /** The run goes on once its calls are decided. These are the ones that the sender may decide. */
  | { readonly type: "waiting"; readonly approvals: readonly Approval[] }
  | { readonly type: "failed"; readonly code: string; readonly message: string };

export type AnswerEvent = AnswerPart | AnswerEnd;

export const CALL_ENDINGS = { failed: "The tool failed.", refused: "The call was refused." } as const;

export const AWAITS_OTHERS = {
  type: "notice",
  code: "awaiting_approval",
  text: "This needs someone's approval. The answer goes on in this chat once they have decided.",
} as const;

export function isEnd(event: AnswerEvent): event is AnswerEnd {
  return event.type === "answered" || event.type === "aborted" || event.type === "waiting" || event.type === "failed";
}

export function endOf({ status, error, meta }: RunResult): AnswerEnd {
  if (status === "aborted") return { type: "aborted" };
  if (status === "suspended") {
    return { type: "failed", code: "interrupted", message: "I am restarting. Reconnect in a moment for the rest." };
  }
  if (status !== "failed") return { type: "answered", usage: meta.agentMeta.usage };
  return { type: "failed", code: error?.code ?? INTERNAL.code, message: error?.userMessage ?? INTERNAL.message };
}

/** Returns a function that drops the start of a text, which comes in pieces, as far as `shown` goes. */
export function skipper(shown: string): (piece: string) => string {
  // White space is not counted, since history and `text$` need not agree on it between two messages.
  let rest = shown.replace(/\s+/g, "").length;
  return (piece) => {
    if (rest === 0) return piece;
    for (const { 0: word, index } of piece.matchAll(/\S+/g)) {
      if (word.length >= rest) {
        const end = index + rest;
        rest = 0;
        return piece.slice(end);
      }
      rest -= word.length;
    }
    return "";
  };
}
