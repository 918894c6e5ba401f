// `edit` and `regenerate`: runs that first take the conversation back to one of the user's messages.
import { recentImagesOf } from "../../attachments/recent-images.ts";
import { ReactorError } from "../../config/error.ts";
import { currentBranch } from "../../context/conversation.ts";
import { isPrompt } from "../../context/entry-message.ts";
import { lastingOptions, type RunOptions } from "../../stores/run.ts";
import type { Entry, RunMark } from "../../stores/transcript.ts";
import { branchTo } from "../changes.ts";
import { branchedFor } from "../transcript/host-entries.ts";
import type { LiveRun } from "./live-run.ts";
import { originOf } from "./request.ts";

/** Branches, unless it had before a restart, and gives the run the sender, rights and context of the message. */
export async function goBack(run: LiveRun): Promise<void> {
  const { request, session, feed } = run;
  const { redo } = request;
  if (!redo) return;
  const { entries = [] } = (await session.record.store.transcript.read()) ?? {};
  const done = entries.map(branchedFor).find((mark) => mark?.runId === request.id);
  const wanted = done?.entryId ?? redo.entryId;
  const fromUser = (entry: Entry) => isPrompt(entry) && (entry.run?.trigger ?? "user") === "user";
  const entry =
    wanted === undefined ? currentBranch(entries).findLast(fromUser) : entries.find(({ id }) => id === wanted);
  if (!entry || !isPrompt(entry)) {
    const which = wanted === undefined ? "to answer again" : `with the id ${JSON.stringify(wanted)}`;
    throw new ReactorError("unknown_entry", `The session has no user's message ${which}. history() lists the ids.`);
  }
  const { id, sender, senderId } = entry.run ?? {};
  const earlier = id === undefined ? undefined : await session.record.store.inbox.get(id);
  // Of a run too old to be remembered, the sender is still known, and is taken for no owner.
  const terms: RunOptions = earlier ? lastingOptions(earlier.request) : { senderId, senderName: sender };
  const namesSender = request.senderId !== undefined || request.senderName !== undefined;
  const others = namesSender && { senderId: undefined, senderName: undefined, senderIsOwner: undefined };
  const given = Object.entries(request).filter(([, value]) => value !== undefined);
  run.request = { ...request, ...terms, ...others, ...Object.fromEntries(given) };
  feed.origin = originOf(feed.origin.agentId, feed.origin.sessionKey, run.request);
  if (redo.kind === "edit" && !request.files) run.messages.replaced = entry;
  if (redo.kind === "regenerate") run.messages.regenerated = id;
  if (entry.run && !request.images && !request.files) await takeImages(run, entry.run, !done);
  if (done) return;
  const mark = { runId: request.id, entryId: entry.id, kind: redo.kind };
  await branchTo(session, redo.kind === "edit" ? entry.parentId : entry.id, mark);
}

/** The message's images go with it again. After a restart they may already be kept under this run's id. */
async function takeImages(run: LiveRun, mark: RunMark, isFirstStart: boolean): Promise<void> {
  if (!mark.images && !mark.files) return;
  const { runs } = await recentImagesOf(run.session.host.stores, run.session.address).read();
  const kept = runs.find(({ runId }) => runId === run.request.id) ?? runs.find(({ runId }) => runId === mark.id);
  if (kept) run.request = { ...run.request, images: kept.parts };
  else if (mark.images && isFirstStart) {
    const text = "I no longer have the images of that message. Please attach them again.";
    run.feed.emit({ type: "notice", notice: { kind: "unread_file", text } });
  }
}
