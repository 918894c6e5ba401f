import type { ModelSpec } from "./model.ts";

/** What pi knows of providers and their models. */
export interface Catalogue {
  readonly providers: readonly string[];
  /** Empty for a provider that it does not know. */
  models(provider: string): readonly ModelSpec[];
  /** Whether the provider's SDK finds cloud credentials by itself, as those of AWS and Google Cloud do. */
  hasCloudCredentials(provider: string): boolean;
}
