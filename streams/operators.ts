import type { MonoTypeOperatorFunction, Observable, OperatorFunction } from "rxjs";
import { Answer, type AnswerOptions } from "./answer.ts";
import { BlockWriter } from "./block-writer.ts";
import { Coalescer } from "./coalescer.ts";
import { type Directive, directives } from "./directives.ts";
import { MarkupScanner } from "./markup-scanner.ts";
import type { Chunking, Reply } from "./reply.ts";
import { scanWith } from "./scan-with.ts";
import { checkReplySettings, resolveChunking } from "./settings.ts";
import { TagScanner } from "./tag-scanner.ts";
import { tokens } from "./tokens.ts";

export interface TagOptions {
  /** Show only what stands inside `<final>` tags. */
  readonly enforceFinalTag?: boolean;
  /** The model leaves out the opening thinking tag. */
  readonly startsInThinking?: boolean;
}

export interface ToRepliesOptions
  extends TagOptions,
    Pick<AnswerOptions, "chunking" | "currentMessageId" | "heartbeat" | "blockReplyBreak" | "coalesceDelayMs"> {}

/** Turns one assistant message's text deltas into replies: all the operators below in one. */
export function toReplies(options: ToRepliesOptions = {}): OperatorFunction<string, Reply> {
  checkReplySettings(options);
  const chunking = resolveChunking(options.chunking);
  return scanWith((emit) => {
    const coalescer = new Coalescer(options.coalesceDelayMs ?? 0, chunking.maxChars, emit);
    const answer = new Answer(options, chunking, { onReply: (reply, gap) => coalescer.add(reply, gap) });
    return {
      write: (delta) => answer.write(checkDelta(delta), { startsInThinking: options.startsInThinking }),
      end() {
        answer.end("stop");
        coalescer.flush();
      },
      fail: () => coalescer.flush(),
      stop: () => coalescer.stop(),
    };
  });
}

/** Leaves the text that the user may see: no thinking blocks, and no final tags. */
export function stripTags(options: TagOptions = {}): MonoTypeOperatorFunction<string> {
  return scanWith((onText) => scanTags(new TagScanner({ ...options, onText })));
}

/** Leaves the content of the thinking blocks. */
export function extractReasoning(options: TagOptions = {}): MonoTypeOperatorFunction<string> {
  return scanWith((onReasoning) => scanTags(new TagScanner({ ...options, onText() {}, onReasoning })));
}

/** Parts text from directives, keeping their order. */
export function parseDirectives(
  options: Pick<AnswerOptions, "currentMessageId"> = {},
): OperatorFunction<string, string | Directive> {
  return scanWith((emit) => new MarkupScanner(directives(options.currentMessageId, emit), emit));
}

/** Removes `NO_REPLY` lines, and `HEARTBEAT_OK` from the edges. Directives pass through. */
export function stripTokens() {
  const constructs = tokens(() => {});
  // The operator itself is generic, so that `pipe` gives it the type of whatever comes before it.
  return <Part extends string | Directive>(parts: Observable<Part>): Observable<Part | string> =>
    scanWith<Part, Part | string>((emit) => {
      const scanner = new MarkupScanner(constructs, emit);
      return {
        write: (part) => (typeof part === "string" ? scanner.write(part) : emit(part)),
        end: () => scanner.end(),
      };
    })(parts);
}

/** Cuts text into replies, and gives each the directives that stood in it. */
export function chunkBlocks(chunking?: Partial<Chunking>): OperatorFunction<string | Directive, Reply> {
  const resolved = resolveChunking(chunking);
  return scanWith((emit) => {
    const writer = new BlockWriter(resolved, ({ reply }) => emit(reply));
    return {
      write: (part) => (typeof part === "string" ? writer.write(part) : writer.attach(part)),
      end: () => writer.end(),
    };
  });
}

/** Merges replies that follow each other within `delayMs`, with a blank line between them, up to `maxChars`. */
export function coalesceReplies(delayMs: number, maxChars?: number): MonoTypeOperatorFunction<Reply> {
  checkReplySettings({ coalesceDelayMs: delayMs });
  const chunking = resolveChunking({ maxChars });
  return scanWith((emit) => {
    const coalescer = new Coalescer(delayMs, chunking.maxChars, emit);
    const flush = () => coalescer.flush();
    return { write: (reply) => coalescer.add(reply), end: flush, fail: flush, stop: () => coalescer.stop() };
  });
}

function scanTags(scanner: TagScanner) {
  return { write: (delta: string) => scanner.write(checkDelta(delta)), end: () => scanner.end(true) };
}

function checkDelta(delta: unknown): string {
  if (typeof delta === "string") return delta;
  throw new TypeError(`A text delta must be a string, not ${delta === null ? "null" : typeof delta}.`);
}
