import { baseUrlFromEnvironment, missingKeyMessage } from "../auth/environment.ts";
import type { ProfilePool } from "../auth/pool.ts";
import { modelChoice } from "../config/agent-settings.ts";
import type { AgentSettings } from "../config/agents.ts";
import { ReactorError } from "../config/error.ts";
import { withCurrentProvider } from "../config/renamed-providers.ts";
import type { Config } from "../config/schema.ts";
import { closest, misspelt } from "../config/spelling.ts";
import type { Catalogue } from "./catalogue.ts";
import { DEFAULT_MODELS, MODEL_MAKERS } from "./defaults.ts";
import { ANY_MODEL, discoverDefault, type Keys } from "./discover.ts";
import type { ModelSpec } from "./model.ts";
import { createProvider, type Provider } from "./provider.ts";

/** One agent's models. A name that means none of them throws a `ReactorError` with the code `unknown_model`. */
export interface Models {
  /** Takes `provider/id`, an alias or a bare id. A bare id goes to a provider that has a key, if one serves it. */
  resolve(name: string, providersWithKeys?: readonly string[]): ModelSpec;
  /**
   * The model to try first, then its fallbacks. `provider/` asks for the agent's model on that provider, else for its
   * default. With no model named and no key, it throws `missing_key`.
   */
  chain(requested: string | undefined, providersWithKeys: readonly string[]): readonly ModelSpec[];
  /** Await it before `chain` when no model is requested: if the default is a server's own, it asks that server once. */
  discover(pool: Keys & Pick<ProfilePool, "providers">): Promise<void>;
  list(): ModelSpec[];
}

/** Names may come from chat users, so what is remembered of them is bounded. */
const MOST_CACHED = 500;
const LONGEST_NAME = 300;

