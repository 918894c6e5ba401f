// `pi-reactor prompt`: what the model is told before the conversation, and what that costs.
import { printable } from "../../visualizations/printable.ts";
import { hasCode } from "../config/error.ts";
import { estimateTokens } from "../context/window.ts";
import type { ModelSpec } from "../models/model.ts";
import type { AgentServices } from "../session/agent-services.ts";
import { type Briefing, brief } from "../session/briefing.ts";
import { modelChain } from "../session/model-chain.ts";
import { originOf, requestOf } from "../session/request.ts";
import type { RunOptions } from "../stores/run.ts";
import { printJson, printNote } from "./output.ts";
import type { StoreFlags } from "./stored-session.ts";
import { printTable } from "./table.ts";
import { withServices } from "./with-services.ts";

interface PromptFlags extends StoreFlags {
  readonly session?: string;
  readonly workspace?: string;
  readonly model?: string;
  readonly mode?: RunOptions["promptMode"];
  /** Leaves out the prompt's text. */
  readonly sizes?: boolean;
  readonly json?: boolean;
}

/** Stands in where there is no key, so that a prompt can be looked at before one is bought. */
const ASSUMED_PROVIDER = "anthropic";

export function prompt(flags: PromptFlags): Promise<number> {
  return withServices(flags, printNote, async (services) => {
    const agent = services.agent(flags.agent ?? "main", flags.workspace ? { workspace: flags.workspace } : undefined);
    const { model, systemPrompt, ...briefing } = await briefingOf(agent, flags);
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
  });
}

async function briefingOf(agent: AgentServices, flags: PromptFlags): Promise<Briefing> {
  const key = flags.session ?? "prompt";
  const request = requestOf({ agentId: agent.id, key }, false, "", { promptMode: flags.mode });
  const unused = () => {
    throw new Error("No tool is called to show the prompt.");
  };
  return brief(agent, {
    origin: originOf(agent.id, key, request),
    request,
    isOwner: true,
    model: await modelOf(agent, flags.model),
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
