// Which credentials an agent may use for each provider, and in what order.
import { createHash } from "node:crypto";
import { ReactorError } from "../config/error.ts";
import { currentProvider, withCurrentProvider } from "../config/renamed-providers.ts";
import type { Config } from "../config/schema.ts";
import { closest, misspelt, squash } from "../config/spelling.ts";
import type { Catalogue } from "../models/catalogue.ts";
import { numberedProfiles, type Profile, profileSchema, secretOf } from "./credentials.ts";
import { baseUrlFromEnvironment, hasCloudCredentials, keysFromEnvironment } from "./environment.ts";
import type { ProfileStatus } from "./pool.ts";

type Named = readonly (readonly [id: string, Profile])[];

export interface AvailableProfile {
  readonly id: string;
  readonly profile: Profile;
  readonly source: ProfileStatus["source"];
  /** Lower ranks are used first. Members of one rank take turns. */
  readonly rank: number;
  /** Cooldowns are kept under this, so they end when the secret changes. It does not give the secret away. */
  readonly fingerprint: string;
  readonly baseUrl?: string;
}

export interface AvailableProfiles {
  readonly byProvider: ReadonlyMap<string, readonly AvailableProfile[]>;
  readonly byId: ReadonlyMap<string, AvailableProfile>;
  readonly providers: readonly string[];
  /** Those of unused credentials too. */
  readonly secrets: readonly string[];
}

/** Sent to servers that need no key, since the SDKs insist on one. */
const NO_KEY = "none";

/** pi's word for credentials that the provider's SDK finds by itself. */
const CLOUD_CREDENTIALS = "<authenticated>";

const RANK = { oauth: 0, token: 1, api_key: 1, lastResort: 2 };

export function knownProviders(config: Config, catalogue: Catalogue): string[] {
  return [...Object.keys(config.models.providers), ...catalogue.providers];
}

export function availableProfiles(config: Config, catalogue: Catalogue, host: Named, stored: Named): AvailableProfiles {
  const known = knownProviders(config, catalogue);
  const own = members("host", respelt(host, known));
  const explicit = newest([
    ...members("file", respelt(stored, known)),
    ...members("config", respelt(configuredProfiles(config), known)),
  ]);
  refuseStrayKeys(config, catalogue, own, known);
  const providers = new Set([...[...own, ...explicit].map(({ profile }) => profile.provider), ...known]);
  const byProvider = new Map<string, AvailableProfile[]>();
  const seen: AvailableProfile[] = [];
  for (const provider of providers) {
    const isItsOwn = ({ profile }: AvailableProfile) => profile.provider === provider;
    const hosts = own.filter(isItsOwn);
    const given = [...explicit.filter(isItsOwn), ...providerKey(provider, config)];
    const ambient = fromEnvironment(provider, config);
    const order = Object.hasOwn(config.auth.order, provider) ? config.auth.order[provider] : undefined;
    seen.push(...hosts, ...given, ...ambient);

    let usable: AvailableProfile[];
    if (hosts.length > 0) usable = order?.some((id) => hosts.some(named(id))) ? inOrder(order, hosts) : hosts;
    else if (order) usable = inOrder(order, [...given, ...ambient]);
    else usable = [given, ambient].find((source) => source.length > 0) ?? keyless(provider, config);
    if (usable.length > 0) byProvider.set(provider, usable);
  }
  return {
    byProvider,
    byId: new Map([...byProvider.values()].flat().map((member) => [member.id, member])),
    providers: [...byProvider.keys()],
    secrets: seen.flatMap(({ profile }) => [secretOf(profile), ...(profile.type === "oauth" ? [profile.refresh] : [])]),
  };
}

/** `Anthropic`, `z.ai` and the earlier name of a provider that was renamed name providers too. */
function respelt(profiles: Named, known: readonly string[]): Named {
  return profiles.map(([id, profile]) => {
    if (known.includes(profile.provider)) return [id, profile];
    const provider =
      known.find((name) => squash(name) === squash(currentProvider(profile.provider))) ?? profile.provider;
    return [id, { ...profile, provider }];
  });
}

