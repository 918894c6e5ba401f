import type { Config } from "../../config/schema.ts";
import { StatedWindows } from "../../context/stated-window.ts";
import { estimateTokens } from "../../context/window.ts";
import type { ModelSpec } from "../../models/model.ts";
import type { RunRequest } from "../../stores/run.ts";
import type { Tool, ToolScope } from "../../tools/tool.ts";
import type { ReadyTool } from "../../tools/toolbox.ts";
import type { AgentServices } from "../agents/agent-services.ts";
import { withOutputPrompt } from "./typed-output.ts";

/** What a model is told and given besides the conversation. */
export interface Briefing {
  /** Its window narrows as soon as its provider states a smaller one. */
  readonly model: ModelSpec;
  readonly scope: ToolScope;
  readonly tools: readonly ReadyTool[];
  readonly systemPrompt: string;
  readonly sections: readonly { readonly name: string; readonly text: string }[];
  readonly fixedTokens: number;
}

/** Tool sets and prompts are shared between turns, so each is measured once. */
const measured = new WeakMap<object, number>();

function tokensOf(owner: object, text: () => string): number {
  const tokens = measured.get(owner) ?? estimateTokens(text());
  measured.set(owner, tokens);
  return tokens;
}

const statedWindows = new WeakMap<AgentServices["models"], StatedWindows>();

export function windowsOf({ models }: AgentServices): StatedWindows {
  const windows = statedWindows.get(models) ?? new StatedWindows();
  statedWindows.set(models, windows);
  return windows;
}

export async function brief(agent: AgentServices, scope: ToolScope, extraTools?: readonly Tool[]): Promise<Briefing> {
  const { workspace } = scope;
  const request = withOutputPrompt(scope.request);
  const windows = windowsOf(agent);
  const model = windows.apply(scope.model);
  const tools = await agent.toolbox.select(scope, extraTools);
  const channelHints = agent.channels.find((channel) => channel.id === request.chat?.channel)?.hints;
  const isGroup = isGroupChat(request, scope.origin.sessionKey);
  const prompt = await agent.prompter.build({ workspace, tools, request, model, channelHints, isGroup });
  const fixedTokens = tokensOf(prompt, () => prompt.text) + tokensOf(tools, () => JSON.stringify(tools));
  return {
    get model() {
      return windows.apply(scope.model);
    },
    scope,
    tools,
    systemPrompt: prompt.text,
    sections: prompt.sections,
    fixedTokens,
  };
}

/** How many turns before the open one the model is sent. With no `chat` given, the key may name the channel. */
export function historyLimit({ channels }: Config, request: RunRequest, sessionKey: string): number | undefined {
  const id = request.chat?.channel ?? sessionKey.split(":").find((part) => Object.hasOwn(channels, part));
  const settings = id !== undefined && Object.hasOwn(channels, id) ? channels[id] : undefined;
  return (isGroupChat(request, sessionKey) ? settings?.historyLimit : settings?.dmHistoryLimit) || undefined;
}

/** A key such as `main:telegram:group:7` says so too, for a run that names no group. */
function isGroupChat({ chat }: RunRequest, sessionKey: string): boolean {
  return chat?.groupId !== undefined || /(?:^|:)(?:group|channel):/.test(sessionKey);
}
