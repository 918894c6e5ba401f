import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { runEmbeddedPiAgent } from "../../../runtime/index.ts";
import { startProvider } from "../../support/bot.ts";
import { scratch } from "../../support/scratch.ts";

/** The parameters of a usual call. `config` is laid over the configuration, and `ask` lays more over the rest. */
export async function embed({ config = {}, ...options }: any = {}) {
  const provider = await startProvider(options);
  const params = {
    sessionId: "user-123",
    sessionKey: "main:whatsapp:+1234567890",
    sessionFile: join(scratch(), "not-yet", "session.jsonl"),
    workspaceDir: scratch(),
    config: { models: { providers: { anthropic: { baseUrl: provider.url, apiKey: "sk-test" } } }, ...config },
    prompt: "Hello",
    provider: "anthropic",
    model: "claude-sonnet-4-6",
    timeoutMs: 120_000,
    runId: "run-abc",
  };
  async function ask(more: object = {}) {
    const result = await runEmbeddedPiAgent({ ...params, ...more });
    return { result, request: provider.requests.at(-1)!, texts: result.payloads.map(({ text }) => text) };
  }
  return { provider, params, ask };
}

/** A folder whose `auth-profiles.json` has these profiles. */
export function agentDirWith(profiles: object, more: object = {}) {
  const folder = scratch();
  writeFileSync(join(folder, "auth-profiles.json"), JSON.stringify({ version: 1, profiles, ...more }));
  return folder;
}
