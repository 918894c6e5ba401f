import type { Runtime } from "../api.ts";
import { missingKeyMessage } from "../auth/environment.ts";
import { settingsFor } from "../config/agent-settings.ts";
import { ReactorError } from "../config/error.ts";
import type { ModelSpec } from "../models/model.ts";
import { createModels } from "../models/resolve.ts";
import { catalogue } from "../pi/catalogue.ts";

const MOST_SUGGESTED = 10;

export interface ChosenModel {
  /** As `provider/id`. */
  readonly ref: string;
  /** The models that the configuration names: the default, its fallbacks and `agents.defaults.models`. */
  readonly offered: readonly string[];
  /** False for a model that nothing lists, and that may not exist. */
  readonly isKnown: boolean;
}

/** What a model's name, or none, means to an agent. Rejects if it means no model, or one with no key. */
export async function modelOf(
  runtime: Runtime,
  agentId: string,
  name?: string,
  config = runtime.config,
): Promise<ChosenModel> {
  const settings = settingsFor(config, agentId);
  const models = createModels({ config, settings, catalogue });
  const withKeys = (await runtime.agent(agentId).profiles()).map(({ provider }) => provider);
  // A cluster's keys may be known to its workers alone.
  const hasKey = ({ provider }: ModelSpec) => withKeys.includes(provider) || config.cluster.databaseUrl !== undefined;
  const usable = () => models.list().filter(hasKey);
  if (name && !Object.values(settings.models).some(({ alias }) => alias?.toLowerCase() === name.toLowerCase())) {
    refuseIfPartial(name, usable());
  }

  const usual = models.chain(undefined, withKeys);
  const wanted = name === undefined ? usual : [models.resolve(name, withKeys)];
  const model = wanted.find(hasKey);
  if (!model) throw new ReactorError("missing_key", missingKeyMessage(wanted[0]?.provider, catalogue, config));
  const offered = [...new Set([...usual.map(({ ref }) => ref), ...Object.keys(settings.models)])];
  const isKnown = offered.includes(model.ref) || usable().some(({ ref }) => ref === model.ref);
  return { ref: model.ref, offered, isKnown };
}

/** People write `opus`, which would otherwise pass for a model that is too new to be listed. */
function refuseIfPartial(name: string, usable: readonly ModelSpec[]): void {
  const alike = usable.filter(({ id }) => id.toLowerCase().includes(name.toLowerCase()));
  if (name.includes("/") || alike.length === 0 || alike.some(({ id }) => id === name)) return;
  const refs = alike.slice(-MOST_SUGGESTED).map(({ ref }) => ref);
  throw new ReactorError("unknown_model", `Which one? ${refs.join(", ")}`);
}
