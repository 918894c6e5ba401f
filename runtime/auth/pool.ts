import type { Failure, FailureReason } from "../../machines/failure.ts";
import type { ModelSpec } from "../models/model.ts";

/** What one model call is signed with. It never leaves the call. */
export interface Credential {
  readonly apiKey: string;
  /** Set where the account decides the address, as with GitHub Copilot. */
  readonly baseUrl?: string;
}

type ProfileChoice =
  | { readonly profileId: string }
  /** Why none can be used, and when the first rate limit, if there is one, runs out. */
  | { readonly profileId?: undefined; readonly reason: FailureReason; readonly resetAt?: number };

export interface ProfileStatus {
  readonly id: string;
  readonly provider: string;
  readonly type: "api_key" | "token" | "oauth";
  readonly source: "file" | "config" | "environment" | "host";
  /** `model` is left out where the profile is disabled for all of them. */
  readonly cooldowns: readonly { readonly model?: string; readonly reason: FailureReason; readonly until: number }[];
}

/** One agent's credentials and their cooldowns, shared by its sessions and by other processes. */
export interface ProfilePool {
  /** The providers that have a credential. */
  providers(): Promise<readonly string[]>;
  /** Takes `prefer` while it is healthy. It may choose a cooling profile as a probe, and never one in `tried`. */
  choose(model: ModelSpec, options: { prefer?: string; tried: readonly string[] }): Promise<ProfileChoice>;
  /** Whether the profile has failed since `time`, for this model. Answered from memory. */
  failedSince(profileId: string, model: ModelSpec, time: number): boolean;
  /** Refreshes an expired OAuth token first. Rejects with the code `auth` if the credential cannot be used. */
  credential(profileId: string, model: ModelSpec): Promise<Credential>;
  /** Replaces an OAuth token that the provider refused. False if the profile is not OAuth or the refresh failed. */
  refresh(profileId: string, refused: Credential): Promise<boolean>;
  /** Cools or disables the profile. It takes effect in this process at once, and resolves when it is stored. */
  failed(profileId: string, model: ModelSpec, failure: Failure): Promise<void>;
  /** Clears a cooldown that began before the call did. Costs nothing for a healthy profile. */
  succeeded(profileId: string, model: ModelSpec, startedAt: number): Promise<void>;
  status(): Promise<readonly ProfileStatus[]>;
  /** Replaces every secret that the pool knows. */
  redact(text: string): string;
}
