import { z } from "zod";
import { ReactorError } from "../config/error.ts";
import { referencedVariable } from "../config/openclaw.ts";
import { type Path, problemsOf, showProblem } from "../config/problem.ts";
import { isRecord } from "../config/values.ts";

const secret = z.string().trim().min(1);
const provider = z.string().min(1);

/** OpenClaw's pointer to a secret that is kept elsewhere. */
const reference = z.looseObject({ source: z.string(), id: z.string() });

const required = (name: string) => ({ path: [name], error: "this string is required" });

/** Loose, so that what a provider or another program keeps beside a profile survives our writing it back. */
export const profileSchema = z.discriminatedUnion(
  "type",
  [
    z
      .looseObject({ type: z.literal("api_key"), provider, key: secret.optional(), keyRef: z.unknown().optional() })
      .refine(({ key, keyRef }) => key ?? reference.safeParse(keyRef).success, required("key")),
    z
      .looseObject({
        type: z.literal("token"),
        provider,
        token: secret.optional(),
        tokenRef: z.unknown().optional(),
        expires: z.number().optional(),
      })
      .refine(({ token, tokenRef }) => token ?? reference.safeParse(tokenRef).success, required("token")),
    z.looseObject({ type: z.literal("oauth"), provider, access: secret, refresh: secret, expires: z.number() }),
  ],
  { error: 'expected a profile whose type is "api_key", "token" or "oauth"' },
);

/** A credential as `auth-profiles.json` holds it. `expires` is in epoch milliseconds. */
export type Profile = z.output<typeof profileSchema>;

export type OAuthProfile = Extract<Profile, { type: "oauth" }>;

/** One key or several by provider, profiles by id, or the whole content of an `auth-profiles.json`. */
export type HostCredentials =
  | Readonly<Record<string, string | readonly string[] | Profile>>
  | { readonly version?: number; readonly profiles: Readonly<Record<string, Profile>> };

/** What signs a call. Empty while it is only referred to. */
export function secretOf(profile: Profile): string {
  if (profile.type === "api_key") return profile.key ?? "";
  return profile.type === "token" ? (profile.token ?? "") : profile.access;
}

/** Beside a secret of the profile's own, a reference means nothing. */
export function referenceOf(profile: Profile): z.output<typeof reference> | undefined {
  if (profile.type === "oauth" || secretOf(profile)) return undefined;
  return reference.safeParse(profile.type === "api_key" ? profile.keyRef : profile.tokenRef).data;
}

/** A copy with the secret that it refers to, if that is in a variable. Nothing is run or opened to find one. */
export function withSecret(profile: Profile, variable: (name: string) => string | undefined): Profile {
  const name = referencedVariable(referenceOf(profile));
  const value = name && variable(name);
  return value ? { ...profile, [profile.type === "api_key" ? "key" : "token"]: value } : profile;
}

/** `anthropic:env`, `anthropic:env-2` and so on. */
export function numberedProfiles(provider: string, label: string, keys: readonly string[]): [string, Profile][] {
  return keys.map((key, index) => [
    `${provider}:${label}${index === 0 ? "" : `-${index + 1}`}`,
    { type: "api_key", provider, key },
  ]);
}

/** A host's credentials may come from its tenants, who must not be able to name a variable of the host's. */
const literalProfile = profileSchema.refine(
  secretOf,
  "the key itself is required: only auth-profiles.json may refer to one",
);

/** An empty key is refused, not skipped: the agent would fall back on somebody else's. */
export function hostProfiles(host: HostCredentials): [string, Profile][] {
  const check = <T>(schema: z.ZodType<T>, value: unknown, path: Path): T => {
    const { data, error } = schema.safeParse(value);
    if (!error) return data;
    const problems = problemsOf(error.issues, ["auth", ...path]).map(showProblem);
    throw new ReactorError("invalid_config", `Invalid credentials for an agent: ${problems.join("; ")}`);
  };
  const given = check(z.record(z.string(), z.unknown()), host, []);
  return Object.entries(isRecord(given.profiles) ? given.profiles : given).flatMap(([name, value]) => {
    if (isRecord(value)) return [[name, check(literalProfile, value, [name])] as const];
    const keys = Array.isArray(value) ? check(z.array(secret).min(1), value, [name]) : [check(secret, value, [name])];
    return numberedProfiles(name, "host", keys);
  });
}
