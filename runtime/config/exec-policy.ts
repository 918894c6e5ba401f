// OpenClaw's switches for commands, said as the tool policy says them.
import type { Config } from "./schema.ts";
import type { ExecPolicy, ToolPolicy } from "./tools.ts";

const MODES = {
  deny: { security: "deny", ask: "off" },
  allowlist: { security: "allowlist", ask: "off" },
  ask: { security: "allowlist", ask: "on-miss" },
  auto: { security: "allowlist", ask: "on-miss" },
  full: { security: "full", ask: "off" },
} as const;

/** No command is ever on a list of approved ones here, so each is a miss. An agent can tighten the rule, not lift it. */
export function applyExecPolicy({ tools, agents }: Config): void {
  const global = longForm(tools.exec);
  tighten(tools, global);
  for (const { tools: own } of agents.list) {
    if (!own?.exec) continue;
    const { security = global.security, ask = global.ask } = longForm(own.exec);
    tighten(own, { security, ask });
  }
}

function longForm({ mode, security, ask }: ExecPolicy): ExecPolicy {
  const implied = mode && MODES[mode];
  return { security: mode === "deny" ? mode : (security ?? implied?.security), ask: ask ?? implied?.ask };
}

function tighten(policy: ToolPolicy, { security, ask = "off" }: ExecPolicy): void {
  if (security === "deny" || (security === "allowlist" && ask === "off")) {
    policy.deny = [...(policy.deny ?? []), "exec", "process", "nodes"];
  } else if (ask === "always" || (ask === "on-miss" && security !== "full")) {
    policy.ask = [...(policy.ask ?? []), "exec", "nodes"];
  }
}
