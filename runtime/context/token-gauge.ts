import type { ModelSpec } from "../models/model.ts";
import type { AssistantMessage } from "../stores/transcript.ts";

/** How far the count of a text's tokens can exceed its estimate. */
export const MAX_DENSITY = 3;
/** A count far under the estimate leaves out cached or truncated input, as some local servers' counts do. */
const MIN_DENSITY = 0.6;

/** Corrects estimates made from characters by what the provider counted for an earlier request. */
export class TokenGauge {
  #anchor: { ref: string; estimated: number; counted: number } | undefined;

  /** `estimated` is the estimate of the request that `answer` answered. Unless that is `exact`, it only ever raises. */
  learn(answer: AssistantMessage, model: ModelSpec, estimated: number, exact: boolean) {
    if (answer.provider !== model.provider || answer.model !== model.id || !answer.usage) return;
    const counted = answer.usage.input + answer.usage.cacheRead + answer.usage.cacheWrite;
    const least = estimated * (exact ? MIN_DENSITY : 1);
    const most = Math.max(model.contextWindow, estimated * MAX_DENSITY);
    this.#anchor =
      counted > 0 && counted >= least && counted <= most ? { ref: model.ref, estimated, counted } : undefined;
  }

  /** After a compaction the count is void, but what it showed about this conversation's text is not. */
  keepDensityOnly() {
    if (!this.#anchor) return;
    const { ref, estimated, counted } = this.#anchor;
    this.#anchor = { ref, estimated: 1, counted: density(counted, estimated) };
  }

  correct(estimate: number, model: ModelSpec): number {
    if (this.#anchor?.ref !== model.ref) return estimate;
    const { estimated, counted } = this.#anchor;
    if (estimate <= estimated) return Math.ceil((estimate * counted) / estimated);
    return Math.ceil(counted + (estimate - estimated) * density(counted, estimated));
  }
}

function density(counted: number, estimated: number) {
  return Math.min(MAX_DENSITY, Math.max(1, counted / estimated));
}
