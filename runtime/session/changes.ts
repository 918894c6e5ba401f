// What a host can do to a session between two runs. Each is done under the lease, in its turn.
import { ABORTED } from "../../machines/ending.ts";
import { currentBranch } from "../context/conversation.ts";
import type { AskedApproval } from "../stores/approvals.ts";
import type { Change } from "./driver.ts";
import { addBacklog } from "./leasing.ts";
import type { LiveSession } from "./live-session.ts";
import { hasRecorded } from "./transcript/entries.ts";
import { appendedEntry, type BranchMark } from "./transcript/host-entries.ts";
import { closeOpenCalls } from "./transcript/open-calls.ts";

export async function makeChange(session: LiveSession, change: Change): Promise<void> {
  const { record } = session;
  switch (change.kind) {
    case "append":
      await openTranscript(session);
      // A cluster's worker may have died just after it.
      if (hasRecorded(record.conversation, change.id)) return;
      await closeOpenCalls(record);
      return record.append([appendedEntry(change.id, change.message)]);
    case "branch":
      return branchTo(session, change.entryId);
    case "reset":
      await refuseCalls(session);
      return record.restart(await workspaceRoot(session));
    case "delete":
      await refuseCalls(session);
      await record.forget();
      await record.store.erase(record.lease);
      await session.agent.toolbox.closeSession(record.key, { erase: true });
      for (const { actor } of session.runs) actor?.send({ type: "superseded" });
      session.parked.endAll(ABORTED);
      session.recent.clear();
  }
}

/** A call that was made on the branch that is left must not run on the new one, so it is refused. */
export async function branchTo(session: LiveSession, entryId: string | null, mark?: BranchMark): Promise<void> {
  const entries = await session.record.branch(entryId, await workspaceRoot(session), mark);
  const kept = new Set(currentBranch(entries).map(({ id }) => id));
  await refuseCalls(session, (approval) => !kept.has(approval.entryId));
}

function refuseCalls(session: LiveSession, which = (_approval: AskedApproval) => true): Promise<void> {
  return session.parked.refuse(which, () => addBacklog(session));
}

export async function openTranscript(session: LiveSession): Promise<void> {
  for (const repair of await session.record.open(await workspaceRoot(session))) session.host.bus.warn(repair);
}

async function workspaceRoot({ agent, address }: LiveSession): Promise<string> {
  return (await agent.toolbox.workspace(address.key)).root;
}
