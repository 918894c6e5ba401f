import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { Config } from "../config/schema.ts";
import type { Catalogue } from "../models/catalogue.ts";

/**
 * Providers whose variable is not `<PROVIDER>_API_KEY`. pi would also hand `GITHUB_TOKEN` and `GH_TOKEN` to Copilot,
 * but those are nearly always set for something else.
 */
const KEY_VARIABLES = new Map([
  ["anthropic", ["ANTHROPIC_API_KEY", "ANTHROPIC_OAUTH_TOKEN"]],
  ["google", ["GEMINI_API_KEY", "GOOGLE_API_KEY"]],
  ["google-vertex", ["GOOGLE_CLOUD_API_KEY"]],
  ["amazon-bedrock", ["AWS_BEARER_TOKEN_BEDROCK"]],
  ["azure", ["AZURE_OPENAI_API_KEY"]],
  ["github-copilot", ["COPILOT_GITHUB_TOKEN"]],
  ["vercel-ai-gateway", ["AI_GATEWAY_API_KEY"]],
  ["moonshotai", ["MOONSHOT_API_KEY"]],
  ["moonshotai-cn", ["MOONSHOT_API_KEY"]],
  ["kimi-coding", ["KIMI_API_KEY"]],
  ["huggingface", ["HF_TOKEN"]],
  ["opencode-go", ["OPENCODE_API_KEY"]],
  ["cloudflare-workers-ai", ["CLOUDFLARE_API_KEY"]],
  ["cloudflare-ai-gateway", ["CLOUDFLARE_API_KEY"]],
  ["qwen-token-plan", ["QWEN_TOKEN_PLAN_API_KEY", "QWEN_TOKEN_PLAN_TEAM_API_KEY"]],
  ["qwen-token-plan-cn", ["QWEN_TOKEN_PLAN_CN_API_KEY", "QWEN_TOKEN_PLAN_TEAM_CN_API_KEY"]],
  ["openai-codex", []],
]);

const BASE_URL_VARIABLES = new Map([
  ["anthropic", "ANTHROPIC_BASE_URL"],
  ["openai", "OPENAI_BASE_URL"],
]);

export const readVariable = (name: string, config: Config) =>
  (process.env[name] || config.env[name])?.trim() || undefined;

function keyVariables(provider: string): readonly string[] {
  return KEY_VARIABLES.get(provider) ?? [`${provider.toUpperCase().replace(/\W/g, "_")}_API_KEY`];
}

/** The provider's keys, from `NAME`, then `NAME_1`, `NAME_2` and so on, then the list in `NAMES`. */
export function keysFromEnvironment(provider: string, config: Config): string[] {
  const keys = keyVariables(provider).flatMap((name) => {
    const found = [readVariable(name, config), readVariable(`${name}_1`, config)];
    for (let n = 2; readVariable(`${name}_${n}`, config); n++) found.push(readVariable(`${name}_${n}`, config));
    return [...found, ...(readVariable(`${name}S`, config)?.split(/[\s,;]+/) ?? [])];
  });
  return [...new Set(keys)].filter((key) => key !== undefined).filter(Boolean);
}

/** Whether the provider's SDK will find credentials by itself. It reads only the process's own variables. */
export function hasCloudCredentials(provider: string): boolean {
  const { env } = process;
  if (provider === "amazon-bedrock") {
    const role = env.AWS_CONTAINER_CREDENTIALS_RELATIVE_URI || env.AWS_CONTAINER_CREDENTIALS_FULL_URI;
    const keys = env.AWS_ACCESS_KEY_ID && env.AWS_SECRET_ACCESS_KEY;
    return Boolean(env.AWS_PROFILE || keys || role || env.AWS_WEB_IDENTITY_TOKEN_FILE);
  }
  if (provider !== "google-vertex" || !env.GOOGLE_CLOUD_LOCATION) return false;
  const file =
    env.GOOGLE_APPLICATION_CREDENTIALS || join(homedir(), ".config/gcloud/application_default_credentials.json");
  return Boolean(env.GOOGLE_CLOUD_PROJECT || env.GCLOUD_PROJECT) && existsSync(file);
}

/** Where the vendor's own SDK would send a key from the environment, if not to the vendor. */
export function baseUrlFromEnvironment(provider: string, config: Config): string | undefined {
  const name = BASE_URL_VARIABLES.get(provider);
  const url = name && readVariable(name, config)?.replace(/\/$/, "");
  return url && !/^https:\/\/api\.(openai|anthropic)\.com(\/v1)?$/.test(url) ? url : undefined;
}

/** Says what to set so that this provider, or any at all, can be called. */
export function missingKeyMessage(provider: string | undefined, catalogue: Catalogue, config?: Config): string {
  if (provider === undefined) {
    return (
      "No provider key was found. Set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY, " +
      'or run "pi-reactor auth add <provider>". For a local server, set OPENAI_BASE_URL (such as ' +
      "http://127.0.0.1:11434/v1)."
    );
  }
  if (config?.auth.order[provider]) {
    return (
      `No key was found for the provider "${provider}": only the profiles in auth.order.${provider} may be used, ` +
      'and none of them exists. Add one with "pi-reactor auth add", or correct that list.'
    );
  }
  const [variable] = keyVariables(provider);
  const store = variable
    ? `Set ${variable}, or run "pi-reactor auth add ${provider}"`
    : `Run "pi-reactor auth login ${provider}"`;
  const configure = catalogue.providers.includes(provider) ? "" : `, or set models.providers.${provider}.apiKey`;
  return `No key was found for the provider "${provider}". ${store}${configure}.`;
}
