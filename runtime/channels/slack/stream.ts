// A draft on Slack is a streamed message, which the reply then overwrites. Slack streams only in threads.
import type { ChannelStorage } from "../channel.ts";
import { ZERO_WIDTH_SPACE } from "../markup.ts";
import type { Drafting } from "../platform.ts";
import type { Request } from "./lookups.ts";
import { OpenStreams, type Stream } from "./open-streams.ts";

/** An app may start 20 streams a minute, and append to them 100 times. */
const START_GAP_MS = 3000;
const APPEND_GAP_MS = 600;
const MAX_CHARS = 12_000;

interface Streams extends Drafting {
  /** Deletes the half answers that a crash left. Their runs give them again, whole. */
  clearUp(storage: ChannelStorage | undefined): Promise<void>;
}

export function slackStreams(request: Request, teamOf: (userId: string) => Promise<string | undefined>): Streams {
  let startableAt = 0;
  const unfinished = new OpenStreams();
  // Slack refuses to change a message that is streaming, and to stop one that has timed out.
  const stop = (stream: Stream, impatient: boolean) =>
    request((web) => web.chat.stopStream(stream), impatient).catch(() => {});

  async function discard(stream: Stream): Promise<void> {
    await stop(stream, false);
    await request((web) => web.chat.delete(stream)).catch(() => {});
    await unfinished.remove(stream).catch(() => {});
  }

  return {
    async clearUp(storage) {
      for (const stream of await unfinished.load(storage)) void discard(stream);
    },

    gapMs: APPEND_GAP_MS,
    open({ to: channel, threadId: thread_ts, groupId }, senderId) {
      if (!thread_ts || (groupId && !senderId) || performance.now() < startableAt) return;
      startableAt = performance.now() + START_GAP_MS;
      const thread = { channel, thread_ts };
      let shown = "";
      /** The streamed message's id, until it has been overwritten or deleted. */
      let id: string | undefined;
      let starting: Promise<unknown> | undefined;

      async function start(markdown_text: string) {
        const reader = groupId &&
          senderId && { recipient_user_id: senderId, recipient_team_id: await teamOf(senderId) };
        id = (await request((web) => web.chat.startStream({ ...thread, markdown_text, ...reader }), true)).ts;
        if (id) await unfinished.add({ channel, ts: id });
      }

      return {
        async show(markdown) {
          // Mentions are broken up, so that none can notify. Half an emoji waits for its other half.
          const text = markdown.replace(/[<@]/g, `$&${ZERO_WIDTH_SPACE}`).replace(/[\ud800-\udbff]$/, "");
          if (text === shown || !text.startsWith(shown) || text.length > MAX_CHARS) return;
          const markdown_text = text.slice(shown.length);
          shown = text;
          const ts = id;
          starting ??= start(text);
          await (ts ? request((web) => web.chat.appendStream({ channel, ts, markdown_text }), true) : starting);
        },

        async replace(text) {
          const ts = id;
          if (!ts) return;
          await stop({ channel, ts }, true);
          // First, so that no later start can delete what has become the reply.
          await unfinished.remove({ channel, ts });
          await request((web) => web.chat.update({ channel, ts, text, blocks: [], parse: "none" }), true);
          id = undefined;
          return ts;
        },

        async remove() {
          await starting?.catch(() => {});
          if (id) await discard({ channel, ts: id });
        },
      };
    },
  };
}
