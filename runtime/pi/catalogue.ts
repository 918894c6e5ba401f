import { type Api, getEnvApiKey, getModels, getProviders, type KnownProvider, type Model } from "@mariozechner/pi-ai";
import type { Catalogue } from "../models/catalogue.ts";
import type { ModelSpec } from "../models/model.ts";
import { thinkLevelsOf } from "../models/think-levels.ts";

const specs = new Map<string, readonly ModelSpec[]>();

function toSpec({ compat, ...model }: Model<Api>): ModelSpec {
  return {
    ...model,
    ...(compat && { compat: { ...compat } }),
    ref: `${model.provider}/${model.id}`,
    thinkLevels: thinkLevelsOf(model),
  };
}

export const catalogue: Catalogue = {
  providers: getProviders(),
  models(provider) {
    const models = specs.get(provider) ?? getModels(provider as KnownProvider).map(toSpec);
    if (models.length > 0) specs.set(provider, models);
    return models;
  },
  hasCloudCredentials: (provider) => getEnvApiKey(provider) === "<authenticated>",
};
