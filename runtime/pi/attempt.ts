// One attempt: one `agent.continue()`, which makes model calls and runs tools until the answer is whole or it is stopped.
import type { Agent, AgentTool, AgentEvent as PiEvent, StreamFn } from "@earendil-works/pi-agent-core";
import { createAssistantMessageEventStream, type Message as PiMessage } from "@earendil-works/pi-ai";
import type { AgentEvent } from "../../streams/agent-event.ts";
import type { ModelSpec } from "../models/model.ts";
import type { AssistantMessage, Message, ToolResultMessage } from "../stores/transcript.ts";
import type { ToolScope } from "../tools/tool.ts";
import { meantTool } from "../tools/tool-names.ts";
import type { ReadyTool } from "../tools/toolbox.ts";
import type { CallOutcome, CallTarget } from "./ask.ts";
import { toAgentEvent, watchForUnstreamedText } from "./events.ts";
import type { ExtensionHooks } from "./extension-hooks.ts";
import { callModel } from "./model-call.ts";
import { toPiModel } from "./outgoing-call.ts";
import type { SentHistory } from "./wire/sent-history.ts";

/** What a session's attempts share. */
interface Engine {
  readonly agent: Agent;
  readonly hooks: ExtensionHooks | undefined;
  readonly history: SentHistory;
}

export type NextCall =
  | { readonly target: CallTarget; readonly messages: readonly Message[] }
  /** In place of a model call: a stored message whose tool calls are still to be made. */
  | { readonly stored: AssistantMessage };

/** What an attempt needs from its run. pi waits for each of these, so nothing happens before its cause is stored. */
export interface AttemptPort {
  readonly model: ModelSpec;
  readonly systemPrompt: string;
  readonly tools: readonly ReadyTool[];
  readonly scope: ToolScope;
  /** Undefined ends the attempt. */
  nextCall(): Promise<NextCall | undefined>;
  /** False ends the attempt, and no tool of that message runs. */
  callEnded(outcome: CallOutcome): Promise<boolean>;
  /** Wraps the running of each tool, and chooses the arguments and the signal that it gets. */
  runTool<T>(
    call: { id: string; params: unknown },
    signal: AbortSignal,
    execute: (params: unknown, signal: AbortSignal) => Promise<T>,
  ): Promise<T>;
  toolEnded(result: ToolResultMessage): Promise<void>;
  emit(event: AgentEvent): void;
}

/** `continue()` insists on a last message from the user. The real history is handed over call by call. */
const OPENING: PiMessage = { role: "user", content: "", timestamp: 0 };

/** Thrown into pi's loop, which has no other way to be told to stop between steps. */
const STOP = new Error("The attempt was ended.");

