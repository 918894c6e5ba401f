import { ReactorError } from "../config/error.ts";
import type { Config } from "../config/schema.ts";
import type { Catalogue } from "../models/catalogue.ts";
import { type AvailableProfile, type AvailableProfiles, availableProfiles } from "./available-profiles.ts";
import {
  type HostCredentials,
  hostProfiles,
  type OAuthProfile,
  type Profile,
  referenceOf,
  secretOf,
  withSecret,
} from "./credentials.ts";
import { readVariable } from "./environment.ts";
import { type OAuth, refreshStored, refreshTokens } from "./oauth.ts";
import type { Credential } from "./pool.ts";
import { type AgentPlace, openProfileStore, type ProfileFile, type ProfileStore } from "./profile-store.ts";
import { Redactor } from "./redactor.ts";

export interface KeyringOptions extends AgentPlace {
  readonly config: Config;
  readonly host?: HostCredentials;
  readonly catalogue: Catalogue;
  readonly oauth: OAuth;
  /** One that already knows the agent's earlier secrets. */
  readonly redactor?: Redactor;
}

/** An agent's secrets, kept current: it follows edits to the profile file and renews OAuth tokens. */
export class Keyring {
  readonly redactor: Redactor;
  readonly #store: ProfileStore;
  readonly #host: Map<string, Profile>;
  readonly #renewals = new Map<string, Promise<void>>();
  #local: ProfileFile | undefined;
  #shared: ProfileFile | undefined;
  #available: AvailableProfiles;
  private readonly options: KeyringOptions;

  constructor(options: KeyringOptions) {
    this.options = options;
    this.redactor = options.redactor ?? new Redactor(options.config);
    this.#store = openProfileStore(options);
    this.#host = new Map(options.host ? hostProfiles(options.host) : []);
    this.#available = this.rebuild();
  }

  /** As of the last `load`. */
  get available(): AvailableProfiles {
    return this.#available;
  }

  async load(): Promise<AvailableProfiles> {
    const local = await this.#store.local.read();
    const shared = await this.#store.shared.read();
    if (local === this.#local && shared === this.#shared) return this.#available;
    [this.#local, this.#shared] = [local, shared];
    return this.rebuild();
  }

  /** Reads the environment again too. */
  rebuild(): AvailableProfiles {
    const stored = [this.#local, this.#shared].flatMap((file) => Object.entries(file?.profiles ?? {}));
    const { config, catalogue } = this.options;
    const resolved = ([id, profile]: [string, Profile]) =>
      [id, withSecret(profile, (name) => readVariable(name, config))] as const;
    this.#available = availableProfiles(config, catalogue, [...this.#host], stored.map(resolved));
    this.redactor.learn(this.#available.secrets);
    return this.#available;
  }

  /** The member, with tokens that have not expired. Rejects with the code `auth` if there are none to be had. */
  async usable(id: string): Promise<AvailableProfile> {
    const member = this.#member(id);
    const { profile } = member;
    const reference = referenceOf(profile);
    if (reference) {
      const why =
        reference.source === "env"
          ? `the variable ${reference.id}, which is not set`
          : `a secret from "${reference.source}", and only variables can be referred to`;
      throw new ReactorError("auth", `${id} refers to ${why}. Store the key with "pi-reactor auth add ${id}".`);
    }
    if (profile.type === "api_key" || (profile.expires ?? Infinity) > Date.now()) return member;
    if (profile.type === "token") {
      throw new ReactorError("auth", `The token of ${id} has expired. Replace it with "pi-reactor auth add ${id}".`);
    }
    await this.renew(member, profile);
    return this.#member(id);
  }

  async credential({ profile, baseUrl }: AvailableProfile): Promise<Credential> {
    const redirected = this.options.config.models.providers[profile.provider]?.baseUrl;
    const address = profile.type === "oauth" && !redirected ? await this.options.oauth.baseUrl(profile) : baseUrl;
    return { apiKey: secretOf(profile), ...(address && { baseUrl: address }) };
  }

  /** Callers that come while a renewal is under way share it. */
  renew({ id, source }: AvailableProfile, stale: OAuthProfile): Promise<void> {
    const renewal = this.#renewals.get(id) ?? this.#renew(id, source, stale).finally(() => this.#renewals.delete(id));
    this.#renewals.set(id, renewal);
    return renewal;
  }

  async #renew(id: string, source: AvailableProfile["source"], stale: OAuthProfile): Promise<void> {
    if (source === "host") {
      // What a host passes in is never written down.
      this.#host.set(id, await refreshTokens(this.options.oauth, id, stale));
      this.rebuild();
    } else {
      await refreshStored(this.#store, this.options.oauth, id, stale, source === "file");
      await this.load();
    }
  }

  #member(id: string): AvailableProfile {
    const member = this.#available.byId.get(id);
    if (!member) throw new ReactorError("auth", `The profile ${id} has been removed.`);
    return member;
  }
}
