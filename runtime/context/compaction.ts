import type { AgentSettings } from "../config/agents.ts";
import type { ModelSpec } from "../models/model.ts";
import type { Entry, EntryBody } from "../stores/transcript.ts";
import { carriedOver, describeFacts, gatherFacts } from "./carry-over.ts";
import { withEdits } from "./context-edits.ts";
import { Conversation } from "./conversation.ts";
import { findCut, type Item, type KeepBudget, lastTurns, requestBefore, turnStarts } from "./cut.ts";
import { isPrompt, summaryNote } from "./entry-message.ts";
import { cappedResult, withoutImages } from "./outline.ts";
import { RequestView, resultCap } from "./request.ts";
import { StagedSummary, type Summarise } from "./staged-summary.ts";
import { stampedMessage } from "./stamp.ts";
import { MAX_DENSITY } from "./token-gauge.ts";
import { contextLimits, messageTokens } from "./window.ts";

const KEEP_RECENT_TOKENS = 20_000;
const SUMMARY_TOKENS = { least: 128, most: 6000 };
/** The share of the room under `compactAt` that may be full afterwards. The rest is the distance to the next one. */
const FULL_AFTER = 0.6;
/** The share of the history kept after a first and a second overflow in a row. After a third, only what must be. */
const KEPT_AFTER_OVERFLOW = [0.4, 0.1];

type CompactionReason = "threshold" | "overflow" | "manual";

export interface CompactionOptions {
  /** The model whose window the conversation must fit. */
  readonly model: ModelSpec;
  readonly settings: AgentSettings;
  readonly fixedTokens: number;
  readonly reason: CompactionReason;
  readonly instructions?: string;
  /** The turns that this hides from the model are not summarised either. */
  readonly historyLimit?: number;
}

export interface Compaction {
  /**
   * Undefined unless there is a real summary that frees tokens. A rejection of `summarise` passes through, and
   * another call, with any model, keeps the stages already done.
   */
  run(
    summarise: Summarise,
    summariser: ModelSpec,
  ): Promise<{ body: Extract<EntryBody, { type: "compaction" }>; tokensAfter: number } | undefined>;
  /** Makes the stages smaller, after the summariser overflowed. */
  shrink(): void;
}

