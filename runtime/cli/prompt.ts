// `pi-reactor prompt`: what the model is told before the conversation, and what that costs.
import { printable } from "../../visualizations/printable.ts";
import { configuredChannels } from "../channels/configured.ts";
import { defaultAgentOf } from "../config/agent-settings.ts";
import { hasCode, ReactorError } from "../config/error.ts";
import type { Config } from "../config/schema.ts";
import { estimateTokens } from "../context/window.ts";
import type { ModelSpec } from "../models/model.ts";
import type { AgentServices } from "../session/agents/agent-services.ts";
import { modelChain } from "../session/agents/model-chain.ts";
import { type Briefing, brief } from "../session/answer/briefing.ts";
import { isOwner, originOf, requestOf } from "../session/run/request.ts";
import { preferencesOf } from "../stores/chat-preferences.ts";
import type { RunOptions } from "../stores/run.ts";
import type { Stores } from "../stores/stores.ts";
import { type GatewayControl, gatewayTool } from "../tools/gateway.ts";
import type { NodeHub } from "../tools/nodes/hub.ts";
import { nodesTool } from "../tools/nodes/nodes-tool.ts";
import { printJson, printNote } from "./output.ts";
import type { StoreFlags } from "./stored-session.ts";
import { printTable } from "./table.ts";
import { type Additions, type Services, withServices } from "./with-services.ts";

interface PromptFlags extends StoreFlags {
  readonly session?: string;
  readonly channel?: string;
  /** False leaves out what `serve` adds. */
  readonly gateway?: boolean;
  readonly workspace?: string;
  readonly model?: string;
  readonly mode?: RunOptions["promptMode"];
  /** Leaves out the prompt's text. */
  readonly sizes?: boolean;
  readonly json?: boolean;
}

/** Stands in where there is no key, so that a prompt can be looked at before one is bought. */
const ASSUMED_PROVIDER = "anthropic";
/** For a user's message among heartbeats and scheduled runs. */
const RUNS_SEARCHED = 100;

export function prompt(flags: PromptFlags): Promise<number> {
  return withServices(
    flags,
    printNote,
    (services) => show(services, flags),
    flags.gateway ? gatewayAdditions : undefined,
  );
}

/** The tools are only described, so nothing stands behind them. A gateway's own do not reach a cluster's workers. */
async function gatewayAdditions(config: Config): Promise<Additions> {
  const hasToken = config.gateway.auth.token ?? process.env.PI_REACTOR_GATEWAY_TOKEN?.trim();
  const builtins = [gatewayTool({} as GatewayControl), ...(hasToken ? [nodesTool({} as NodeHub)] : [])];
  return { channels: await configuredChannels(config), builtins: config.cluster.databaseUrl ? [] : builtins };
}

async function show(services: Services, flags: PromptFlags): Promise<number> {
  const agentId = flags.agent ?? ((flags.gateway && defaultAgentOf(services.config)) || "main");
  const agent = services.agent(agentId, flags.workspace ? { workspace: flags.workspace } : undefined);
  const { model, systemPrompt, ...briefing } = await briefingOf(agent, services.stores, flags);
  const sections = briefing.sections.map(({ name, text }) => ({ name, ...sizeOf(text) }));
  const tools = briefing.tools.map(({ name, description, parameters }) => ({
    name,
    ...sizeOf(JSON.stringify({ name, description, parameters })),
  }));
  const totals = { prompt: sizeOf(systemPrompt), tools: sum(tools) };
  const total = sum([totals.prompt, totals.tools]);
  if (flags.json) {
    printJson({ model: model.ref, systemPrompt, sections, tools, total });
    return 0;
  }
  if (!flags.sizes) console.log(`${printable(systemPrompt)}\n`);
  const row = (kind: string, name: string, { bytes, tokens }: Size) => [
    ...[kind, name, bytes.toLocaleString("en"), tokens.toLocaleString("en")],
    `${Math.round((100 * bytes) / (total.bytes || 1))}%`,
  ];
  const numbers = ["BYTES", "~TOKENS", "SHARE"];
  const rows = [
    ...sections.map((section) => row("section", section.name, section)),
    ...tools.map((tool) => row("tool", tool.name, tool)),
    [],
    row("total", "system prompt", totals.prompt),
    row("total", "tool schemas", totals.tools),
    row("total", `for ${model.ref}`, total),
  ];
  printTable([["PART", "NAME", ...numbers], ...rows], numbers);
  return 0;
}

/** As for the session's last message, or else for an owner's direct message. */
async function optionsOf(agent: AgentServices, stores: Stores, key: string, flags: PromptFlags): Promise<RunOptions> {
  const address = { agentId: agent.id, key };
  const runs = flags.session === undefined ? [] : await stores.session(address).inbox.recent(RUNS_SEARCHED);
  const last = runs.findLast(({ request }) => (request.trigger ?? "user") === "user")?.request;
  const known = agent.channels.map(({ id }) => id);
  if (flags.channel !== undefined && !known.includes(flags.channel)) {
    const choice = known.join(", ") || "none";
    throw new ReactorError(
      "invalid_argument",
      `The channel "${flags.channel}" is not configured. These are: ${choice}.`,
    );
  }
  if (last && flags.channel === undefined) {
    const { model = last.model } = await preferencesOf(stores, address).read();
    return { ...last, model };
  }
  const channel = flags.channel ?? known[0];
  return channel === undefined ? {} : { chat: { channel, to: key } };
}

async function briefingOf(agent: AgentServices, stores: Stores, flags: PromptFlags): Promise<Briefing> {
  const key = flags.session ?? "prompt";
  const options = await optionsOf(agent, stores, key, flags);
  const request = requestOf({ agentId: agent.id, key }, false, "", {
    ...options,
    promptMode: flags.mode ?? options.promptMode,
  });
  const unused = () => {
    throw new Error("No tool is called to show the prompt.");
  };
  return brief(agent, {
    origin: originOf(agent.id, key, request),
    request,
    isOwner: isOwner(request),
    model: await modelOf(agent, flags.model ?? request.model),
    workspace: await agent.toolbox.workspace(key),
    noteSent: unused,
    askVision: unused,
  });
}

async function modelOf(agent: AgentServices, name: string | undefined): Promise<ModelSpec> {
  if (name !== undefined) return agent.models.resolve(name, await agent.profiles.providers());
  try {
    return (await modelChain(agent, undefined, printNote))[0];
  } catch (error) {
    const [model] = hasCode(error, "missing_key") ? agent.models.chain(undefined, [ASSUMED_PROVIDER]) : [];
    if (!model) throw error;
    return model;
  }
}

type Size = ReturnType<typeof sizeOf>;

function sizeOf(text: string) {
  return { bytes: Buffer.byteLength(text), tokens: estimateTokens(text) };
}

function sum(sizes: readonly Size[]): Size {
  return sizes.reduce(
    (all, { bytes, tokens }) => ({ bytes: all.bytes + bytes, tokens: all.tokens + tokens }),
    sizeOf(""),
  );
}
