import {
  afterFailure,
  afterSuccess,
  type Cooldown,
  isCooling,
  nextCandidate,
  whyUnusable,
} from "../../machines/cooldown.ts";
import { ReactorError } from "../config/error.ts";
import type { ModelSpec } from "../models/model.ts";
import type { AvailableProfile, AvailableProfiles } from "./available-profiles.ts";
import { ALL_MODELS, Cooldowns } from "./cooldowns.ts";
import { Keyring, type KeyringOptions } from "./keyring.ts";
import type { ProfilePool, ProfileStatus } from "./pool.ts";

export { missingKeyMessage } from "./environment.ts";

interface PoolOptions extends KeyringOptions {
  /** Told when cooldowns cannot be stored. */
  readonly warn?: (text: string) => void;
}

/** `reset` ends the cooldowns of these profiles. */
type ResettablePool = ProfilePool & { reset(profileIds: readonly string[]): Promise<void> };

export function createProfilePool(options: PoolOptions): ResettablePool {
  const keyring = new Keyring(options);
  const cooldowns = new Cooldowns(options, options.warn ?? (() => {}));
  /** The fingerprint that each profile last signed with: a failure is that key's, even if it was replaced since. */
  const signedWith = new Map<string, string>();
  const lastTurn = new Map<string, number>();
  let turns = 0;

  const fingerprintOf = (id: string) => signedWith.get(id) ?? keyring.available.byId.get(id)?.fingerprint ?? "";

  /** A key that is missing may since have been put in the environment. */
  async function load(suffices: (available: AvailableProfiles) => boolean): Promise<AvailableProfiles> {
    const available = await keyring.load();
    return suffices(available) ? available : keyring.rebuild();
  }

  /** The cooldown that bars the member from this model, and the name that it is kept under. */
  function standing(member: AvailableProfile, model: ModelSpec, now: number): { scope: string; cooldown?: Cooldown } {
    const records = cooldowns.of(member.fingerprint);
    const general = records?.[ALL_MODELS];
    if (isCooling(general, now)) return { scope: ALL_MODELS, cooldown: general };
    return { scope: model.ref, cooldown: records?.[model.ref] };
  }

  function inTurn(members: readonly AvailableProfile[], prefer: string | undefined): AvailableProfile[] {
    const rank = (member: AvailableProfile) => (member.id === prefer ? -1 : member.rank);
    return members.toSorted((a, b) => rank(a) - rank(b) || (lastTurn.get(a.id) ?? 0) - (lastTurn.get(b.id) ?? 0));
  }

  /** Of all who find a probe due, in any process, one moves `triedAt` on and gets it. */
  function claimProbe({ fingerprint }: AvailableProfile, scope: string, due: Cooldown, now: number): Promise<boolean> {
    return cooldowns.change(fingerprint, scope, (latest) =>
      latest?.triedAt === due.triedAt ? { ...latest, triedAt: now } : latest,
    );
  }

  function statusOf({ id, profile, source, fingerprint }: AvailableProfile): ProfileStatus {
    const cooling = Object.entries(cooldowns.of(fingerprint) ?? {})
      .filter(([, cooldown]) => isCooling(cooldown, Date.now()))
      .map(([model, { reason, until }]) => ({ ...(model !== ALL_MODELS && { model }), reason, until }));
    return { id, provider: profile.provider, type: profile.type, source, cooldowns: cooling };
  }

  return {
    providers: async () => (await load(({ providers }) => providers.length > 0)).providers,

    async choose(model, { prefer, tried }) {
      const members = (await load(({ byProvider }) => byProvider.has(model.provider))).byProvider.get(model.provider);
      await cooldowns.load();
      for (;;) {
        const now = Date.now();
        const candidates = inTurn(members ?? [], prefer).map((member) => ({
          member,
          tried: tried.includes(member.id),
          ...standing(member, model, now),
        }));
        const next = nextCandidate(candidates, now);
        if (!next) return whyUnusable(candidates.flatMap(({ cooldown }) => cooldown ?? []));
        const { member, scope, cooldown } = next;
        if (cooldown && isCooling(cooldown, now) && !(await claimProbe(member, scope, cooldown, now))) continue;
        lastTurn.set(member.id, ++turns);
        return { profileId: member.id };
      }
    },

    failedSince(profileId, model, time) {
      const member = keyring.available.byId.get(profileId);
      const now = Date.now();
      const cooldown = member && standing(member, model, now).cooldown;
      return cooldown !== undefined && cooldown.since >= time && isCooling(cooldown, now);
    },

    async credential(profileId, model) {
      if (!keyring.available.byId.has(profileId)) await keyring.load();
      signedWith.delete(profileId);
      const member = await keyring.usable(profileId);
      if (member.profile.provider !== model.provider) {
        throw new ReactorError("auth", `The profile ${profileId} is not for the provider "${model.provider}".`);
      }
      signedWith.set(profileId, member.fingerprint);
      return keyring.credential(member);
    },

    async refresh(profileId, refused) {
      const member = (await keyring.load()).byId.get(profileId);
      if (member?.profile.type !== "oauth") return false;
      try {
        if (member.profile.access === refused.apiKey) await keyring.renew(member, member.profile);
        return true;
      } catch (error) {
        if (error instanceof ReactorError && error.code === "auth") return false;
        throw error;
      }
    },

    async failed(profileId, model, failure) {
      const now = Date.now();
      const fingerprint = fingerprintOf(profileId);
      // A 403 is often about one model, which is no reason to lock the key out of the others.
      const scope = failure.reason === "auth" && failure.status !== 403 ? ALL_MODELS : model.ref;
      if (fingerprint) await cooldowns.change(fingerprint, scope, (previous) => afterFailure(previous, failure, now));
    },

    async succeeded(profileId, model, startedAt) {
      const fingerprint = fingerprintOf(profileId);
      if (!cooldowns.of(fingerprint)) return;
      const clear = (scope: string) =>
        cooldowns.change(fingerprint, scope, (previous) => afterSuccess(previous, startedAt));
      await Promise.all([clear(model.ref), clear(ALL_MODELS)]);
    },

    async status() {
      const { byProvider } = await keyring.load();
      await cooldowns.load();
      return [...byProvider.values()].flatMap((members) => members.toSorted((a, b) => a.rank - b.rank)).map(statusOf);
    },

    async reset(profileIds) {
      const { byId } = await keyring.load();
      await cooldowns.clear(profileIds.flatMap((id) => byId.get(id)?.fingerprint ?? []));
    },

    redact: (text) => keyring.redactor.redact(text),
  };
}