/** Undefined if there is nothing worth summarising. It changes nothing: the caller appends the body. */
export function planCompaction(conversation: Conversation, options: CompactionOptions): Compaction | undefined {
  const { model, settings, fixedTokens, reason, historyLimit } = options;
  const previous = conversation.compaction;
  const limits = contextLimits(model, settings, fixedTokens);
  const all = itemsOf(withEdits(conversation.entries), settings.userTimezone, resultCap(limits, fixedTokens));
  const items = lastTurns(all, historyLimit);
  const size = (previous ? messageTokens(summaryNote(previous.summary)) : 0) + (items[0]?.tokensToEnd ?? 0);
  if (items.length === 0) return undefined;

  // Sizes here are estimates from characters. `density` turns them into the tokens that the provider counts.
  const requestSize = (of: Conversation) =>
    new RequestView(of, settings).build({ model, fixedTokens, historyLimit, now: 0 }).tokens;
  const tokens = requestSize(conversation);
  const density = Math.max(1, (tokens - fixedTokens) / size);
  const room = Math.max(0, limits.compactAt - fixedTokens) / density;
  const share = settings.compaction.mode === "safeguard" ? settings.compaction.maxHistoryShare : 1;
  let target = Math.min(room * FULL_AFTER, (limits.window * share) / density);
  if (reason === "overflow") target = Math.min(target, size * (KEPT_AFTER_OVERFLOW[retries(conversation)] ?? 0));
  const summarySize = Math.min(SUMMARY_TOKENS.most, target / 4);
  const factsSize = Math.max(SUMMARY_TOKENS.least, summarySize / 3);

  const cut = findCut(items, keepBudget(items, target - summarySize * (4 / 3), density, options));
  const firstKept = items[cut] as Item;
  const older = items.slice(0, cut).map(({ message }) => message);
  // After an overflow, even the last summary alone is worth making shorter.
  if (cut === 0 && !(previous && reason === "overflow")) return undefined;

  const carried = carriedOver(previous);
  const gathered = gatherFacts(carried, older);
  const facts = {
    ...gathered,
    toolFailures: settings.compaction.mode === "safeguard" ? gathered.toolFailures : [],
    request: requestBefore(items, cut, carried.request),
  };
  const appendix = describeFacts(facts, factsSize);
  const sizeWith = (narrative: string) => messageTokens(summaryNote(narrative + appendix)) + firstKept.tokensToEnd;
  // Ahead of an overflow, a compaction that gains little would only be followed by another.
  const leastGain = reason === "threshold" ? summarySize + room * 0.1 : 0;
  if (size - sizeWith("") <= leastGain) return undefined;

  const stages = new StagedSummary({
    messages: older,
    earlier: previous?.summary.slice(0, carried.narrativeChars) ?? "",
    maxTokens: Math.min(SUMMARY_TOKENS.most, Math.max(SUMMARY_TOKENS.least, summarySize * density)),
    instructions: [settings.compaction.customInstructions, options.instructions].filter(Boolean).join("\n"),
    window: limits.window,
  });
  return {
    shrink: () => stages.shrink(),
    async run(summarise, summariser) {
      const window = contextLimits(summariser, settings).window / Math.min(density, MAX_DENSITY);
      const narrative = await stages.run(summarise, { ...summariser, window });
      if (narrative === undefined || sizeWith(narrative) >= size) return undefined;
      const body = {
        type: "compaction" as const,
        summary: narrative + appendix,
        firstKeptEntryId: firstKept.entry.id,
        tokensBefore: fixedTokens + Math.ceil(size * density),
        details: { ...facts, narrativeChars: narrative.length },
      };
      // What is summarised may have been missing from the request anyway, as a pruned or stray result is.
      const trial = new Conversation(conversation.entries);
      trial.append(body);
      if (requestSize(trial) >= tokens) return undefined;
      return { body, tokensAfter: fixedTokens + Math.ceil(sizeWith(narrative) * density) };
    },
  };
}

function keepBudget(items: readonly Item[], most: number, density: number, options: CompactionOptions): KeepBudget {
  const { mode, recentTurnsPreserve, keepRecentTokens } = options.settings.compaction;
  const turns = mode === "safeguard" ? recentTurnsPreserve : 0;
  const budget = { recent: (keepRecentTokens ?? KEEP_RECENT_TOKENS) / density, turns, most };
  if (options.reason !== "manual") return budget;
  // Whoever asks for a compaction wants one, even of a history that would all count as recent.
  const asked = { ...budget, recent: (keepRecentTokens ?? 0) / density };
  return findCut(items, asked) > (turnStarts(items)[0] ?? 0) ? asked : { recent: 0, turns: 0, most };
}

/** How many compactions there have been since the model last answered. */
function retries({ entries }: Conversation): number {
  const answered = entries.findLastIndex((entry) => entry.type === "message");
  return entries.slice(answered + 1).filter((entry) => entry.type === "compaction").length;
}

/** The entries that say something, each sized as a request would hold it. */
function itemsOf(entries: readonly Entry[], timeZone: string | undefined, cap: number): Item[] {
  const items: Item[] = [];
  let tokensToEnd = 0;
  let isOld = false;
  for (const entry of entries.toReversed()) {
    const message = stampedMessage(entry, timeZone);
    if (!message) continue;
    const sent = isOld && message.role !== "assistant" ? withoutImages(message) : message;
    tokensToEnd += messageTokens(sent.role === "toolResult" ? cappedResult(sent, cap) : sent);
    items.push({ entry, message, tokensToEnd });
    isOld ||= isPrompt(entry);
  }
  return items.reverse();
}
