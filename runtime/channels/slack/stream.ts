// A draft on Slack is a streamed message, which the reply then overwrites. Slack streams only in threads.
import { ZERO_WIDTH_SPACE } from "../markup.ts";
import type { Drafting } from "../platform.ts";
import type { Request } from "./lookups.ts";

/** An app may start 20 streams a minute, and append to them 100 times. */
const START_GAP_MS = 3000;
const APPEND_GAP_MS = 600;
const MAX_CHARS = 12_000;

export function slackStreams(request: Request, teamOf: (userId: string) => Promise<string | undefined>): Drafting {
  let startableAt = 0;
  return {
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
      }
      // Slack refuses to change a message that is streaming, and to stop one that has timed out.
      const stop = (ts: string, impatient: boolean) =>
        request((web) => web.chat.stopStream({ channel, ts }), impatient).catch(() => {});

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
          await stop(ts, true);
          await request((web) => web.chat.update({ channel, ts, text, blocks: [], parse: "none" }), true);
          id = undefined;
          return ts;
        },

        async remove() {
          await starting?.catch(() => {});
          const ts = id;
          if (!ts) return;
          await stop(ts, false);
          await request((web) => web.chat.delete({ channel, ts })).catch(() => {});
        },
      };
    },
  };
}
