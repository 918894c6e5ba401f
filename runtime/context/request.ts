import type { AgentSettings } from "../config/agents.ts";
import type { ModelSpec } from "../models/model.ts";
import type { Entry, Message } from "../stores/transcript.ts";
import { withEdits } from "./context-edits.ts";
import type { Conversation } from "./conversation.ts";
import { type ModelMessage, userNote } from "./entry-message.ts";
import { type Attachments, Outline } from "./outline.ts";
import { lastExpiry, prune } from "./pruning.ts";
import { TokenGauge } from "./token-gauge.ts";
import { assistantNote, joined } from "./valid-history.ts";
import { type ContextLimits, contextLimits, messageTokens } from "./window.ts";

const GO_ON = userNote("[Go on.]");
const CARRY_ON = userNote(
  "[Your answer was cut off. The user has already seen all of it up to there. Go on from exactly that point, " +
    "even in mid-sentence. Repeat nothing, and do not mention the break.]",
);

export interface RequestOptions {
  readonly model: ModelSpec;
  /** The system prompt and the tool schemas. */
  readonly fixedTokens: number;
  /** How many turns go with the open one. Zero is no limit. */
  readonly historyLimit?: number;
  /** Images for the user messages of the run under way and of the last few. */
  readonly attachments?: readonly Attachments[];
  /** What the user has already seen of an answer that broke off. */
  readonly continuation?: string;
  /** Drops the reasoning stored by the time this is first set. It stays dropped, so later turns are not rejected too. */
  readonly withoutReasoning?: boolean;
  /** Cuts long tool results hard, after an overflow that compaction did not cure. They stay cut. */
  readonly shortenResults?: boolean;
  readonly now: number;
}

export interface ModelRequest {
  /** The array is the caller's. The messages are shared, and must not be changed. */
  readonly messages: Message[];
  /** An estimate that includes `fixedTokens`. */
  readonly tokens: number;
  /** Whether `withoutReasoning` would change the request. */
  readonly hasReasoning: boolean;
  /** Whether `shortenResults` would. */
  readonly canShorten: boolean;
}

/** What an outline was made from, and how far it has got. */
interface Reading {
  readonly outline: Outline;
  readonly entries: readonly Entry[];
  readonly resultCap: number;
  readonly prunedAt: number | undefined;
  count: number;
  withoutReasoning?: boolean;
  shortenResults?: boolean;
}

/** The messages that a model is sent for a conversation. Each build reads only the entries added since the last. */
export class RequestView {
  readonly #gauge = new TokenGauge();
  #reading: Reading | undefined;
  /** The last request's estimate, until its answer is read. */
  #asked: { estimate: number; count: number } | undefined;
  private readonly conversation: Conversation;
  private readonly settings: AgentSettings;

  constructor(conversation: Conversation, settings: AgentSettings) {
    this.conversation = conversation;
    this.settings = settings;
  }

  build(options: RequestOptions): ModelRequest {
    const { model, fixedTokens, withoutReasoning, shortenResults } = options;
    const limits = contextLimits(model, this.settings, fixedTokens);
    const reading = this.#readingFor(options, resultCap(limits, fixedTokens));
    const { outline } = reading;
    if (!shortenResults) outline.resultCap = reading.resultCap;
    this.#catchUp(reading, options, limits.window);

    const start = outline.startFor(options.historyLimit);
    if (withoutReasoning && !reading.withoutReasoning) outline.dropReasoning();
    if (shortenResults && !reading.shortenResults) outline.shortenResults(start, limits.compactAt - fixedTokens);
    reading.withoutReasoning = withoutReasoning;
    reading.shortenResults = shortenResults;

    const { messages, tokens } = outline.request(start, options.attachments);
    const estimate = fixedTokens + tokens + handOver(messages, options.continuation);
    this.#asked = { estimate, count: reading.count };
    return {
      messages,
      tokens: this.#gauge.correct(estimate, model),
      hasReasoning: outline.hasReasoning(start),
      canShorten: outline.canShorten(start),
    };
  }

  /** Starts over after a compaction, for another window, and when it is time to prune. */
  #readingFor({ now }: RequestOptions, cap: number): Reading {
    const { entries, compaction } = this.conversation;
    const { mode, ttl } = this.settings.contextPruning;
    if (this.#reading && this.#reading.entries !== entries) {
      this.#reading = undefined;
      this.#asked = undefined;
      this.#gauge.keepDensityOnly();
    }
    const last = this.#reading;
    const prunedAt = mode === "off" ? undefined : (lastExpiry(entries, last?.count ?? 0, now, ttl) ?? last?.prunedAt);
    if (last?.resultCap === cap && last.prunedAt === prunedAt) return last;
    const outline = new Outline(compaction, this.settings.userTimezone, cap);
    this.#reading = { outline, entries, resultCap: cap, prunedAt, count: 0 };
    return this.#reading;
  }

  #catchUp(reading: Reading, { model, fixedTokens, historyLimit }: RequestOptions, window: number) {
    const { outline, prunedAt } = reading;
    // Only pi writes edits, and a transcript that it has written to is read afresh.
    const entries = reading.count === 0 ? withEdits(reading.entries) : reading.entries;
    const asked = this.#asked;
    // Answers stored before the compaction were counted with a history that is gone.
    const { compaction } = this.conversation;
    const counted = asked?.count ?? (compaction ? entries.indexOf(compaction) : 0);
    let exact = asked?.estimate;
    while (reading.count < entries.length) {
      const before = outline.history.tokensFrom(0);
      const message = outline.read(entries[reading.count++] as Entry);
      if (message?.role === "assistant" && reading.count > counted) {
        this.#gauge.learn(message, model, exact ?? fixedTokens + before, exact !== undefined);
        exact = undefined;
      }
      if (reading.count === prunedAt) {
        prune(outline.history, outline.startFor(historyLimit), window, this.settings.contextPruning);
      }
    }
  }
}

/** Half the window, or less where that would leave a compaction no way to make room. */
export function resultCap({ window, compactAt }: ContextLimits, fixedTokens: number): number {
  return Math.floor(Math.max(100, Math.min(window / 2, (compactAt - fixedTokens) * 0.7)));
}

/** Makes it the model's turn to speak, and returns the tokens that this adds. */
function handOver(messages: ModelMessage[], continuation = ""): number {
  const last = messages.at(-1);
  if (continuation.trim()) {
    const seen = assistantNote(continuation);
    if (!last) messages.push(GO_ON);
    if (last?.role === "assistant") messages[messages.length - 1] = joined(last, seen);
    else messages.push(seen);
    messages.push(CARRY_ON);
    return messageTokens(seen) + messageTokens(CARRY_ON);
  }
  if (last && last.role !== "assistant") return 0;
  messages.push(GO_ON);
  return messageTokens(GO_ON);
}