export function createModels(options: { config: Config; settings: AgentSettings; catalogue: Catalogue }): Models {
  const { config, settings, catalogue } = options;
  const { primary, fallbacks = [] } = modelChoice(settings.model);
  const configured = new Map(Object.entries(config.models.providers));
  const names = [...new Set([...configured.keys(), ...DEFAULT_MODELS.keys(), ...catalogue.providers])];
  const aliases = new Map(
    Object.entries(settings.models).flatMap(([ref, { alias }]) => (alias ? [[alias.toLowerCase(), ref] as const] : [])),
  );
  const providers = new Map<string, Provider>();
  const discovered = new Map<string, ModelSpec>();
  const cache = new Map<string, ModelSpec>();
  let discovering: Promise<void> | undefined;

  function provider(name: string): Provider {
    const made =
      providers.get(name) ??
      createProvider(name, catalogue.models(name), configured.get(name), !!baseUrlFromEnvironment(name, config));
    providers.set(name, made);
    return made;
  }

  function resolve(name: string, withKeys: readonly string[] = []): ModelSpec {
    const key = `${withKeys}\n${name}`;
    const cached = cache.get(key);
    if (cached) return cached;
    const wanted = aliases.get(name.trim().toLowerCase()) ?? name.trim();
    const found = wanted.length <= LONGEST_NAME && (findByRef(wanted) ?? findById(wanted, withKeys));
    if (!found) throw unknownModel(wanted.slice(0, LONGEST_NAME));
    const { params, startsInThinking = found.startsInThinking } =
      settings.models[found.ref] ?? settings.models[wanted] ?? {};
    const model = { ...found, params, startsInThinking, contextTokens: settings.contextTokens };
    if (cache.size >= MOST_CACHED) cache.clear();
    cache.set(key, model);
    return model;
  }

  function split(ref: string): { owner?: Provider; prefix?: string; id: string } {
    const [, prefix, id = ref] = /^([^/]+)\/(.*)$/.exec(withCurrentProvider(ref)) ?? [];
    const name = names.find((name) => name === prefix) ?? names.find((name) => name === prefix?.toLowerCase());
    return { owner: name === undefined ? undefined : provider(name), prefix, id };
  }

  function findByRef(ref: string): ModelSpec | undefined {
    const { owner, id } = split(ref);
    if (!owner || !id) return undefined;
    const found = discovered.get(owner.name);
    return found?.id === id ? found : (owner.listed(id) ?? owner.plausible(id));
  }

  function findById(id: string, withKeys: readonly string[]): ModelSpec | undefined {
    const usable = names.filter((name) => withKeys.includes(name) || configured.has(name)).map(provider);
    const first = (among: readonly Provider[], how: "listed" | "plausible") =>
      among.reduce<ModelSpec | undefined>((found, candidate) => found ?? candidate[how](id), undefined);
    const listed = first(usable, "listed");
    // With a slash in it, it is likelier to name a provider wrongly than a model that nobody lists.
    if (listed || id === "" || id.includes("/")) return listed;
    const all = names.map(provider);
    const makers = all.filter(({ name }) => MODEL_MAKERS.has(name));
    const likely = usable.filter((candidate) => candidate.open || makers.includes(candidate));
    return first(likely, "plausible") ?? first([...makers, ...all], "listed") ?? first(makers, "plausible");
  }

  function unknownModel(name: string): ReactorError {
    const { owner, prefix, id } = split(name);
    const fail = (message: string) => new ReactorError("unknown_model", message);
    if (prefix !== undefined && !owner) {
      const meant = misspelt(prefix, names) ?? names.find((name) => name.startsWith(prefix.toLowerCase()));
      const server = [...configured.keys()].find((name) => provider(name).open);
      const guess = meant ? `${meant}/${id}` : server && `${server}/${name}`;
      return fail(
        `Unknown provider ${JSON.stringify(prefix)} in the model ${JSON.stringify(name)}. ` +
          (guess ? `Did you mean ${JSON.stringify(guess)}? ` : "") +
          `To add a provider, set its baseUrl under models.providers. "pi-reactor models --all" lists the known ones.`,
      );
    }
    const models = owner?.models ?? list();
    const refOf = (id: string) => models.find((model) => model.id === id)?.ref ?? id;
    const ids = new Set([...models.map((model) => model.id), ...(owner ? [] : aliases.keys())]);
    return fail(
      `Unknown model ${JSON.stringify(name)}. The nearest are ${closest(id, ids, 3).map(refOf).join(", ")}. ` +
        `If the id is right, list it under models.providers.${owner?.name ?? "<provider>"}.models.`,
    );
  }

  /** A configured provider comes before one that merely has a key. */
  function defaultProvider(withKeys: readonly string[]): string | undefined {
    const hasDefault = (name: string) =>
      DEFAULT_MODELS.has(name) || Boolean(configured.get(name)?.models.length) || provider(name).open;
    return (
      names.find((name) => withKeys.includes(name) && hasDefault(name)) ??
      [...configured.keys()].find((name) => hasDefault(name))
    );
  }

  function defaultModel(withKeys: readonly string[]): string {
    const name = defaultProvider(withKeys);
    if (name === undefined) throw new ReactorError("missing_key", missingKeyMessage(undefined, catalogue));
    return `${name}/${defaultId(name) ?? ANY_MODEL.id}`;
  }

  function defaultId(name: string): string | undefined {
    return configured.get(name)?.models[0]?.id ?? discovered.get(name)?.id ?? DEFAULT_MODELS.get(name);
  }

  function completed(requested: string, withKeys: readonly string[]): string {
    const { owner, id } = split(requested);
    if (!owner || id) return requested;
    const own = [primary ?? [], fallbacks].flat().find((name) => resolve(name, withKeys).provider === owner.name);
    return own ?? `${owner.name}/${defaultId(owner.name) ?? (owner.open ? ANY_MODEL.id : "")}`;
  }

  async function askServer(server: Provider, keys: Keys): Promise<void> {
    discovered.set(server.name, await discoverDefault(server, DEFAULT_MODELS.get(server.name), keys));
    cache.clear();
  }

  function list(): ModelSpec[] {
    const listed = names.flatMap((name) => provider(name).models);
    return [...[...discovered.values()].filter(({ ref }) => !listed.some((model) => model.ref === ref)), ...listed];
  }

  return {
    resolve,
    list,
    chain(requested, withKeys) {
      const first = requested ? completed(requested, withKeys) : primary || defaultModel(withKeys);
      const models = [first, ...fallbacks].map((name) => resolve(name, withKeys));
      return models.filter(({ ref }, index) => models.findIndex((model) => model.ref === ref) === index);
    },
    async discover(pool) {
      const withKeys = primary ? [] : await pool.providers();
      const name = primary ? undefined : defaultProvider(withKeys);
      if (name === undefined || !withKeys.includes(name) || discovered.has(name) || !provider(name).open) return;
      // Only OpenAI's address is commonly pointed at servers with other models. A proxy for the rest serves theirs.
      if (name !== "openai" && DEFAULT_MODELS.has(name)) return;
      discovering ??= askServer(provider(name), pool).finally(() => {
        discovering = undefined;
      });
      await discovering;
    },
  };
}
