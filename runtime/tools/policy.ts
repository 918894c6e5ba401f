// Which tools a run may use. Each layer can only take tools away, and a denial wins.
import type { ToolPolicy, ToolsConfig } from "../config/tools.ts";
import type { ModelSpec } from "../models/model.ts";

const SESSION_TOOLS = ["sessions_list", "sessions_history", "sessions_send", "session_status"];

const GROUPS = new Map([
  ["group:fs", ["read", "write", "edit", "apply_patch"]],
  ["group:runtime", ["exec", "process"]],
  ["group:web", ["web_search", "web_fetch"]],
  ["group:memory", ["memory_search", "memory_get"]],
  ["group:sessions", [...SESSION_TOOLS, "sessions_spawn"]],
  ["group:ui", ["browser", "canvas"]],
  ["group:automation", ["cron", "gateway"]],
  ["group:messaging", ["message"]],
  ["group:nodes", ["nodes"]],
  ["group:media", ["image"]],
]);

const ALIASES = new Map([
  ["bash", "exec"],
  ["apply-patch", "apply_patch"],
]);

const PROFILES = {
  minimal: ["session_status"],
  messaging: ["message", ...SESSION_TOOLS],
  coding: ["group:fs", "group:runtime", "group:web", "group:memory", "group:sessions", "cron", "image"],
  full: ["*"],
};

export interface PolicyInputs {
  readonly global: ToolsConfig;
  readonly agent?: ToolPolicy;
  /** The agent's `toolPolicy` option. */
  readonly inCode?: ToolPolicy;
  /** Whether the agent is `main` or one of `agents.list`, and not only described in code. */
  readonly isConfigured: boolean;
  readonly group?: ToolPolicy;
  readonly model: Pick<ModelSpec, "provider" | "id" | "ref">;
  readonly sandboxed: boolean;
  readonly isOwner: boolean;
  readonly toolsAllow?: readonly string[];
}

interface Candidate {
  readonly name: string;
  readonly ownerOnly?: boolean;
  /** The host asked for it by adding it, so no profile need list it. */
  readonly inEveryProfile?: boolean;
  /** The host gave it in code, so even an agent with no profile has it. */
  readonly isGivenInCode?: boolean;
}

type Layer = Pick<ToolPolicy, "profile" | "alsoAllow" | "deny"> & { readonly allow?: readonly string[] };

/** An agent that is only described in code has none until somebody names one. */
export function profileOf(inputs: Pick<PolicyInputs, "global" | "agent" | "inCode" | "isConfigured">) {
  const { global, agent, inCode, isConfigured } = inputs;
  return inCode?.profile ?? agent?.profile ?? global.profile ?? (isConfigured ? "coding" : undefined);
}

export function toolPolicy(inputs: PolicyInputs): (tool: Candidate) => boolean {
  const { global, agent = {}, inCode = {}, group = {}, model } = inputs;
  const ofAgent: ToolPolicy[] = [global, agent, inCode];
  const scopes = [...ofAgent, group];
  const forProvider = ({ byProvider = {} }: ToolPolicy) =>
    Object.entries(byProvider)
      .filter(([key]) => [model.provider, model.ref].some((name) => name.toLowerCase() === key.toLowerCase()))
      .map(([, layer]) => layer);

  const profile = profileOf(inputs);
  const layers: Layer[] = [
    { profile, alsoAllow: ofAgent.flatMap(({ alsoAllow = [] }) => alsoAllow) },
    ...scopes.flatMap(forProvider),
    ...ofAgent.map((policy) => ({ ...policy, profile: undefined })),
    group,
    ...(inputs.sandboxed ? scopes.map(({ sandbox }) => sandbox?.tools ?? {}) : []),
    { allow: inputs.toolsAllow },
  ];
  return (tool) =>
    (inputs.isOwner || !tool.ownerOnly) &&
    (profile !== undefined || tool.isGivenInCode || isListed(inCode.alsoAllow ?? [], tool.name)) &&
    layers.every((layer) => admits(layer, tool));
}

/** Whether any of the policies has every call of the tool wait for a person. */
export function asksFor(policies: readonly (ToolPolicy | undefined)[], name: string): boolean {
  return policies.some((policy) => restricts(policy?.ask ?? [], name));
}

/** A patch can do all that `write` can, so restricting `write` would otherwise restrict nothing. */
function restricts(entries: readonly string[], name: string): boolean {
  return isListed(entries, name) || (name === "apply_patch" && isListed(entries, "write"));
}

function admits({ profile, allow, alsoAllow = [], deny = [] }: Layer, { name, inEveryProfile }: Candidate): boolean {
  if (restricts(deny, name)) return false;
  if (isListed(alsoAllow, name)) return true;
  return (!profile || inEveryProfile || isListed(PROFILES[profile], name)) && (!allow || isListed(allow, name));
}

function isListed(entries: readonly string[], toolName: string): boolean {
  const name = toolName.toLowerCase();
  return entries.some((written) => {
    const entry = written.trim().toLowerCase();
    if (ALIASES.get(entry) === name || GROUPS.get(entry)?.includes(name)) return true;
    const pattern = entry.replace(/\*+|\W/g, (sign) => (sign.startsWith("*") ? ".*" : `\\${sign}`));
    return new RegExp(`^${pattern}$`).test(name);
  });
}

/** A misspelt group in a `deny` list would deny nothing, silently. */
export function unknownGroups(policy: ToolPolicy | undefined): string[] {
  const layers = [policy, policy?.sandbox?.tools, ...Object.values(policy?.byProvider ?? {})];
  return layers
    .flatMap((layer) => [...(layer?.allow ?? []), ...(layer?.alsoAllow ?? []), ...(layer?.deny ?? [])])
    .concat(policy?.ask ?? [])
    .filter((entry) => /^group:/i.test(entry) && !GROUPS.has(entry.trim().toLowerCase()));
}

/** `apply_patch` is for the models that were trained on its format, whoever serves them. */
export function writesPatches(model: PolicyInputs["model"], { exec: { applyPatch } }: ToolsConfig): boolean {
  if (!applyPatch.enabled) return false;
  if (applyPatch.allowModels)
    return isListed(applyPatch.allowModels, model.id) || isListed(applyPatch.allowModels, model.ref);
  return /^(azure-)?openai(-codex|-responses)?$/.test(model.provider) || /(^|\/)(gpt-|codex|o\d+(-|$))/i.test(model.id);
}
