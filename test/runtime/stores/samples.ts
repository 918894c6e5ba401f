import type { AskedApproval } from "../../../runtime/stores/approvals.ts";
import type { Job } from "../../../runtime/stores/jobs.ts";
import type { RunReply, RunRequest, RunResult } from "../../../runtime/stores/run.ts";
import type { DocumentSpec, Lease, SessionStore } from "../../../runtime/stores/stores.ts";
import type { Entry, TranscriptHeader } from "../../../runtime/stores/transcript.ts";

const timestamp = "2026-03-01T10:15:00.000Z";
const usage = { input: 1, output: 1, cacheRead: 0, cacheWrite: 0, total: 2 };

export const address = { agentId: "main", key: "chat" };

type Counter = { version: number; count: number };

export const counter: DocumentSpec<Counter> = {
  name: "agents/main/agent/counter",
  parse: (stored) => (stored as Counter | undefined) ?? { version: 1, count: 0 },
};

export function header(id = "s1"): TranscriptHeader {
  return { type: "session", version: 3, id, timestamp, cwd: "/work" };
}

export function entry(id: string, parentId: string | null, text = `text of ${id}`): Entry {
  const content = [{ type: "text" as const, text }];
  return { type: "message", id, parentId, timestamp, message: { role: "user", content, timestamp: 1 } };
}

/** Entries that follow each other. */
export function chain(...ids: string[]): Entry[] {
  return ids.map((id, at) => entry(id, ids[at - 1] ?? null));
}

export function request(id: string, more: Partial<RunRequest> = {}): RunRequest {
  return { id, prompt: `prompt of ${id}`, receivedAt: 1, resumable: true, ...more };
}

export function reply(runId: string, seq: number, text = `reply ${seq} of ${runId}`): RunReply {
  return { id: `${runId}:${seq}`, seq, text, runId, agentId: "main", sessionKey: "chat", trigger: "user" };
}

export function result(runId: string, payloads: RunReply[] = []): RunResult {
  const agentMeta = { sessionId: "s1", provider: "p", model: "m", usage, cost: 0, compactionCount: 0 };
  return {
    runId,
    agentId: "main",
    sessionKey: "chat",
    trigger: "user",
    status: "answered",
    payloads,
    text: payloads.map(({ text }) => text).join("\n\n"),
    meta: { durationMs: 1, aborted: false, calls: [], timings: {}, agentMeta },
    didSendViaMessagingTool: false,
    messagingToolSentTexts: [],
  };
}

export function approval(id: string, runId: string, expiresAt = 9e12): AskedApproval {
  const origin = { agentId: "main", sessionKey: "chat", runId, trigger: "user" as const };
  return {
    id,
    entryId: "e",
    callId: "c",
    tool: "refund",
    args: { note: "😀\0\ud83d" },
    origin,
    createdAt: 1,
    expiresAt,
  };
}

export function job(id: string, dueAt: number, more: Partial<Job> = {}): Job {
  const timing = { schedule: { kind: "once" as const }, timezone: "UTC", dueAt };
  return { id, agentId: "main", sessionKey: "chat", prompt: `prompt of ${id}`, options: {}, ...timing, ...more };
}

export async function holding<T>(session: SessionStore, work: (lease: Lease) => Promise<T>): Promise<T> {
  const lease = await session.acquire();
  try {
    return await work(lease);
  } finally {
    await lease.release();
  }
}

/** Everything that a session writes for one answered message. */
export function turn(session: SessionStore, id: string, parentId: string | null = null): Promise<void> {
  return holding(session, async (lease) => {
    const { transcript, inbox, outbox } = session;
    const replies = [reply(id, 0)];
    if (lease.changed) await transcript.open(lease, header());
    await inbox.pending(lease);
    await inbox.accept(lease, request(id));
    await inbox.start(lease, id);
    await transcript.append(lease, [entry(`${id}-asked`, parentId)], { sync: false });
    await outbox.add(lease, replies);
    await outbox.confirm(lease, id, 1, { sync: false });
    await transcript.append(lease, [entry(id, `${id}-asked`)]);
    await inbox.finish(lease, result(id, replies));
    await inbox.settle(lease, id);
  });
}
