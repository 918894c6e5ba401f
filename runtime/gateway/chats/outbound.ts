import { setMaxListeners } from "node:events";
import { LRUCache } from "lru-cache";
import type { Observable } from "rxjs";
import { retry } from "../../async/retry.ts";
import type { Channel, Chat, OutboundReply } from "../../channels/channel.ts";
import { hasCode, messageOf, ReactorError } from "../../config/error.ts";
import type { RunReply, RunResult } from "../../stores/run.ts";
import type { Aliases } from "./conversation.ts";

/** A reply that fails ends its run, so a short outage is waited out here first. */
const RETRY = { firstMs: 500, maxMs: 30_000, tries: 8, when: isPassing };
const TYPING_MS = 4000;

/** Whether a platform's fault may pass. */
export function isPassing(error: unknown): boolean {
  return hasCode(error, "channel_unavailable", "fetch_failed");
}

/** Everything that goes to a chat: replies, drafts, word of a failure, a command's answer and the typing indicator. */
export class Outbound {
  readonly #closing = new AbortController();
  readonly #sending = new Set<Promise<unknown>>();
  readonly #refusedRuns = new LRUCache<string, true>({ max: 1000 });
  readonly #typing = new Map<string, { holders: number; readonly timer: NodeJS.Timeout }>();
  private readonly channelOf: (id: string) => Channel | undefined;
  private readonly aliases: Aliases;
  private readonly report: (text: string) => void;

  constructor(channelOf: (id: string) => Channel | undefined, aliases: Aliases, report: (text: string) => void) {
    this.channelOf = channelOf;
    this.aliases = aliases;
    this.report = report;
    setMaxListeners(0, this.#closing.signal);
  }

  /**
   * A reply that the platform will never take, as when the user has blocked the bot, fails its run. When the runtime
   * offers it again and it is refused again, it is let go, or it would be offered for ever.
   */
  async deliver(chat: Chat, reply: RunReply): Promise<void> {
    try {
      await this.#send(chat, reply);
    } catch (error) {
      if (!hasCode(error, "channel_refused")) throw error;
      const refusedBefore = this.#refusedRuns.has(reply.runId);
      this.#refusedRuns.set(reply.runId, true);
      if (!refusedBefore) throw error;
      this.report(`A reply in ${reply.sessionKey} was given up: ${messageOf(error)}`);
    }
  }

  /** Rejects if the chat could not be told for now, so that the runtime brings the result again. */
  async tellIfFailed({ error, chat, mergedInto, trigger, runId, sessionKey }: RunResult): Promise<void> {
    if (!error || mergedInto) return;
    this.report(`A run in ${sessionKey} failed: ${error.message}`);
    // Nobody is waiting for a heartbeat, and the same fault would be told on every beat.
    if (!chat || trigger === "heartbeat") return;
    const text = trigger === "cron" ? `A scheduled job failed. ${error.userMessage}` : error.userMessage;
    await this.#send(chat, { id: `${runId}:failed`, text }).catch((fault) => {
      if (!hasCode(fault, "channel_refused")) throw fault;
    });
  }

  /** Sends the gateway's own words once they are ready. The chat's next message does not wait for that. */
  say(chat: Chat, text: string | Promise<string>, replyToId?: string): void {
    const sending = (async () => this.#send(chat, { text: await text, replyToId }))()
      .catch((error) => this.report(`${chat.channel}: ${messageOf(error)}`))
      .finally(() => this.#sending.delete(sending));
    this.#sending.add(sending);
  }

  /** Shows the typing indicator until `work` is done. It is a nicety, so its failures are ignored. */
  typeDuring(chat: Chat, work: Promise<unknown>): void {
    if (!this.channelOf(chat.channel)?.typing) return;
    const key = JSON.stringify([chat.channel, chat.to, chat.threadId]);
    const show = () => void (async () => this.channelOf(chat.channel)?.typing?.(chat))().catch(() => {});
    const typing = this.#typing.get(key) ?? { holders: 0, timer: setInterval(show, TYPING_MS).unref() };
    this.#typing.set(key, typing);
    if (typing.holders++ === 0) show();
    const release = () => {
      if (--typing.holders > 0) return;
      clearInterval(typing.timer);
      this.#typing.delete(key);
    };
    work.then(release, release);
  }

  /** Shows the text as it is written, where the channel can. Like typing, it is a nicety. */
  showDrafts(chat: Chat, senderId: string, partials$: Observable<string>): void {
    if (!this.channelOf(chat.channel)?.draft) return;
    const show = (text: string) =>
      void Promise.try(() => this.channelOf(chat.channel)?.draft?.(chat, { text, senderId })).catch(() => {});
    let wasShown = false;
    partials$.subscribe({
      next(text) {
        wasShown = true;
        if (text) show(text);
      },
      complete: () => wasShown && show(""),
    });
  }

  async idle(): Promise<void> {
    await Promise.all(this.#sending);
  }

  /** Tries nothing again from now on. */
  close(): void {
    this.#closing.abort();
  }

  async #send(chat: Chat, reply: OutboundReply): Promise<void> {
    const send = async () => {
      const channel = this.channelOf(chat.channel);
      if (!channel) throw new ReactorError("channel_refused", `No channel "${chat.channel}" is enabled.`);
      return channel.send(await this.aliases.current(chat), reply);
    };
    const sent = await retry(send, { ...RETRY, signal: this.#closing.signal });
    for (const { url, reason } of sent?.failedMedia ?? []) this.report(`Could not attach ${url}: ${reason}`);
  }
}
