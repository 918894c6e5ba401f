import type { ModelSpec } from "./model.ts";

/** What pi knows of providers and their models. */
export interface Catalogue {
  readonly providers: readonly string[];
  /** Empty for a provider that it does not know. */
  models(provider: string): readonly ModelSpec[];
}
