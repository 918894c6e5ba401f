// A host's say in a run. Where the runtime and the agent both have a hook, both hold, so an agent loosens nothing.
import { pipe } from "rxjs";
import type { Hooks } from "../../api.ts";
import { ReactorError } from "../../config/error.ts";
import { inTurn } from "../answer/before-model-call.ts";

export const HOOK_NAMES = [
  "transformInput",
  "transformReplies",
  "onApproval",
  "beforeModelCall",
] as const satisfies (keyof Hooks)[];

/** The runtime's is nearer the user: it sees a message first, and a reply last. */
export function hooksOf(runtime: Hooks, agent: Hooks = {}): Hooks {
  for (const name of HOOK_NAMES) {
    if ([runtime[name], agent[name]].some((hook) => hook !== undefined && typeof hook !== "function")) {
      throw new ReactorError("invalid_option", `${name} must be a function.`);
    }
  }
  return {
    transformInput: both(runtime.transformInput, agent.transformInput, (first, second) => {
      return async (message, origin) => second(await first(message, origin), origin);
    }),
    transformReplies: both(agent.transformReplies, runtime.transformReplies, (first, second) => {
      return (origin) => pipe(first(origin), second(origin));
    }),
    beforeModelCall: both(agent.beforeModelCall, runtime.beforeModelCall, inTurn),
    onApproval: both(runtime.onApproval, agent.onApproval, (first, second) => {
      return (approval) => Promise.all([first, second].map((hook) => Promise.try(hook, approval)));
    }),
  };
}

function both<Hook>(first: Hook | undefined, second: Hook | undefined, join: (first: Hook, second: Hook) => Hook) {
  return first && second && first !== second ? join(first, second) : (first ?? second);
}
