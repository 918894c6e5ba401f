// A server of the user's own knows its models better than the configuration does, so it is asked.
import { isDeepStrictEqual } from "node:util";
import { waitUpTo } from "../async/timeout.ts";
import type { Credential, ProfilePool } from "../auth/pool.ts";
import { ReactorError } from "../config/error.ts";
import type { ModelSpec } from "./model.ts";
import type { Provider } from "./provider.ts";
import { endpointOf, listModels, type ServedModel, servedModel } from "./served-models.ts";
import { asServed } from "./served-spec.ts";

export type Keys = Pick<ProfilePool, "status" | "credential">;

/** How long a server may take over its list: when the model is named, and when the list must name it. */
const LIST_MS = { named: 2000, unnamed: 5000 };
/** How long a run waits to hear of a fallback, which it may never need. */
const FALLBACK_MS = 250;
/** After this the server is asked again, and the run does not wait for the answer. */
const FRESH_MS = 60_000;

const NOT_FOR_CHAT = /embed|rerank|whisper|tts|dall-e|moderation|\bbge-|minilm/i;

/** For a server that lists no models. Those that serve a single one take any name. */
export const ANY_MODEL = { id: "default" };

interface Knowledge {
  served?: ServedModel;
  askedAt?: number;
  asking?: Promise<void>;
  /** Much is cached by a model's identity, so it stays the same object while nothing changes. */
  described?: ModelSpec;
}

const knowledge = new WeakMap<object, Knowledge>();

/**
 * The model as its server describes it, or as it is if the server does not say. Never rejects. llama.cpp and Ollama are
 * asked each time, since people restart them with other settings. Any other server is waited for only once.
 */
export async function discoverModel(model: ModelSpec, sign: () => Promise<Credential>, isFallback = false) {
  if (!model.discovery) return model;
  const known = knowledge.getOrInsert(model.discovery, {});
  const { served, askedAt } = known;
  const isDue = !served || (served.software !== undefined && !isFallback);
  if (isDue || Date.now() - (askedAt ?? 0) > FRESH_MS) {
    known.asking ??= ask(model, sign, known).finally(() => {
      known.asking = undefined;
    });
    if (isDue && !isFallback) await known.asking;
    else if (askedAt === undefined) await waitUpTo(FALLBACK_MS, known.asking);
  }
  if (!known.served) return model;
  // A fallback keeps its `discovery`, so that it is looked at again when it is called.
  const described = { ...asServed(model, known.served), discovery: isFallback ? model.discovery : undefined };
  if (!isDeepStrictEqual(described, known.described)) known.described = described;
  return known.described ?? described;
}

async function ask(model: ModelSpec, sign: () => Promise<Credential>, known: Knowledge): Promise<void> {
  known.askedAt = Date.now();
  const expectsOllama = model.discovery?.suggestsOllama || known.served?.software === "ollama";
  try {
    const endpoint = endpointOf(model, await sign());
    const listing = await listModels(endpoint, LIST_MS.named, expectsOllama);
    known.served = await servedModel(endpoint, listing, model.id, known.served);
  } catch (error) {
    // One that is down is asked again by the next call, which reports the failure. One that is slow has had its chance.
    if ((error as Error).name === "TimeoutError" && !expectsOllama) known.served ??= {};
  }
}

/** The first model and its fallbacks, as their servers describe them. */
export function discoverChain(chain: readonly ModelSpec[], keys: Keys): Promise<ModelSpec[]> {
  return Promise.all(chain.map((model, index) => discoverModel(model, () => anyCredential(keys, model), index > 0)));
}

/** The pool's `choose` would move its rotation on, and use up the probe of a cooling key. */
async function anyCredential(keys: Keys, model: ModelSpec): Promise<Credential> {
  const own = (await keys.status()).filter(({ provider }) => provider === model.provider);
  const profile = own.find(({ cooldowns }) => cooldowns.length === 0) ?? own[0];
  if (!profile) throw new ReactorError("missing_key", `No key was found for the provider "${model.provider}".`);
  return keys.credential(profile.id, model);
}

/** The model to use on a server when none is named: `usual` if it has that, else its first chat model. */
export async function discoverDefault(server: Provider, usual: string | undefined, keys: Keys): Promise<ModelSpec> {
  const route = server.describe(ANY_MODEL);
  const endpoint = endpointOf(route, await anyCredential(keys, route));
  if (!/^https?:\/\//.test(endpoint.baseUrl) || !URL.canParse(endpoint.baseUrl)) {
    throw new ReactorError("invalid_config", "OPENAI_BASE_URL must be a URL such as http://127.0.0.1:11434/v1.");
  }
  const listing = await listModels(endpoint, LIST_MS.unnamed, route.discovery?.suggestsOllama ?? false).catch(
    (error) => {
      throw new ReactorError(
        "unknown_model",
        `No model is named, and the server of "${server.name}" at ${new URL(endpoint.baseUrl).host} did not answer ` +
          `(${error.cause?.code ?? error.name}). Start it, or correct its address.`,
      );
    },
  );
  const ids = listing.models?.map(({ id }) => id).filter((id) => !NOT_FOR_CHAT.test(id));
  if (ids?.length === 0) {
    throw new ReactorError("unknown_model", `The server of "${server.name}" lists no chat model. Load one into it.`);
  }
  const model = server.describe({ id: ids?.find((id) => id === usual) ?? ids?.[0] ?? usual ?? ANY_MODEL.id });
  if (model.discovery) {
    knowledge.set(model.discovery, { served: await servedModel(endpoint, listing, model.id), askedAt: Date.now() });
  }
  return model;
}
