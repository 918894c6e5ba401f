// The host's `transformReplies`. Its operator is subscribed once for each message of the model's, since only its
// completion tells that nothing more is to come, and a message is stored with what has passed.
import { defer, map, type Observable, type OperatorFunction, Subject, type Subscription } from "rxjs";
import { exactText } from "../../../streams/exact-text.ts";
import type { Cut, Reply } from "../../../streams/reply.ts";
import { TimeoutError, timeout } from "../../async/timeout.ts";
import { messageOf, ReactorError } from "../../config/error.ts";
import type { ToolCallPart } from "../../stores/transcript.ts";

export interface Transform {
  /** May throw, as the host's code is called. */
  operator(): OperatorFunction<Reply, Reply>;
  /** How long it may take to complete after its input has. */
  readonly timeoutMs: number;
}

/** One message's replies on their way through the operator. */
export class TransformPass {
  readonly given: Reply[] = [];
  readonly passed: Reply[] = [];
  readonly #input = new Subject<Reply>();
  readonly #completed = Promise.withResolvers<void>();
  readonly #subscription: Subscription;
  readonly #timeoutMs: number;

  constructor(transform: Transform, onReply?: (reply: Reply) => void, onError?: (error: ReactorError) => void) {
    this.#timeoutMs = transform.timeoutMs;
    this.#completed.promise.catch(() => {});
    this.#subscription = defer((): Observable<unknown> => transform.operator()(this.#input.asObservable()))
      .pipe(map((value) => this.#checked(value)))
      .subscribe({
        next: (reply) => {
          this.passed.push(reply);
          onReply?.(reply);
        },
        error: (cause) => {
          const error = new ReactorError("transform", `transformReplies failed: ${messageOf(cause)}`, { cause });
          this.#completed.reject(error);
          onError?.(error);
        },
        complete: () => this.#completed.resolve(),
      });
  }

  write(reply: Reply): void {
    this.given.push(reply);
    this.#input.next({ ...reply });
  }

  /** Resolves with the text of all that has passed. */
  async end(signal: AbortSignal): Promise<string> {
    this.#input.complete();
    try {
      await timeout(this.#completed.promise, { ms: this.#timeoutMs, signal, ref: true });
      return exactText(this.passed);
    } catch (error) {
      if (!(error instanceof TimeoutError)) throw error;
      const late = `within ${this.#timeoutMs / 1000} s of its input (agents.defaults.deliveryTimeoutSeconds)`;
      throw new ReactorError("transform", `The operator of transformReplies did not complete ${late}.`);
    } finally {
      this.stop();
    }
  }

  stop(): void {
    try {
      this.#subscription.unsubscribe();
    } catch {
      // The host's teardown has thrown, and has nothing left to spoil.
    }
  }

  #checked(value: unknown): Reply {
    const { text, mediaUrls, audioAsVoice, replyToId, cut } = (value ?? {}) as Partial<Reply>;
    const isMedia = Array.isArray(mediaUrls) && mediaUrls.every((url) => typeof url === "string");
    if (typeof text !== "string" || (mediaUrls !== undefined && !isMedia)) {
      throw new TypeError("it must emit replies: objects with a string in `text`, and strings in any `mediaUrls`.");
    }
    return {
      text: text.trim() === "" ? "" : text,
      ...(mediaUrls?.length && { mediaUrls }),
      ...(audioAsVoice && { audioAsVoice: true }),
      ...(replyToId != null && { replyToId: String(replyToId) }),
      ...(cut && this.#fits(cut, text) && { cut }),
    };
  }

  /** Edits name places in the text, so they hold only while that is unchanged. */
  #fits(cut: Cut, text: string): boolean {
    return !cut.edits || this.given.findLast((reply) => reply.cut === cut)?.text === text;
  }
}

/** What passes of these replies, with nothing sent. */
export async function tryTransform(transform: Transform, replies: readonly Reply[], signal: AbortSignal) {
  const pass = new TransformPass(transform);
  for (const reply of replies) pass.write(reply);
  const text = await pass.end(signal);
  return { text, media: pass.passed.flatMap(({ mediaUrls = [] }) => mediaUrls) };
}

/** Changes a call of the `message` tool before it is stored, so that the history too holds only what has passed. */
export async function transformMessageCall(transform: Transform, call: ToolCallPart, signal: AbortSignal) {
  const { text, media } = call.arguments;
  if (!text && !media) return;
  const mediaUrls = [media ?? []].flat().map(String);
  const reply = { text: String(text ?? ""), ...(mediaUrls.length > 0 && { mediaUrls }) };
  const passed = await tryTransform(transform, [reply], signal);
  call.arguments = {
    ...call.arguments,
    text: passed.text,
    ...((media || passed.media.length > 0) && { media: passed.media }),
  };
}
