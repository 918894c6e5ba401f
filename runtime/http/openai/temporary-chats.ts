// Conversations that are not kept: each has a session of its own, which is deleted when its answer ends.
import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import { concatMap, finalize, ReplaySubject } from "rxjs";
import type { SendOptions } from "../../api.ts";
import { hasCode } from "../../config/error.ts";
import { type AnswerEvent, isEnd } from "../answer-event.ts";
import { type Answer, answerOf } from "../answer-stream.ts";
import { Chat } from "../chat.ts";
import type { Exchange } from "../exchange.ts";
import { Refusal } from "../refusal.ts";
import type { ChatMessage } from "./request.ts";

const KEY_PREFIX = "http-once:";
/** How long a run waits for the retry of a client that has left, if it sent an idempotency key. */
const RETRY_MS = 10_000;
const REMEMBERED = { max: 1000, ttl: 10 * 60_000, ttlAutopurge: true };
/** A session this old is what a crash left, and not another process's answer under way. */
const ABANDONED_MS = 60 * 60_000;

export interface Conversation {
  readonly agentId: string;
  /** The last is a user's. */
  readonly messages: readonly ChatMessage[];
  readonly options: SendOptions;
  /** `digest` tells a retry from another request with the same key. */
  readonly idempotency?: { readonly key: string; readonly digest: string };
}

interface Started extends Answer {
  /** Keeps the run going until the signal fires. */
  hold(signal: AbortSignal): void;
}

export class TemporaryChats {
  readonly #byKey = new LRUCache<string, { digest: string; started: Promise<Started> }>(REMEMBERED);
  #sweptAt = 0;

  async answer(exchange: Exchange, conversation: Conversation): Promise<Answer> {
    const { agentId, idempotency } = conversation;
    const chat = new Chat(exchange, KEY_PREFIX + randomUUID(), agentId);
    this.#sweep(exchange).catch(exchange.report);
    const key = idempotency && JSON.stringify([exchange.sender.senderId, agentId, idempotency.key]);
    const known = key === undefined ? undefined : this.#byKey.get(key);
    if (known && known.digest !== idempotency?.digest) {
      throw new Refusal("message_conflict", "That Idempotency-Key was sent before with another request.");
    }
    const started = known?.started ?? start(chat, conversation);
    if (key && !known) {
      this.#byKey.set(key, { digest: idempotency.digest, started });
      started.catch(() => this.#byKey.delete(key));
    }
    const { runId, events$, hold } = await started;
    // Some servers cancel the response of a client that has left, and others fire the request's signal.
    const unsubscribed = new AbortController();
    hold(AbortSignal.any([exchange.request.signal, unsubscribed.signal]));
    return { runId, events$: events$.pipe(finalize(() => unsubscribed.abort())) };
  }

  async #sweep({ runtime }: Exchange): Promise<void> {
    const before = Date.now() - ABANDONED_MS;
    if (this.#sweptAt > before) return;
    this.#sweptAt = Date.now();
    for (const { agentId, key, updatedAt } of await runtime.sessions()) {
      if (key.startsWith(KEY_PREFIX) && updatedAt < before) await runtime.agent(agentId).session(key).delete();
    }
  }
}

async function start(chat: Chat, conversation: Conversation): Promise<Started> {
  const erase = () => chat.session.delete().catch((error) => hasCode(error, "closed") || chat.exchange.report(error));
  const { signal, hold } = sharedAbort(conversation.idempotency ? RETRY_MS : 0);
  const run = await send(chat, conversation, signal).catch(async (error) => {
    await erase();
    throw hasCode(error, "rejected") ? new Refusal("rejected", "I cannot take this conversation.") : error;
  });
  const events$ = new ReplaySubject<AnswerEvent>();
  answerOf(chat, run)
    .events$.pipe(concatMap((event) => (isEnd(event) ? erase().then(() => event) : [event])))
    .subscribe(events$);
  return { runId: run.id, events$, hold };
}

/** `signal` fires `graceMs` after the last of the signals that `hold` was given. */
function sharedAbort(graceMs: number): Pick<Started, "hold"> & { signal: AbortSignal } {
  const abort = new AbortController();
  let holders = 0;
  const leave = () => void setTimeout(() => --holders === 0 && abort.abort(), graceMs).unref();
  return {
    signal: abort.signal,
    hold(signal) {
      holders++;
      if (signal.aborted) leave();
      else signal.addEventListener("abort", leave);
    },
  };
}

/** Only text can be added to history, so the files of earlier messages go with the last. */
async function send(chat: Chat, { messages, options }: Conversation, signal: AbortSignal) {
  for (const { role, text, files } of messages.slice(0, -1)) {
    const said = [text, ...files.map(({ name }) => `[${name}, attached to the last message]`)].join("\n");
    if (!/\S/.test(said)) continue;
    const note = role === "system" ? "The settings of my chat program say:\n\n" : "";
    await chat.session.append({ role: role === "assistant" ? role : "user", text: note + said });
  }
  return chat.send(
    { text: messages.at(-1)?.text ?? "", files: messages.flatMap(({ files }) => files) },
    { ...options, signal },
  );
}
