// What events leave out. Slack wants its acknowledgement in three seconds, so none of it is worth a long wait.
import type { WebClient } from "@slack/web-api";
import { LRUCache } from "lru-cache";
import { timeout } from "../../async/timeout.ts";
import type { SlackMessage } from "./content.ts";

export type Request = <T>(use: (web: WebClient) => Promise<T>, impatient?: boolean) => Promise<T>;

export interface Thread {
  /** The message that it hangs from, if that could be fetched. */
  readonly first?: SlackMessage;
  /** The bot's answer to somebody's message began it. */
  readonly openedByBot: boolean;
}

export function createLookups(request: Request) {
  const ask = <T>(ms: number, use: (web: WebClient) => Promise<T>) =>
    request((web) => timeout(use(web), { ms }), true).catch(() => undefined);

  const users = new LRUCache<string, { name?: string; teamId?: string }>({
    max: 1000,
    ttl: 3_600_000,
    async fetchMethod(id) {
      const { user } = (await ask(1000, (web) => web.users.info({ user: id }))) ?? {};
      return { name: user?.profile?.display_name || user?.real_name || undefined, teamId: user?.team_id };
    },
  });
  const userOf = (id: string) => users.fetch(id).catch(() => undefined);
  const threads = new LRUCache<string, Thread>({ max: 5000 });

  return {
    nameOf: async (id: string) => (await userOf(id))?.name,
    teamOf: async (id: string) => (await userOf(id))?.teamId,

    /** Spares the lookup, which may fail. */
    repliedTo(channel: string, ts: string): void {
      if (!threads.has(`${channel} ${ts}`)) threads.set(`${channel} ${ts}`, { openedByBot: true });
    },

    async threadOf(channel: string, ts: string, botUserId: string): Promise<Thread> {
      const known = threads.get(`${channel} ${ts}`);
      if (known?.first) return known;
      const [first, answer] = (await ask(2000, (web) => web.conversations.replies({ channel, ts })))?.messages ?? [];
      if (!first) return known ?? { openedByBot: false };
      const thread = {
        first: first as SlackMessage,
        openedByBot: first.user !== botUserId && answer?.user === botUserId,
      };
      threads.set(`${channel} ${ts}`, thread);
      return thread;
    },
  };
}
