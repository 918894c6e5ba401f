// `pi-reactor tui`: hands a runtime to the terminal UI.
import { resolve } from "node:path";
import { filter, map } from "rxjs";
import type { TuiHost } from "../../visualizations/tui/host.ts";
import { runTui } from "../../visualizations/tui/index.ts";
import type { Runtime } from "../api.ts";
import { missingKeyMessage } from "../auth/environment.ts";
import { ReactorError } from "../config/error.ts";
import { expandHome } from "../config/state-dir.ts";
import { contextLimits } from "../context/window.ts";
import type { ModelSpec } from "../models/model.ts";
import { catalogue } from "../pi/catalogue.ts";
import type { AgentServices } from "../session/agents/agent-services.ts";
import { modelChain } from "../session/agents/model-chain.ts";
import { terminalApproval, terminalContext } from "./approvals.ts";
import { openRuntime } from "./cli-runtime.ts";
import { interruption } from "./interruption.ts";
import type { ChatFlags } from "./run.ts";
import { withServices } from "./with-services.ts";

const OWN_FOLDER = "The agent works in a folder of its own. --workspace . gives it this one.";

export async function tui(flags: ChatFlags): Promise<number> {
  if (!process.stdin.isTTY || !process.stdout.isTTY) {
    throw new ReactorError("usage", 'The terminal UI needs a terminal. In a script, use: pi-reactor run "Hello".');
  }
  const agentId = flags.agent ?? "main";
  // The runtime that runs the sessions gives the same warnings.
  const ignore = () => {};
  return withServices(flags, ignore, async (services) => {
    const runtime = await openRuntime(flags);
    try {
      if (flags.workspace) runtime.agent(agentId, { workspace: flags.workspace });
      const agent = services.agent(agentId);
      const workspace = flags.workspace ?? agent.settings.workspace;
      await runTui(hostOf(runtime, agent, flags), {
        sessionKey: flags.session ?? "tui",
        model: flags.model,
        thinkLevel: flags.think,
        notes: [
          workspace ? `The agent works in ${resolve(expandHome(workspace))}` : OWN_FOLDER,
          ...(runtime.inspectorUrl ? [`Inspector: ${runtime.inspectorUrl}`] : []),
        ],
        signal: interruption(),
      });
      return 0;
    } finally {
      await runtime.close({ timeoutMs: 0 });
    }
  });
}

function hostOf(runtime: Runtime, services: AgentServices, flags: ChatFlags): TuiHost {
  const context = terminalContext(flags.workspace);
  const agent = runtime.agent(services.id);
  const shown = (model: ModelSpec) => ({
    ref: model.ref,
    contextWindow: contextLimits(model, services.settings).window,
  });
  return {
    context,
    approvals: async () => (await runtime.approvals()).filter(({ agentId }) => agentId === services.id),
    approvals$: runtime.lifecycle$.pipe(
      filter((event) => event.type === "approval"),
      map((event) => event.approval),
    ),
    async decide(id, decision) {
      if ((await terminalApproval(runtime, id)).workspace === context.terminal.workspace)
        return runtime.decide(id, decision);
      throw new ReactorError(
        "usage",
        `That call was made in another workspace. Use: pi-reactor approvals approve ${id}`,
      );
    },
    session: (key) => agent.session(key),
    sessions: () => agent.sessions(),
    async models() {
      const withKeys = await services.profiles.providers();
      return services.models.list().flatMap((model) => (withKeys.includes(model.provider) ? shown(model) : []));
    },
    async model(name) {
      const [model] = await modelChain(services, name, () => {});
      const asked = name === undefined ? model : services.models.resolve(name, await services.profiles.providers());
      if (asked.ref === model.ref) return shown(model);
      throw new ReactorError("missing_key", missingKeyMessage(asked.provider, catalogue, services.config));
    },
    warnings$: runtime.events$.pipe(
      filter((event) => event.type === "notice"),
      filter((event) => event.runId === undefined),
      map((event) => event.notice.text),
    ),
  };
}
