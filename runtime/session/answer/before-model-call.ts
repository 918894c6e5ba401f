// The host's say before each model call. It is a guard: one that throws, or gives no verdict in time, refuses.
import type { AnswerEvent } from "../../../machines/answer/context.ts";
import type { Hooks, ModelCallVerdict, PlannedCall } from "../../api.ts";
import { timeout } from "../../async/timeout.ts";
import { messageOf } from "../../config/error.ts";
import type { ModelSpec } from "../../models/model.ts";
import { modelChain } from "../agents/model-chain.ts";
import type { LiveRun } from "../run/live-run.ts";

type Hook = NonNullable<Hooks["beforeModelCall"]>;
type Refusal = Extract<AnswerEvent, { type: "call.refused" }>;

/** Gives a refusal, the model that is to be called instead, or nothing if the call may go ahead. */
export async function consultHost(
  { bindings: { agent }, feed }: LiveRun,
  hook: Hook,
  call: PlannedCall,
  signal: AbortSignal,
): Promise<Refusal | ModelSpec | undefined> {
  const type = "call.refused";
  try {
    const ms = agent.settings.hookTimeoutSeconds * 1000;
    const verdict = checked(await timeout(Promise.try(hook, call, feed.origin), { ms, ref: true, signal }));
    if (verdict === true) return undefined;
    const message = `beforeModelCall refused a call to ${call.model}.`;
    if (verdict === false) return { type, message };
    if ("refuse" in verdict) return { type, message, userMessage: verdict.refuse };

    const { ref } = agent.models.resolve(verdict.model);
    if (ref === call.model) return undefined;
    const [model] = await timeout(
      modelChain(agent, ref, () => {}),
      { signal },
    );
    if (model.ref !== ref) throw new Error(`It named ${ref}, for which there is no key.`);
    return model;
  } catch (error) {
    return { type, message: `beforeModelCall failed, so the call to ${call.model} was refused: ${messageOf(error)}` };
  }
}

/** `second` is asked about the model that `first` has named, and has the last word. */
export function inTurn(first: Hook, second: Hook): Hook {
  return async (call, origin) => {
    const verdict = checked(await first(call, origin));
    if (verdict === true) return second(call, origin);
    if (verdict === false || "refuse" in verdict) return verdict;
    const last = await second({ ...call, model: verdict.model }, origin);
    return last === true ? verdict : last;
  };
}

function checked(verdict: unknown): ModelCallVerdict {
  if (typeof verdict === "boolean") return verdict;
  const { refuse, model } = (verdict ?? {}) as Record<string, unknown>;
  if (typeof refuse === "string") return { refuse };
  if (typeof model === "string" && refuse === undefined) return { model };
  throw new Error('It must give true, false, { refuse: "what the user is told" } or { model: "provider/model" }.');
}
