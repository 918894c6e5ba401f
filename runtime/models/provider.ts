import { ReactorError } from "../config/error.ts";
import type { ModelEntry, ProviderSettings } from "../config/providers.ts";
import { pricesOf } from "./cost.ts";
import type { ModelSpec } from "./model.ts";
import { DEFAULT_MAX_TOKENS, DEFAULT_WINDOW, isTypo, modelLike } from "./sibling.ts";
import { levelMapById, thinkLevelsOf } from "./think-levels.ts";

/** One provider's models: what the configuration says of it, laid over what the catalogue knows. */
export interface Provider {
  readonly name: string;
  /** The configured models, then the catalogue's. */
  readonly models: readonly ModelSpec[];
  /** It has an address of the user's own and no list of models, so any id may be right. */
  readonly open: boolean;
  listed(id: string): ModelSpec | undefined;
  /** A model that is not listed, but that the provider may well have. */
  plausible(id: string): ModelSpec | undefined;
  describe(entry: ModelEntry): ModelSpec;
}

/** The formats of the servers that people run themselves, which can be asked about their models. */
const LISTING_APIS = new Set(["openai-completions", "openai-responses", "anthropic-messages", "ollama"]);

/** Their users name the deployments. */
const FREELY_NAMED = new Set(["azure", "amazon-bedrock"]);

export function createProvider(
  name: string,
  known: readonly ModelSpec[],
  settings: ProviderSettings = { models: [] },
  redirectedByEnvironment = false,
): Provider {
  const redirected = redirectedByEnvironment || settings.baseUrl !== undefined;
  const open = redirected && settings.models.length === 0;

  function describe(entry: ModelEntry): ModelSpec {
    const exact = known.find(({ id }) => id === entry.id);
    const like = exact ?? modelLike(entry.id, known);
    const asked = entry.api ?? settings.api;
    // A reseller has an address for each format, and serves most models as completions.
    const inFormat = (format = "openai-completions") => known.find((model) => model.api === format);
    const route =
      like && (asked ?? like.api) === like.api
        ? like
        : (inFormat(asked ?? (FREELY_NAMED.has(name) ? known[0]?.api : undefined)) ?? like ?? known[0]);
    // A server that stands in for OpenAI with models of its own is far likelier to speak completions.
    const standIn = redirected && name === "openai" && !like;
    const api = asked ?? (standIn ? undefined : route?.api) ?? "openai-completions";
    const baseUrl = entry.baseUrl ?? settings.baseUrl ?? route?.baseUrl;
    if (baseUrl === undefined) {
      throw new ReactorError("invalid_config", `The provider "${name}" needs models.providers.${name}.baseUrl.`);
    }
    const byId = exact ? undefined : levelMapById(entry.id, api);
    const reasoning = entry.reasoning ?? like?.reasoning ?? byId !== undefined;
    const thinkingLevelMap = entry.thinkingLevelMap ?? like?.thinkingLevelMap ?? byId;
    const contextWindow = entry.contextWindow ?? like?.contextWindow ?? DEFAULT_WINDOW;
    const roomToAnswer = entry.contextWindow ? Math.ceil(contextWindow / 4) : Infinity;
    const suggestsOllama = api === "ollama" || /ollama|:11434\b/i.test(`${name} ${baseUrl}`);
    // Ollama's docs suggest copying a model to a name that tools expect, such as one of OpenAI's.
    const isOwnModel =
      (!exact || suggestsOllama) && (redirected || entry.baseUrl !== undefined) && LISTING_APIS.has(api);
    return {
      ref: `${name}/${entry.id}`,
      provider: name,
      id: entry.id,
      name: entry.name ?? exact?.name ?? entry.id,
      api,
      baseUrl: addressOf(baseUrl, api),
      reasoning,
      thinkLevels: thinkLevelsOf({ reasoning, thinkingLevelMap }),
      thinkingLevelMap,
      input: entry.input?.filter((kind) => kind === "text" || kind === "image") ?? like?.input ?? ["text"],
      contextWindow,
      maxTokens: entry.maxTokens ?? Math.min(like?.maxTokens ?? DEFAULT_MAX_TOKENS, roomToAnswer),
      cost: pricesOf(entry.cost, exact?.cost),
      headers: merged(route?.headers, settings.headers, entry.headers),
      compat: merged(api === like?.api ? like.compat : undefined, settings.compat, entry.compat),
      startsInThinking: entry.startsInThinking,
      ...(isOwnModel && { discovery: { configured: entry, suggestsOllama } }),
    };
  }

  const unlisted = known.filter(({ id }) => !settings.models.some((entry) => entry.id === id));
  const models = [...settings.models, ...unlisted.map(({ id }) => ({ id }))].map(describe);

  return {
    name,
    models,
    open,
    describe,
    listed: (id) =>
      models.find((model) => model.id === id) ?? models.find((model) => model.id.toLowerCase() === id.toLowerCase()),
    plausible(id) {
      if (open || FREELY_NAMED.has(name)) return describe({ id });
      if (isTypo(id, known)) return undefined;
      const resells = id.includes("/") && known.some((model) => model.id.includes("/"));
      return resells || modelLike(id, known) ? describe({ id }) : undefined;
    },
  };
}

/** The address as the wire format's SDK wants it. Anthropic's adds `/v1` itself. */
function addressOf(baseUrl: string, api: string): string {
  const url = baseUrl.replace(/\/$/, "");
  if (api === "anthropic-messages") return url.replace(/\/v1$/, "");
  return api === "openai-completions" ? url.replace(/\/chat\/completions$/, "") : url;
}

function merged<T>(...layers: (Readonly<Record<string, T>> | undefined)[]): Record<string, T> | undefined {
  return layers.some(Boolean) ? Object.assign({}, ...layers) : undefined;
}
