// `pi-reactor auth add | login | list | remove | reset`. A running host notices each change by itself.
import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline/promises";
import { duration } from "../../visualizations/figures.ts";
import { printableLine } from "../../visualizations/printable.ts";
import { knownProviders } from "../auth/available-profiles.ts";
import { type Profile, secretOf } from "../auth/credentials.ts";
import { missingKeyMessage } from "../auth/environment.ts";
import type { ProfileStatus } from "../auth/pool.ts";
import { ReactorError } from "../config/error.ts";
import { currentProvider } from "../config/renamed-providers.ts";
import { closest } from "../config/spelling.ts";
import { catalogue } from "../pi/catalogue.ts";
import { oauth } from "../pi/oauth.ts";
import { printJson, printNote, printReply } from "./output.ts";
import { readSecret } from "./read-secret.ts";
import type { StoreFlags } from "./stored-session.ts";
import { printTable } from "./table.ts";
import { type OpenAgent, withAgent } from "./with-agent.ts";

const say = (text: string) => printReply({ text });

const providerOf = (target: string) => currentProvider(target.split(":")[0] ?? "");

/** `target` is a provider, which gains a profile, or `provider:name`, which is created or replaced. */
export function add(target: string, flags: StoreFlags): Promise<number> {
  return withAgent(flags, async (agent) => {
    const provider = providerOf(target);
    const known = knownProviders(agent.config, catalogue);
    if (!known.includes(provider)) {
      // What was typed is not repeated: it may be the key.
      const nearest = closest(provider, known, 3).join(", ");
      throw new ReactorError("unknown_provider", `Unknown provider. The nearest are ${nearest}.`);
    }
    await agent.store.shared.read();
    return save(agent, target, { type: "api_key", provider, key: await readSecret(`Key for ${provider}:`) });
  });
}

export function login(target: string, flags: StoreFlags): Promise<number> {
  return withAgent(flags, async (agent) => {
    const providers = await oauth.providers();
    if (!providers.includes(providerOf(target))) {
      const remedy = `Log in to one of ${providers.join(", ")}, or store a key with "pi-reactor auth add".`;
      throw new ReactorError("unknown_provider", `That provider has no login. ${remedy}`);
    }
    // A damaged file is to be reported before the user has gone through the login.
    let { deviceId } = await agent.store.shared.read();
    const terminal = createInterface({ input: process.stdin, output: process.stderr });
    terminal.on("SIGINT", () => process.exit(130));
    const inputEnded = new Promise<never>((_, reject) => {
      terminal.once("close", () => reject(new ReactorError("auth", "The input ended before the login did.")));
    });
    inputEnded.catch(() => {});
    try {
      const profile = await oauth.login(providerOf(target), {
        open: (url, instructions) => say(`Open this address in a browser:\n\n  ${url}\n\n${instructions ?? ""}`),
        ask: (question) => Promise.race([inputEnded, terminal.question(`${printableLine(question)} `)]),
        progress: printNote,
        deviceId: () => (deviceId ??= randomUUID()),
      });
      return await save(agent, target.includes(":") ? target : `${target}:login`, profile);
    } finally {
      terminal.close();
      if (deviceId) await agent.store.shared.update((file) => ({ ...file, deviceId }));
    }
  });
}

async function save({ store, pool, config }: OpenAgent, target: string, profile: Profile): Promise<number> {
  const before = await pool.status();
  let id = target;
  await store.shared.update((file) => {
    if (!target.includes(":")) id = nameFor(profile, file.profiles);
    return { ...file, profiles: { ...file.profiles, [id]: profile } };
  });
  await pool.reset([id]);
  say(`Saved ${id}.`);

  const after = new Set((await pool.status()).map((status) => status.id));
  const order = config.auth.order[profile.provider];
  if (order && !after.has(id)) printNote(`It is not used until you add it to auth.order.${profile.provider}.`);
  if (before.some((status) => status.source === "environment" && !after.has(status.id))) {
    printNote(`The environment's key for ${profile.provider} is no longer used.`);
  }
  return 0;
}

