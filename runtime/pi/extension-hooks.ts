// The moments of a run at which extensions are heard.
import type { Agent, AgentEvent } from "@earendil-works/pi-agent-core";
import { type Context, normalizeContext } from "@earendil-works/pi-ai";
import { convertToLlm, type ExtensionRunner, wrapRegisteredTools } from "@earendil-works/pi-coding-agent";
import { timeout } from "../async/timeout.ts";
import type { EntryBody, ImagePart } from "../stores/transcript.ts";
import type { Tool } from "../tools/tool.ts";
import type { CallHooks } from "./model-call.ts";

/** `close`, `reset` and `delete` wait no longer for `session_shutdown`. */
const SHUTDOWN_MS = 2000;

export interface RunInput {
  readonly prompt: string;
  readonly images: readonly ImagePart[] | undefined;
}

export interface ExtensionHooks {
  /** They reach the model through the tool policy like any other. */
  readonly tools: readonly Tool[];
  handles(event: string): boolean;
  /** Undefined if an extension has dealt with the message itself. Rejects with the code `rejected` if a hook fails. */
  input(input: RunInput): Promise<RunInput | undefined>;
  /** The system prompt that the extensions want for this run, and the messages that they add. */
  beforeStart(input: RunInput, systemPrompt: string): Promise<{ systemPrompt?: string; entries: EntryBody[] }>;
  /** What the extensions make of a request for an answer. Undefined if none of them looks at it. */
  context(context: Context): Promise<Context> | undefined;
  /** For every model call, summaries included. */
  callHooks(): CallHooks;
  /** Shows an event of the agent's to the extensions that watch for it. */
  watch(event: AgentEvent): Promise<unknown> | undefined;
  /** The run will make no more attempts. Never rejects. */
  settled(aborted: boolean): Promise<void>;
  /** Never rejects. */
  close(): Promise<void>;
}

export async function bindExtensions(
  runner: ExtensionRunner,
  agent: Agent,
  warn: (text: string) => void,
): Promise<ExtensionHooks> {
  const handles = (event: string) => runner.hasHandlers(event);
  /** A hook may fail on every delta, and is reported once a run. */
  const reported = new Set<string>();
  runner.onError(({ extensionPath, event, error }) => {
    const fault = `The extension ${extensionPath} failed in ${event}`;
    if (!reported.has(fault)) warn(`${fault}: ${error}`);
    reported.add(fault);
  });
  agent.beforeToolCall = ({ toolCall, args }) => runner.emitToolCall({ type: "tool_call", ...callOf(toolCall, args) });
  agent.afterToolCall = ({ toolCall, args, result, isError }) =>
    runner.emitToolResult({ ...result, type: "tool_result", ...callOf(toolCall, args), isError });
  await runner.emit({ type: "session_start", reason: "startup" });

  return {
    tools: wrapRegisteredTools(runner.getAllRegisteredTools(), runner).map(
      // pi would take a fifth argument for the tool's `ctx`.
      (tool) =>
        ({ ...tool, execute: (id, params, signal, onUpdate) => tool.execute(id, params, signal, onUpdate) }) as Tool,
    ),
    handles,
    async input(input) {
      const result = await runner.emitInput(input.prompt, input.images?.slice(), "rpc");
      if ("refusal" in result) throw result.refusal;
      if (result.action === "handled") return undefined;
      return result.action === "transform" ? { prompt: result.text, images: result.images ?? input.images } : input;
    },
    async beforeStart({ prompt, images }, systemPrompt) {
      reported.clear();
      const { messages, systemPromptOptions } = await runner.emitBeforeAgentStart(
        { messageType: "user", prompt, images: images?.slice() },
        { cwd: runner.createContext().cwd, forceSystemPrompt: systemPrompt },
      );
      const entries = messages.map((message) => ({ ...message, type: "custom_message" as const }));
      return { systemPrompt: systemPromptOptions.forceSystemPrompt, entries };
    },
    context(context) {
      if (!handles("context") && !handles("context_with_system")) return undefined;
      // They are given a copy, and a function cannot be copied.
      const tools = context.tools?.map(({ name, description, parameters }) => ({ name, description, parameters }));
      const { messages } = normalizeContext({ ...context, tools });
      return runner.emitContext(messages).then((edited) => ({ messages: convertToLlm(edited) }));
    },
    callHooks: () => ({
      ...(handles("before_provider_request") && { onPayload: (payload) => runner.emitBeforeProviderRequest(payload) }),
      ...(handles("before_provider_headers") && { onHeaders: (headers) => runner.emitBeforeProviderHeaders(headers) }),
      ...(handles("after_provider_response") && {
        onResponse: ({ status, headers }) => runner.emit({ type: "after_provider_response", status, headers }),
      }),
      ...(handles("provider_stream_event") && {
        onProviderStreamEvent: (data, { provider, api, id }) =>
          runner.emit({ type: "provider_stream_event", data, provider, api, model: id }),
      }),
    }),
    watch: watcherOf(runner),
    settled: (aborted) => runner.emit({ type: "agent_settled", aborted }),
    async close() {
      const shutdown = runner.emit({ type: "session_shutdown", reason: "quit" });
      await timeout(shutdown, { ms: SHUTDOWN_MS, ref: true }).catch(() => {});
      runner.invalidate("The session that loaded this copy of the extension has been put away.");
    },
  };
}

function callOf({ id, name }: { id: string; name: string }, args: unknown) {
  return { toolCallId: id, toolName: name, input: args as Record<string, unknown> };
}

function watcherOf(runner: ExtensionRunner): ExtensionHooks["watch"] {
  let turnIndex = 0;
  return (event) => {
    if (event.type === "agent_start") turnIndex = -1;
    if (event.type === "turn_start") turnIndex++;
    if (!runner.hasHandlers(event.type)) return undefined;
    // A copy, so that no hook can change a message that is about to be stored.
    const shown = event.type === "message_end" ? structuredClone(event) : event;
    const turn = event.type.startsWith("turn_") && { turnIndex, timestamp: Date.now(), entries: [], continue: false };
    return runner.emit({ ...shown, ...turn } as Parameters<ExtensionRunner["emit"]>[0]);
  };
}