/** A key that no model can use would leave the calls to somebody else's. Files may hold other programs' keys. */
function refuseStrayKeys(
  config: Config,
  catalogue: Catalogue,
  own: readonly AvailableProfile[],
  known: readonly string[],
): void {
  const stray = own.find(({ profile }) => !known.includes(profile.provider));
  if (stray) {
    // What was given is not repeated: it may be the key.
    const nearest = closest(stray.profile.provider, known, 3).join(", ");
    throw new ReactorError("invalid_config", `An agent's auth names an unknown provider. The nearest are ${nearest}.`);
  }
  for (const [name, { apiKey, baseUrl, models }] of Object.entries(config.models.providers)) {
    if (!apiKey || baseUrl || models.length > 0 || catalogue.providers.includes(name)) continue;
    const meant = misspelt(name, catalogue.providers);
    if (meant)
      throw new ReactorError("invalid_config", `models.providers.${name} has no baseUrl. Did you mean "${meant}"?`);
  }
}

function members(
  source: AvailableProfile["source"],
  profiles: Named,
  extra?: Partial<AvailableProfile>,
): AvailableProfile[] {
  return profiles.map(([id, profile]) => ({
    id,
    profile,
    source,
    rank: RANK[profile.type],
    fingerprint: createHash("sha256")
      .update(`${id}\n${secretOf(profile)}`)
      .digest("hex")
      .slice(0, 16),
    ...extra,
  }));
}

const named = (id: string) => (member: AvailableProfile) => member.id === id;

function inOrder(order: readonly string[], available: readonly AvailableProfile[]): AvailableProfile[] {
  return [...new Set(order)].flatMap((id, rank) => {
    const member = available.find(named(id)) ?? available.find(named(withCurrentProvider(id)));
    return member ? [{ ...member, rank }] : [];
  });
}

/** Of those that share an id the first counts, unless a later one is the same login with fresher tokens. */
function newest(all: readonly AvailableProfile[]): AvailableProfile[] {
  const byId = new Map<string, AvailableProfile>();
  for (const member of all) {
    const first = byId.get(member.id)?.profile;
    const { profile } = member;
    const fresher = first?.type === "oauth" && profile.type === "oauth" && profile.expires > first.expires;
    if (!first || fresher) byId.set(member.id, member);
  }
  return [...byId.values()];
}

function configuredProfiles(config: Config): Named {
  return Object.entries(config.auth.profiles).flatMap(([id, settings]) => {
    const type = settings.access ? "oauth" : settings.token ? "token" : "api_key";
    const { data } = profileSchema.safeParse({ ...settings, type, provider: settings.provider ?? id.split(":")[0] });
    return data ? [[id, data] as const] : [];
  });
}

function providerKey(provider: string, config: Config): AvailableProfile[] {
  const key = config.models.providers[provider]?.apiKey?.trim();
  return members("config", numberedProfiles(provider, "config", key ? [key] : []), { rank: RANK.lastResort });
}

function fromEnvironment(provider: string, config: Config): AvailableProfile[] {
  const baseUrl = config.models.providers[provider]?.baseUrl ? undefined : baseUrlFromEnvironment(provider, config);
  const keys = keysFromEnvironment(provider, config);
  if (keys.length === 0 && provider === "openai" && baseUrl) keys.push(NO_KEY);
  if (keys.length === 0 && hasCloudCredentials(provider)) keys.push(CLOUD_CREDENTIALS);
  return members("environment", numberedProfiles(provider, "env", keys), { baseUrl });
}

function keyless(provider: string, config: Config): AvailableProfile[] {
  const settings = config.models.providers[provider];
  const hasAddress = settings?.baseUrl ?? settings?.models.some((model) => model.baseUrl);
  return members("config", numberedProfiles(provider, "no-key", hasAddress ? [NO_KEY] : []));
}