/** Resolves when pi's loop has ended, for whatever reason. Rejects only with a fault of the port's. */
export async function runAttempt(engine: Engine, port: AttemptPort, signal: AbortSignal): Promise<void> {
  const { agent, hooks, history } = engine;
  let outcome: Promise<CallOutcome> | undefined;
  let fault: { error: unknown } | undefined;
  let stopped = false;
  let isReplaying = false;
  const tools = port.tools.map((tool) => toPiTool(tool, port));

  // pi turns whatever is thrown at it into a failed message, so a fault is carried round it.
  const abandon = (error: unknown) => {
    fault ??= { error };
    agent.abort();
    return undefined;
  };

  const emit = (event: AgentEvent) => {
    try {
      if (!fault) port.emit(event);
    } catch (error) {
      abandon(error);
    }
  };

  /** How far the run has heard of the call under way. Text that came from the wire comes from pi again, later. */
  let heard: "nothing" | "start" | "text" = "nothing";
  const emitFromWire = (event: AgentEvent) => {
    if (heard === "nothing") emit({ type: "message_start" });
    heard = "text";
    emit(event);
  };
  const emitFromPi = (event: AgentEvent | undefined) => {
    const isText = event?.type === "message_update" || event?.type === "text_end";
    if (!event || (isText && heard === "text") || (event.type === "message_start" && heard !== "nothing")) return;
    if (event.type === "message_start") heard = "start";
    emit(event);
  };

  const stop = () => {
    stopped = true;
    return STOP;
  };

  const streamFn: StreamFn = async (_model, _context, options) => {
    const next = fault || signal.aborted ? undefined : await port.nextCall().catch(abandon);
    if (!next) throw stop();
    isReplaying = "stored" in next;
    if ("stored" in next) return replay(next.stored);
    agent.state.thinkingLevel = next.target.thinkLevel;
    const context = { systemPrompt: port.systemPrompt, messages: next.messages as PiMessage[], tools };
    const editing = hooks?.context(context);
    const edited = editing && (await editing);
    if (signal.aborted) throw stop();
    heard = "nothing";
    const callHooks = hooks?.callHooks();
    const call = callModel({
      context: edited ?? context,
      signal: options?.signal ?? signal,
      // An extension must see the whole request, and may change any part of it.
      history: edited || callHooks?.onPayload ? undefined : history,
      onText: hooks?.handles("message_update") ? undefined : emitFromWire,
      ...callHooks,
      ...next.target,
    });
    outcome = call.outcome;
    return call.events;
  };

  const endCall = async () => {
    const ended = await outcome;
    // pi looks the tools up in this very message, once it has been stored. It does not check that a call has a name.
    for (const part of ended?.message.content ?? []) {
      if (part.type === "toolCall") part.name = meantTool(part.name ?? "", port.tools);
    }
    if (!ended || (await port.callEnded(ended).catch(abandon))) return;
    if (ended.message.stopReason === "error" || ended.message.stopReason === "aborted") return;
    emit({ type: "turn_end" });
    await hooks?.watch({ type: "turn_end", message: ended.message as PiMessage, toolResults: [] });
    throw stop();
  };

  const unstreamedText = watchForUnstreamedText();
  const listen = (event: PiEvent): Promise<void> | undefined => {
    emitFromPi(unstreamedText(event));
    if (event.type === "message_end") return event.message.role === "assistant" ? endCall() : undefined;
    emitFromPi(toAgentEvent(event));
    // pi announces the results of parallel tools only once all have ended. Each is stored as its own tool ends.
    return event.type === "tool_execution_end" ? port.toolEnded(resultOf(event)).catch(abandon) : undefined;
  };

  const hear = (event: PiEvent): Promise<void> | undefined => {
    // pi reports a stop as one more failed message, and its own notes on the tools as messages too.
    if (stopped ? event.type !== "agent_end" : "message" in event && event.message.role === "system") return undefined;
    if (isReplaying && event.type.startsWith("message_") && "message" in event && event.message.role === "assistant")
      return undefined;
    const messages = event.type === "agent_end" && agent.state.messages.slice(2, stopped ? -1 : undefined);
    const watching = hooks?.watch(
      messages ? { type: "agent_end", messages: messages.filter(({ role }) => role !== "system") } : event,
    );
    return watching ? watching.then(() => listen(event)) : listen(event);
  };

  if (signal.aborted) return;
  const abort = () => agent.abort();
  const unsubscribe = agent.subscribe(hear);
  const idleStreamFn = agent.streamFunction;
  signal.addEventListener("abort", abort);
  agent.streamFunction = streamFn;
  agent.state.model = toPiModel(port.model);
  // Before each call pi copies the schemas of the tools that it has, to declare them in a history that we do not send.
  // So it is handed them only after that. Extensions read them from its state.
  agent.state.tools = hooks ? tools : [];
  agent.prepareRequest = ({ context }) => ({ context: { ...context, tools } });
  agent.prepareNextTurnWithContext = ({ context }) => ({ context: { ...context, tools: [] } });
  agent.state.messages = [{ role: "system", content: port.systemPrompt, timestamp: 0 }, OPENING];
  try {
    await agent.continue();
  } finally {
    signal.removeEventListener("abort", abort);
    unsubscribe();
    // An idle session must hold nothing of the run.
    agent.streamFunction = idleStreamFn;
    agent.prepareRequest = undefined;
    agent.prepareNextTurnWithContext = undefined;
    agent.state.tools = [];
    agent.state.messages = [];
    agent.reset();
  }
  if (fault) throw fault.error;
}

/** So that pi checks, hooks and runs the message's calls as it does any others. */
function replay(stored: AssistantMessage) {
  const events = createAssistantMessageEventStream();
  events.push({ type: "done", reason: "toolUse", message: stored as Extract<PiMessage, { role: "assistant" }> });
  return events;
}

function toPiTool(tool: ReadyTool, port: AttemptPort): AgentTool {
  const execute: ReadyTool["execute"] = (id, params, signal, onUpdate) =>
    port.runTool({ id, params }, signal, async (args, chosen) => tool.execute(id, args, chosen, onUpdate, port.scope));
  const { name, description, parameters, prepareArguments } = tool;
  return { name, label: name, description, parameters, prepareArguments, execute } as unknown as AgentTool;
}

function resultOf(event: Extract<PiEvent, { type: "tool_execution_end" }>): ToolResultMessage {
  const { toolCallId, toolName, result, isError } = event;
  const { content = [], details } = result;
  return { role: "toolResult", toolCallId, toolName, content, details, isError, timestamp: Date.now() };
}
