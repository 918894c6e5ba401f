// One call, one run: thin faces over the same sessions that `createRuntime` gives.
import type { CompactResult } from "../api.ts";
import type { RunResult } from "../stores/run.ts";
import { connectCallbacks, labelled, oneLifecycle } from "./callbacks.ts";
import { errorFor } from "./failover-error.ts";
import {
  type EmbeddedRunParams,
  type EmbeddedSessionParams,
  ignoredParams,
  modelRef,
  optionsOf,
  withoutBlanks,
} from "./params.ts";
import { embeddedSession, reportIgnored } from "./shared-host.ts";

/** Rejects if the run failed: with `FailoverError` when no model could answer, else with `RunFailedError`. */
export async function runEmbeddedPiAgent(given: EmbeddedRunParams): Promise<RunResult> {
  const params = withoutBlanks(given);
  const { runId, onBlockReply } = params;
  const { session, agent, host } = await embeddedSession(params, params.onBlockReplyFlush);
  reportIgnored(host, ignoredParams(params));
  const run = session.send(params.prompt, {
    ...optionsOf(params, agent),
    onBlockReply:
      onBlockReply &&
      (({ mediaUrls, ...reply }) =>
        onBlockReply(labelled({ ...reply, ...(mediaUrls && { mediaUrls: [...mediaUrls] }) }, runId))),
  });
  connectCallbacks(params, run, oneLifecycle);
  const ended = await run.result;
  const result = labelled({ ...ended, payloads: ended.payloads.map((reply) => labelled(reply, runId)) }, runId);
  if (result.error) throw errorFor(result.error, result);
  return result;
}

export interface EmbeddedCompactParams extends EmbeddedSessionParams {
  readonly customInstructions?: string;
  readonly authProfileId?: string;
  readonly timeoutMs?: number;
  readonly abortSignal?: AbortSignal;
}

/** Compacts a session by hand, after any run under way. A compaction that fails resolves with `ok: false`. */
export async function compactEmbeddedPiSessionDirect(given: EmbeddedCompactParams): Promise<CompactResult> {
  const params = withoutBlanks(given);
  const { customInstructions: instructions, authProfileId, timeoutMs, abortSignal: signal } = params;
  const { session, agent } = await embeddedSession(params);
  const options = { model: modelRef(params, agent), instructions, authProfileId, timeoutMs, signal };
  return session.compact(options);
}
