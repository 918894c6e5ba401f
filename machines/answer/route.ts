// Where the next model call goes, and what has been tried on the way. Pure functions over plain JSON.
import { type Failure, THINK_LEVELS, type ThinkLevel } from "../failure.ts";

export interface Candidate {
  /** `provider/model`. */
  readonly ref: string;
  readonly contextWindow: number;
  /** The thinking levels that it is believed to accept. */
  readonly levels: readonly ThinkLevel[];
  /** The optional request fields that its server is known to refuse. */
  readonly without?: readonly string[];
}

export interface Route {
  /** The models to try, in order. */
  readonly chain: readonly Candidate[];
  readonly index: number;
  readonly askedLevel: ThinkLevel;
  readonly level: ThinkLevel;
  readonly refusedLevels: readonly ThinkLevel[];
  /** The optional fields that are left out of requests to this model. */
  readonly without: readonly string[];
  /** This model has looped or passed a limit once. No success makes up for it, or a loop of tool calls would go on. */
  readonly hasRunAway: boolean;
  readonly profileId?: string;
  readonly failedProfiles: readonly string[];
  readonly refreshedProfiles: readonly string[];
  /** Retries on this model since a call last succeeded. */
  readonly retries: number;
  /** Waits for a rate limit since a call last succeeded. */
  readonly waits: number;
  readonly failure?: Failure;
  /** Why the model before this one was given up. */
  readonly earlierFailure?: Failure;
  /** The models that the host has named since a call last succeeded. */
  readonly named: readonly string[];
  /** When the rate limits met so far run out, soonest first, each with the model that it holds up. */
  readonly resets: readonly { readonly at: number; readonly index: number }[];
}

const RETRIES_BEFORE_FALLBACK = 1;
const RETRIES_ON_LAST_MODEL = 3;
const MAX_DROPPED_FIELDS = 12;
const MAX_NAMED_MODELS = 8;
const MAX_WAITS = 3;
/** A second short, so that a reset of one minute is not "under a minute away" by the time that it is read. */
const MAX_WAIT_MS = 59_000;

export function startRoute(chain: readonly Candidate[], askedLevel: ThinkLevel, index = 0): Route {
  return {
    chain,
    index,
    askedLevel,
    level: nearestLevel(askedLevel, chain[index]?.levels ?? []) ?? "off",
    refusedLevels: [],
    without: chain[index]?.without ?? [],
    hasRunAway: false,
    failedProfiles: [],
    refreshedProfiles: [],
    retries: 0,
    waits: 0,
    resets: [],
    named: [],
  };
}

export function modelOf(route: Route): string {
  return route.chain[route.index]?.ref ?? "";
}

export function afterSuccess(route: Route): Route {
  const { failure: _failure, earlierFailure: _earlier, ...rest } = route;
  return { ...rest, failedProfiles: [], refreshedProfiles: [], retries: 0, waits: 0, resets: [], named: [] };
}

/** The route on the next model that could do better: after an overflow, only one with a larger window. */
export function nextModel(route: Route): Route | undefined {
  const needs = route.failure?.reason === "context_overflow" ? (route.chain[route.index]?.contextWindow ?? 0) : 0;
  const index = route.chain.findIndex((model, at) => at > route.index && model.contextWindow > needs);
  if (index < 0) return undefined;
  const { waits, resets, named, failure: earlierFailure } = route;
  return { ...startRoute(route.chain, route.askedLevel, index), waits, resets, named, earlierFailure };
}

/** A model that is named again has failed meanwhile. Trying it afresh each time would never end. */
export function mayRedirect({ named }: Route, { ref }: Candidate): boolean {
  return !named.includes(ref) && named.length < MAX_NAMED_MODELS;
}

/** The route with the host's model in the place of the one that was to be called. The fallbacks stay. */
export function redirected({ chain, index, askedLevel, waits, resets, named }: Route, model: Candidate): Route {
  return { ...startRoute(chain.with(index, model), askedLevel, index), waits, resets, named: [...named, model.ref] };
}

/** The route on the next untried thinking level, by the provider's list if it gave one. */
export function nextLevel(route: Route, offered: readonly ThinkLevel[] | undefined): Route | undefined {
  const believed = route.chain[route.index]?.levels ?? [];
  const known = believed.filter((level) => !offered?.length || offered.includes(level));
  // What a list leaves out is as good as refused. But `off` is often sent as no value at all, so lists do not name it.
  const unlisted = believed.filter((level) => level !== "off" && !known.includes(level));
  const refusedLevels = [...new Set([...route.refusedLevels, route.level, ...unlisted])];
  const untried = known.filter((level) => !refusedLevels.includes(level));
  const level = nearestLevel(route.level, untried);
  return level && { ...route, level, refusedLevels };
}

/** The highest level at or below the one wanted; failing that, the lowest above it. */
function nearestLevel(wanted: ThinkLevel, levels: readonly ThinkLevel[]): ThinkLevel | undefined {
  const usable = THINK_LEVELS.filter((level) => levels.includes(level));
  return usable.findLast((level) => THINK_LEVELS.indexOf(level) <= THINK_LEVELS.indexOf(wanted)) ?? usable[0];
}

export function mayDropField({ without }: Route, field: string | undefined): boolean {
  return field !== undefined && !without.includes(field) && without.length < MAX_DROPPED_FIELDS;
}

export function mayRetry(route: Route): boolean {
  return route.retries < (route.index < route.chain.length - 1 ? RETRIES_BEFORE_FALLBACK : RETRIES_ON_LAST_MODEL);
}

export function noteReset(route: Route, at: number | undefined): Route {
  const others = route.resets.filter(({ index }) => index !== route.index);
  const resets = at === undefined ? others : [...others, { at, index: route.index }];
  return { ...route, resets: resets.sort((a, b) => a.at - b.at) };
}

export function mayWait({ resets: [reset], waits }: Route, now: number, deadline: number): boolean {
  return reset !== undefined && waits < MAX_WAITS && reset.at - now <= MAX_WAIT_MS && reset.at < deadline;
}

/** Back to the model whose rate limit is about to run out. */
export function afterWait(route: Route): Route {
  const [reset, ...resets] = route.resets;
  const { named } = route;
  const next = { ...startRoute(route.chain, route.askedLevel, reset?.index), waits: route.waits + 1, resets, named };
  const { level, refusedLevels, without, hasRunAway } = route;
  return next.index === route.index ? { ...next, level, refusedLevels, without, hasRunAway } : next;
}
