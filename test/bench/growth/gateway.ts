// The tools that act on chats, the schedule and the configuration.
import { setTimeout as sleep } from "node:timers/promises";
import type { Stage } from "./stage.ts";
import { FLAT, line, lines, times, type Work } from "./work.ts";

const jobOf = (n: number) => ({
  id: `job${n}`,
  agentId: "main",
  sessionKey: `chat-${n}`,
  prompt: line(n),
  options: { senderId: String(n), senderIsOwner: false, chat: { channel: "desk", to: String(n) } },
  schedule: { kind: "every", everyMs: 86_400_000 },
  timezone: "UTC",
  dueAt: Date.now() + 86_400_000,
});

/** A document is read afresh for a moment after it has changed, so that moment is let pass. */
async function withJobs({ once, store, tool }: Stage, count: number, params: object) {
  await once(count, () => {
    store("cron/jobs.json", { version: 1, jobs: times(count, jobOf) });
    return sleep(100);
  });
  return tool("cron", params);
}

const groupsOf = (count: number, requireMention: boolean) => ({
  channels: { desk: { groups: Object.fromEntries(times(count, (n) => [`group-${n}`, { requireMention }])) } },
});

function withGroups({ configure, tool }: Stage, count: number, action: string, changed = 0) {
  configure(groupsOf(count, true));
  return tool("gateway", { action, patch: JSON.stringify(groupsOf(changed, false)) });
}

export const GATEWAY: Work[] = [
  ["message, lines", 200, ({ tool }, n) => tool("message", { action: "send", to: "ada", text: lines(n) })],
  [
    "cron add, jobs of other sessions",
    900,
    (stage, n) => withJobs(stage, n, { action: "add", prompt: "Water.", in: "9h" }),
  ],
  ["cron list, the same", 900, (stage, n) => withJobs(stage, n, { action: "list" }), FLAT],
  ["gateway config, groups in the file", 100, (stage, n) => withGroups(stage, n, "config")],
  ["gateway patch of one group, the same", 100, (stage, n) => withGroups(stage, n, "patch", 1)],
  ["gateway patch of every group", 10, (stage, n) => withGroups(stage, n, "patch", n)],
];