/** The name that this secret has already, or else one that is free. */
function nameFor(profile: Profile, profiles: Readonly<Record<string, Profile>>): string {
  const same = (other: Profile) => other.provider === profile.provider && secretOf(other) === secretOf(profile);
  let id = Object.entries(profiles).find(([, other]) => same(other))?.[0];
  for (let n = 1; id === undefined; n++) {
    const name = `${profile.provider}:${n === 1 ? "default" : n}`;
    if (!(name in profiles)) id = name;
  }
  return id;
}

export function list(flags: StoreFlags & { readonly json?: boolean }): Promise<number> {
  return withAgent(flags, async ({ pool, store }) => {
    const profiles = await pool.status();
    if (flags.json) {
      printJson(profiles);
      return 0;
    }
    const stored = { ...(await store.local.read()).profiles, ...(await store.shared.read()).profiles };
    const rows = profiles.flatMap((profile) => {
      const own = stored[profile.id];
      const expired = own?.type === "token" && (own.expires ?? Infinity) <= Date.now();
      const [first = expired ? "expired" : "ready", ...more] = profile.cooldowns.map(describeCooldown);
      return [[profile.id, profile.type, profile.source, first], ...more.map((state) => ["", "", "", state])];
    });
    for (const [id, { type, provider }] of Object.entries(stored)) {
      if (!profiles.some((used) => used.id === id)) rows.push([id, type, "file", `not in auth.order.${provider}`]);
    }
    if (rows.length > 0) printTable([["PROFILE", "TYPE", "SOURCE", "STATE"], ...rows]);
    else printNote(missingKeyMessage(undefined, catalogue));
    return 0;
  });
}

export function describeCooldown({ model, reason, until }: ProfileStatus["cooldowns"][number]): string {
  const time = `${new Date(until).toISOString().slice(0, 19).replace("T", " ")} UTC`;
  const state = reason === "rate_limit" ? "cooling" : "disabled";
  return `${state} (${reason}) for ${model ?? "all models"} until ${time}, in ${duration(until - Date.now())}`;
}

export function remove(id: string, flags: StoreFlags): Promise<number> {
  return withAgent(flags, async ({ pool, store }) => {
    const stored = Object.keys((await store.shared.read()).profiles);
    if (!stored.includes(id)) {
      const source = (await pool.status()).find((profile) => profile.id === id)?.source;
      if (!source) throw noSuchProfile(id, stored);
      const place = source === "file" ? store.file : source === "config" ? "the configuration" : "the environment";
      throw new ReactorError("unknown_profile", `${id} comes from ${place}. Remove it there.`);
    }
    await store.shared.update((file) => {
      const { [id]: _, ...profiles } = file.profiles;
      return { ...file, profiles };
    });
    say(`Removed ${id}.`);
    return 0;
  });
}

/** Ends the cooldowns of one profile, of one provider's, or of all. */
export function reset(target: string | undefined, flags: StoreFlags): Promise<number> {
  return withAgent(flags, async ({ pool }) => {
    const all = await pool.status();
    const chosen = all.filter(({ id, provider }) => target === undefined || target === id || target === provider);
    if (target !== undefined && chosen.length === 0) {
      throw noSuchProfile(
        target,
        all.map(({ id }) => id),
      );
    }
    await pool.reset(chosen.map(({ id }) => id));
    const cooling = chosen.filter(({ cooldowns }) => cooldowns.length > 0).map(({ id }) => id);
    say(cooling.length > 0 ? `Ready again: ${cooling.join(", ")}.` : "Nothing was cooling.");
    return 0;
  });
}

function noSuchProfile(id: string, known: readonly string[]): ReactorError {
  const others = known.length > 0 ? ` Choose from ${known.join(", ")}.` : "";
  return new ReactorError("unknown_profile", `There is no profile ${JSON.stringify(id)}.${others}`);
}
