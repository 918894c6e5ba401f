import { onTestFinished } from "vitest";
import type { RunRequest, Trigger } from "../../runtime/stores/run.ts";
import type { BuiltinTool, ToolResult, ToolScope } from "../../runtime/tools/tool.ts";

interface Caller extends Partial<Pick<ToolScope, "isOwner" | "askVision">> {
  agentId?: string;
  sessionKey?: string;
  trigger?: Trigger;
  request?: Partial<RunRequest>;
  workspace?: Partial<ToolScope["workspace"]>;
  signal?: AbortSignal;
}

/** Calls a built-in tool as a run would, and closes it when the test ends. */
export function caller<Params>(tool: BuiltinTool<Params> | undefined) {
  if (!tool) throw new Error("The tool is not offered.");
  onTestFinished(() => tool.close?.());
  return async (params: Params, from: Caller = {}): Promise<ToolResult & { text: string; details?: any }> => {
    const { agentId = "main", sessionKey = "chat", trigger = "user", signal = new AbortController().signal } = from;
    const scope = {
      origin: { agentId, sessionKey, runId: "run", trigger },
      request: { id: "run", prompt: "Hello", receivedAt: 0, resumable: true, ...from.request },
      isOwner: from.isOwner ?? true,
      workspace: { sandboxed: false, ...from.workspace },
      askVision: from.askVision,
    } as ToolScope;
    const result = await tool.execute("call", params, signal, () => {}, scope);
    return { ...result, text: result.content.map((part) => (part.type === "text" ? part.text : "")).join("") };
  };
}
