// A history full of one repeated tool call leads the model to make it again, so later turns are not sent the repeats.
import { isDeepStrictEqual } from "node:util";
import type { ToolResultMessage } from "../stores/transcript.ts";
import { type ModelMessage, textOf, textPart } from "./entry-message.ts";

/** How many different rounds may take turns. */
const LONGEST_CYCLE = 4;
/** Fewer are no loop, and are not worth the provider's cache. */
const LEAST_REPEATS = 3;

/** A message, with the results of its calls. */
interface Round {
  readonly messages: ModelMessage[];
  /** How many repeats were left out after it. */
  repeats: number;
}

/** The turn less the rounds that only repeat those just before, results and all. Undefined if it has too few. */
export function withoutRepeatedRounds(turn: readonly ModelMessage[]): ModelMessage[] | undefined {
  const kept: Round[] = [];
  let dropped = 0;
  for (const [place, message] of turn.entries()) {
    if (message.role === "toolResult") kept.at(-1)?.messages.push(message);
    else kept.push({ messages: [message], repeats: 0 });
    if (message.role !== "toolResult" || turn[place + 1]?.role === "toolResult") continue;
    const length = repeatedCycle(kept);
    const repeats = kept.splice(kept.length - length).reduce((sum, round) => sum + 1 + round.repeats, 0);
    const last = kept.at(-1);
    if (last) last.repeats += repeats;
    dropped += length;
  }
  return dropped < LEAST_REPEATS ? undefined : kept.flatMap(withNote);
}

/** How many of the last rounds repeat those before them, or 0. */
function repeatedCycle(rounds: readonly Round[]): number {
  for (let length = 1; length <= LONGEST_CYCLE && 2 * length <= rounds.length; length++) {
    const [earlier, later] = [rounds.slice(-2 * length, -length), rounds.slice(-length)];
    if (later.every((round, at) => isSilent(round) && isDeepStrictEqual(gist(round), gist(earlier[at])))) return length;
  }
  return 0;
}

const isSilent = ({ messages: [first] }: Round) => first?.role === "assistant" && !textOf(first.content).trim();

const gist = (round: Round | undefined) =>
  round?.messages.map(({ role, content }) =>
    role === "assistant"
      ? content.flatMap((part) => (part.type === "toolCall" ? [part.name, part.arguments] : []))
      : content,
  );

function withNote({ messages, repeats }: Round): ModelMessage[] {
  if (repeats === 0) return messages;
  const result = messages.at(-1) as ToolResultMessage;
  const note = textPart(`[${repeats} more rounds of the same calls followed, with the same results.]`);
  return messages.with(-1, { ...result, content: [...result.content, note] });
}
