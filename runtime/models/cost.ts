// A model with no known price has an unknown cost, which is `undefined` everywhere. It is never taken for zero.
import type { AssistantMessage } from "../stores/transcript.ts";

/** US dollars for a million tokens. */
interface Rates {
  readonly input: number;
  readonly output: number;
  readonly cacheRead: number;
  readonly cacheWrite: number;
}

export interface Prices extends Rates {
  /** Other rates for the whole of a request whose input is longer than so many tokens. */
  readonly tiers?: (Rates & { readonly inputTokensAbove: number })[];
}

type GivenRates = Partial<Rates>;
type GivenPrices = GivenRates & { readonly tiers?: readonly (GivenRates & { readonly inputTokensAbove: number })[] };

/** The configuration's prices laid over the catalogue's. Cached tokens with no price of their own count as input. */
export function pricesOf(given: GivenPrices | undefined, listed: Prices | undefined): Prices | undefined {
  if (!given) return listed;
  const { input = listed?.input, output = listed?.output } = given;
  if (input === undefined || output === undefined) return undefined;
  const { cacheRead = listed?.cacheRead ?? input, cacheWrite = listed?.cacheWrite ?? input } = given;
  const rates = { input, output, cacheRead, cacheWrite };
  // The catalogue's tiers go with its own rates.
  return { ...rates, ...(given.tiers && { tiers: given.tiers.map((tier) => ({ ...rates, ...tier })) }) };
}

/** What one call cost, in US dollars. */
export function costOf({ cost }: AssistantMessage["usage"]): number | undefined {
  return "unknown" in cost ? undefined : cost.total;
}

/** Unknown if any part is. */
export function totalCost(costs: readonly (number | undefined)[]): number | undefined {
  return costs.reduce((sum, cost) => (sum === undefined || cost === undefined ? undefined : sum + cost), 0);
}

/** For a run with a cost budget that calls a model with no price. */
export function unpricedWarning({ ref, provider }: { ref: string; provider: string }): string {
  return (
    `The price of ${ref} is unknown, so agents.defaults.budget.cost cannot limit its calls. ` +
    `Give the model a cost under models.providers.${provider}.models (0 if it is free), or set budget.tokens.`
  );
}
