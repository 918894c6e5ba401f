import { missingKeyMessage } from "../../auth/profiles.ts";
import { ReactorError } from "../../config/error.ts";
import { discoverChain } from "../../models/discover.ts";
import type { ModelSpec } from "../../models/model.ts";
import { catalogue } from "../../pi/catalogue.ts";
import type { AgentServices } from "./agent-services.ts";

export type Chain = readonly [ModelSpec, ...ModelSpec[]];

/** The models that a run may use, in order. One with no credential is passed over, and said so. */
export async function modelChain(
  { models, profiles, config }: AgentServices,
  requested: string | undefined,
  warn: (text: string) => void,
): Promise<Chain> {
  const providers = await profiles.providers();
  if (requested === undefined) await models.discover(profiles);
  const wanted = models.chain(requested, providers);
  const usable = wanted.filter((model) => providers.includes(model.provider));
  const [first, ...rest] = await discoverChain(usable, profiles);
  if (!first) throw new ReactorError("missing_key", missingKeyMessage(wanted[0]?.provider, catalogue, config));
  if (usable[0] !== wanted[0]) warn(`Using ${first.ref}. ${missingKeyMessage(wanted[0]?.provider, catalogue, config)}`);
  return [first, ...rest];
}
