import { setMaxListeners } from "node:events";
import { LRUCache } from "lru-cache";
import { buffer, debounceTime, endWith, filter, firstValueFrom, skipWhile, takeUntil } from "rxjs";
import type { Run } from "../../api.ts";
import { retry } from "../../async/retry.ts";
import type { Chat, OutboundReply } from "../../channels/channel.ts";
import { hasCode, messageOf, ReactorError } from "../../config/error.ts";
import type { RunReply, RunResult } from "../../stores/run.ts";
import { type Connections, isPassing } from "./connections.ts";
import type { Aliases } from "./conversation.ts";

/** A reply that fails ends its run, so a short outage is waited out here first. */
const RETRY = { firstMs: 500, maxMs: 30_000, tries: 8, when: isPassing };
const TYPING_MS = 4000;

/** Everything that goes to a chat: replies, drafts, word of a failure, a command's answer and the typing indicator. */
export class Outbound {
  readonly #closing = new AbortController();
  readonly #sending = new Set<Promise<unknown>>();
  readonly #refusedRuns = new LRUCache<string, true>({ max: 1000 });
  readonly #typing = new Map<string, { holders: number; readonly timer: NodeJS.Timeout }>();
  private readonly connections: Connections;
  private readonly aliases: Aliases;
  private readonly report: (text: string) => void;

  constructor(connections: Connections, aliases: Aliases, report: (text: string) => void) {
    this.connections = connections;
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
    await this.tell(chat, { id: `${runId}:failed`, text });
  }

  /** Rejects only if trying again later may help. */
  async tell(chat: Chat, reply: OutboundReply): Promise<void> {
    await this.#send(chat, reply).catch((fault) => {
      if (!hasCode(fault, "channel_refused")) throw fault;
      this.report(`${chat.channel}: ${messageOf(fault)}`);
    });
  }

  /** Sends the gateway's own words once they are ready. Never rejects, and need not be waited for. */
  say(
    chat: Chat,
    text: string | Promise<string>,
    replyToId?: string,
    more: readonly OutboundReply[] = [],
  ): Promise<unknown> {
    const sending = Promise.try(async () => {
      for (const reply of [{ text: await text, replyToId }, ...more]) if (reply.text) await this.#send(chat, reply);
    })
      .catch((error) => this.report(`${chat.channel}: ${messageOf(error)}`))
      .finally(() => this.#sending.delete(sending));
    this.#sending.add(sending);
    return sending;
  }

  /** Tells at once, in one message, of the run's files that the model does not get whole. */
  tellUnread(run: Run, chat: Chat | Promise<Chat | undefined>, replyToId?: string): void {
    const unread$ = run.notices$.pipe(filter(({ kind }) => kind === "unread_file"));
    unread$.pipe(buffer(unread$.pipe(debounceTime(0)))).subscribe(async (notices) => {
      const to = notices.length > 0 && (await chat);
      if (to) await this.say(to, notices.map(({ text }) => text).join("\n"), replyToId);
    });
  }

  /** Shows the typing indicator until `work` is done. It is a nicety, so its failures are ignored. */
  typeDuring(chat: Chat, work: Promise<unknown>): void {
    if (!this.connections.channel(chat.channel)?.typing) return;
    const key = JSON.stringify([chat.channel, chat.to, chat.threadId]);
    const show = () => void (async () => this.connections.channel(chat.channel)?.typing?.(chat))().catch(() => {});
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

  /** Shows that a run is at work, and with `draftFor` its text as it is written, until it ends or waits for approval. */
  follow(chat: Chat, run: Run, draftFor?: string): Promise<unknown> {
    const since = Date.now();
    const asked$ = run.approvals$.pipe(filter(({ createdAt }) => createdAt >= since));
    const over = firstValueFrom(asked$, { defaultValue: undefined });
    this.typeDuring(chat, over);
    if (draftFor === undefined || !this.connections.channel(chat.channel)?.draft) return over;
    const show = (text: string) =>
      void Promise.try(() => this.connections.channel(chat.channel)?.draft?.(chat, { text, senderId: draftFor })).catch(
        () => {},
      );
    run.partials$
      .pipe(
        takeUntil(asked$),
        filter(Boolean),
        endWith(""),
        skipWhile((text) => text === ""),
      )
      .subscribe(show);
    return over;
  }

  channelIds(): string[] {
    return Object.keys(this.connections.states());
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
      const channel = this.connections.channel(chat.channel);
      if (!channel) throw new ReactorError("channel_refused", `No channel "${chat.channel}" is enabled.`);
      return channel.send(await this.aliases.current(chat), reply);
    };
    const sent = await retry(send, { ...RETRY, signal: this.#closing.signal });
    for (const { url, reason } of sent?.failedMedia ?? []) this.report(`Could not attach ${url}: ${reason}`);
  }
}
