import type { ThinkLevel } from "../../machines/failure.ts";
import type { ModelEntry } from "../config/providers.ts";
import type { Prices } from "./cost.ts";

/** A model that can be called: from pi's catalogue, from the configuration, or both. It holds no key. */
export interface ModelSpec {
  /** `provider/id`. */
  readonly ref: string;
  readonly provider: string;
  readonly id: string;
  readonly name: string;
  /** The wire format, such as `anthropic-messages`. */
  readonly api: string;
  readonly baseUrl: string;
  readonly reasoning: boolean;
  /** The levels that it is believed to accept, from least to most. */
  readonly thinkLevels: readonly ThinkLevel[];
  readonly thinkingLevelMap?: Readonly<Partial<Record<ThinkLevel, string | null>>>;
  readonly input: readonly ("text" | "image")[];
  readonly contextWindow: number;
  readonly maxTokens: number;
  /** Undefined if its price is unknown. */
  readonly cost?: Prices;
  readonly headers?: Readonly<Record<string, string>>;
  readonly compat?: Readonly<Record<string, unknown>>;
  /** Stream parameters, such as `temperature`, from `agents.defaults.models`. */
  readonly params?: Readonly<Record<string, unknown>>;
  /** Its messages begin inside a think block, with no opening tag. */
  readonly startsInThinking?: boolean;
  /** False if its server says that it cannot call tools. */
  readonly tools?: boolean;
  /** The agent's own limit on the window. */
  readonly contextTokens?: number;
  /** Set while there is more to learn of it from its server. */
  readonly discovery?: { readonly configured: ModelEntry; readonly suggestsOllama: boolean };
}
