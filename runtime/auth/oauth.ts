import { timeout } from "../async/timeout.ts";
import { messageOf, ReactorError } from "../config/error.ts";
import type { OAuthProfile } from "./credentials.ts";
import type { ProfileStore } from "./profile-store.ts";

export interface LoginDialogue {
  /** The user is to open this address. */
  open(url: string, instructions?: string): void;
  ask(question: string): Promise<string>;
  progress(message: string): void;
  /** A UUID that stays the same for this installation. Only some providers ask for it. */
  deviceId(): string;
}

/** pi's OAuth flows. */
export interface OAuth {
  /** The providers that one can log in to. */
  providers(): Promise<readonly string[]>;
  login(provider: string, dialogue: LoginDialogue): Promise<OAuthProfile>;
  refresh(profile: OAuthProfile, signal: AbortSignal): Promise<OAuthProfile>;
  /** The account's own address, where it has one. */
  baseUrl(profile: OAuthProfile): Promise<string | undefined>;
}

/** Other processes wait for the lock meanwhile, and pi sets no limit of its own. */
const REFRESH_TIMEOUT_MS = 30_000;

/** Rejects with the code `auth`. The provider's answer may hold tokens, so nothing that looks like one is quoted. */
export async function refreshTokens(oauth: OAuth, id: string, profile: OAuthProfile): Promise<OAuthProfile> {
  try {
    return await timeout(oauth.refresh(profile, AbortSignal.timeout(REFRESH_TIMEOUT_MS)), {
      ms: REFRESH_TIMEOUT_MS,
      ref: true,
    });
  } catch (error) {
    const [firstLine = ""] = messageOf(error).split(/\n|; stack=/);
    const why = firstLine.replaceAll(profile.refresh, "[redacted]").replace(/[\w.~+=-]{32,}/g, "[redacted]");
    throw new ReactorError(
      "auth",
      `The login of ${id} could not be refreshed (${why.slice(0, 400)}). ` +
        `If this goes on, run "pi-reactor auth login ${profile.provider}".`,
    );
  }
}

/**
 * Refreshes under the lock that all processes honour, and resolves once the new tokens are synced. A refresh token
 * works once, so whoever comes second takes the tokens that the first one stored.
 */
export async function refreshStored(
  store: ProfileStore,
  oauth: OAuth,
  id: string,
  stale: OAuthProfile,
  fromFile: boolean,
): Promise<void> {
  await store.shared.update(async (file) => {
    const copies = [file.profiles[id], (await store.local.read()).profiles[id], fromFile ? undefined : stale];
    const [latest] = copies.filter((copy) => copy?.type === "oauth").sort((a, b) => b.expires - a.expires);
    // With no copy left, it was removed or replaced meanwhile, and must not come back.
    if (!latest || (latest.access !== stale.access && latest.expires > Date.now())) return file;
    return { ...file, profiles: { ...file.profiles, [id]: await refreshTokens(oauth, id, latest) } };
  });
}
