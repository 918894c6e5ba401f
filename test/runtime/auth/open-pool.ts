import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { HostCredentials } from "../../../runtime/auth/credentials.ts";
import type { OAuth } from "../../../runtime/auth/oauth.ts";
import { createProfilePool } from "../../../runtime/auth/profiles.ts";
import { parseConfig } from "../../../runtime/config/load.ts";
import type { ConfigInput } from "../../../runtime/config/schema.ts";
import { catalogue } from "../../../runtime/pi/catalogue.ts";
import { oauth } from "../../../runtime/pi/oauth.ts";
import { openFileStores } from "../../../runtime/stores/files/file-stores.ts";
import type { Stores } from "../../../runtime/stores/stores.ts";

export const [sonnet, haiku] = ["claude-sonnet-4-6", "claude-haiku-4-5"].map(
  (id) => catalogue.models("anthropic").find((model) => model.id === id)!,
) as [any, any];

export const agentDir = (stateDir: string, agentId = "main") => join(stateDir, "agents", agentId, "agent");

export const apiKey = (key: string, provider = "anthropic") => ({ type: "api_key" as const, provider, key });

export function writeProfiles(stateDir: string, profiles: object | string): string {
  const file = join(agentDir(stateDir), "auth-profiles.json");
  mkdirSync(agentDir(stateDir), { recursive: true });
  writeFileSync(file, typeof profiles === "string" ? profiles : JSON.stringify({ version: 1, profiles }));
  return file;
}

interface Options {
  config?: ConfigInput;
  host?: HostCredentials;
  agentId?: string;
  refresh?: OAuth["refresh"];
  stores?: Pick<Stores, "document">;
  warn?: (text: string) => void;
}

/** Two pools on one folder share only its files, as two processes do. */
export async function openPool(stateDir: string, { config = {}, agentId = "main", refresh, ...rest }: Options = {}) {
  return createProfilePool({
    agentId,
    agentDir: agentDir(stateDir, agentId),
    config: parseConfig(config).config,
    stores: await openFileStores(stateDir),
    catalogue,
    oauth: { ...oauth, refresh: refresh ?? oauth.refresh },
    ...rest,
  });
}
