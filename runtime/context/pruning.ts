// Old tool results are pruned only when the provider's prompt cache has expired anyway.
import type { AgentSettings } from "../config/agents.ts";
import type { Entry, ToolResultMessage } from "../stores/transcript.ts";
import { keepEnds, rewriteResult } from "./clip.ts";
import { textOf, textPart } from "./entry-message.ts";
import type { ValidHistory } from "./valid-history.ts";

type Pruning = AgentSettings["contextPruning"];

/**
 * How many entries there were at the latest call that found the cache expired, counting one made `now`.
 * It follows from the transcript, so a restart sends the same prefix. Entries before `from` are known to hold none.
 */
export function lastExpiry(entries: readonly Entry[], from: number, now: number, ttl: number): number | undefined {
  let next = { place: entries.length, calledAt: now };
  for (let place = entries.length - 1; place >= 0 && next.place >= from; place--) {
    const entry = entries[place];
    if (entry?.type !== "message" || entry.message.role !== "assistant") continue;
    if (next.calledAt - entry.message.timestamp > ttl) return next.place;
    next = { place, calledAt: entry.message.timestamp };
  }
  return undefined;
}

/** Trims the long results from `start` on, then clears the oldest, each only if the window is full enough. */
export function prune(history: ValidHistory, start: number, window: number, settings: Pruning) {
  const { softTrim, hardClear } = settings;
  let tokens = history.tokensFrom(start);
  if (tokens < window * settings.softTrimRatio) return;
  const places = prunable(history, start, settings);
  const resultAt = (place: number) => history.messages[place] as ToolResultMessage;
  const replace = (place: number, result: ToolResultMessage) => {
    tokens -= history.sizeAt(place);
    tokens += history.sizeAt(history.replace(place, result));
  };

  const trim = (text: string) =>
    text.length > softTrim.maxChars ? keepEnds(text, softTrim.headChars, softTrim.tailChars) : text;
  for (const place of places) replace(place, rewriteResult(resultAt(place), trim));

  const chars = places.reduce((sum, place) => sum + textOf(resultAt(place).content).length, 0);
  if (!hardClear.enabled || chars < settings.minPrunableToolChars) return;
  const content = [textPart(hardClear.placeholder)];
  for (const place of places) {
    if (tokens < window * settings.hardClearRatio) break;
    const result = resultAt(place);
    if (textOf(result.content).length > hardClear.placeholder.length) replace(place, { ...result, content });
  }
}

function prunable({ messages }: ValidHistory, start: number, { keepLastAssistants, tools }: Pruning): number[] {
  const allowed = tools.allow?.length ? matcher(tools.allow) : () => true;
  const denied = matcher(tools.deny ?? []);
  const places: number[] = [];
  let assistants = 0;
  for (let place = messages.length - 1; place >= start; place--) {
    const message = messages[place];
    if (message?.role === "assistant") assistants++;
    // Whatever the settings, the model gets to read a result once.
    if (message?.role !== "toolResult" || assistants < Math.max(1, keepLastAssistants)) continue;
    if (allowed(message.toolName) && !denied(message.toolName)) places.push(place);
  }
  return places.reverse();
}

function matcher(patterns: readonly string[]): (name: string) => boolean {
  const sources = patterns.map((pattern) => pattern.replace(/[^\w*]/g, "\\$&").replaceAll("*", ".*"));
  const expression = new RegExp(`^(?:${sources.join("|")})$`, "i");
  return (name) => expression.test(name);
}
