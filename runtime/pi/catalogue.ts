// pi's catalogue, read provider by provider: importing it loads all 1,700 models, which costs each start 60 ms and
// 16 MB. This leans on the layout of the pinned version, and a test holds it against pi's own account.
import { readdirSync, readFileSync } from "node:fs";
import type { Api, Model } from "@earendil-works/pi-ai";
import type { Catalogue } from "../models/catalogue.ts";
import type { ModelSpec } from "../models/model.ts";
import { thinkLevelsOf } from "../models/think-levels.ts";

const FOLDER = new URL("data/", import.meta.resolve("@earendil-works/pi-ai/providers/all"));

/** The first needs a Google client that is pi's own, and the second has no chat models. */
const UNUSABLE = ["google-ai-ultra", "typesafe"];

const providers = readdirSync(FOLDER)
  .flatMap((file) => /^([\w-]+)\.json$/.exec(file)?.[1] ?? [])
  .filter((name) => !UNUSABLE.includes(name))
  .sort();

const specs = new Map<string, readonly ModelSpec[]>();

function read(provider: string): ModelSpec[] {
  const text = readFileSync(new URL(`${provider}.json`, FOLDER), "utf8");
  const byApi: Record<string, Record<string, Model<Api>>> = JSON.parse(text);
  return Object.values(byApi)
    .flatMap((models) => Object.values(models))
    .filter(({ type }) => type === "chat")
    .map(({ compat, ...model }) => ({
      ...model,
      ...(compat && { compat: { ...compat } }),
      ref: `${provider}/${model.id}`,
      thinkLevels: thinkLevelsOf(model),
    }));
}

export const catalogue: Catalogue = {
  providers,
  models: (provider) => (providers.includes(provider) ? specs.getOrInsertComputed(provider, read) : []),
};
