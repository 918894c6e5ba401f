import type { EventWriter, Finish } from "../event-writer.ts";

/** Compatible servers use each other's words for the usual endings, and their own. pi takes those for errors. */
const FINISHES: readonly (readonly [Finish, RegExp])[] = [
  ["complete", /^(stop(_sequence)?|end(_turn)?|eos(_token)?|pause_turn|tool_(use|calls?)|function_call|completed?)$/i],
  ["length", /^(length|model_length|max_(output_)?tokens|model_context_window_exceeded|continuation)$/i],
  ["refusal", /content_filter|refusal|sensitive|safety|prohibited|blocklist|spii|recitation|model_armor|escalation/i],
];

/** The model slipped, and may not the next time. */
const SLIP = /malformed_(function_call|response)|(unexpected|too_many)_tool_call|schema_enforcement_failed/i;

/** Takes in the provider's word for why the answer ended, if it gave one. */
export function readFinish(writer: EventWriter, reason: string): void {
  if (reason === "" || reason === "null") return;
  const finish = FINISHES.find(([, words]) => words.test(reason))?.[0];
  const message = `The model stopped with the finish reason ${reason}.`;
  if (finish) writer.finishAs(finish);
  else if (SLIP.test(reason)) writer.error = { reason: "unknown", message };
  else writer.fail({ message });
}
