// The part of pi's extension API that has an effect here, in our own types. pi's compile only with `skipLibCheck`, so
// they must not reach a host.
import type { ImagePart, TextPart } from "../stores/transcript.ts";

/** An absolute path, or a factory. The last form admits one that asks for pi's own type. */
export type Extension = string | ((pi: ExtensionApi) => unknown) | CallableFunction;

type Content = (TextPart | ImagePart)[];

/** One of pi's messages. Which other fields it has depends on its role. */
interface PiMessage {
  role: string;
  content?: unknown;
}

interface CustomMessage {
  customType: string;
  content: string | Content;
  display: boolean;
  details?: unknown;
}

interface ToolCall {
  toolName: string;
  toolCallId: string;
}

/** For each hook, what it is told and what it may return. */
interface Hooks {
  input: [
    { text: string; images?: ImagePart[] },
    { action: "continue" | "handled" } | { action: "transform"; text: string; images?: ImagePart[] },
  ];
  before_agent_start: [{ prompt: string; systemPrompt: string }, { systemPrompt?: string; message?: CustomMessage }];
  context: [{ messages: PiMessage[] }, { messages?: PiMessage[] }];
  context_with_system: Hooks["context"];
  before_provider_headers: [{ headers: Record<string, string | null> }, unknown];
  before_provider_request: [{ payload: unknown }, unknown];
  after_provider_response: [{ status: number; headers: Record<string, string> }, unknown];
  provider_stream_event: [{ data: unknown; provider: string; model: string }, unknown];
  tool_call: [ToolCall & { input: Record<string, unknown> }, { block?: boolean; reason?: string }];
  tool_result: [
    ToolCall & { input: Record<string, unknown>; content: Content; details: unknown; isError: boolean },
    { content?: Content; details?: unknown; isError?: boolean },
  ];
  session_start: [object, unknown];
  session_shutdown: [object, unknown];
  agent_start: [object, unknown];
  agent_end: [{ messages: PiMessage[] }, unknown];
  agent_settled: [{ aborted: boolean }, unknown];
  turn_start: [{ turnIndex: number }, unknown];
  turn_end: [{ turnIndex: number; message: PiMessage; toolResults: PiMessage[] }, unknown];
  message_start: [{ message: PiMessage }, unknown];
  message_update: [{ message: PiMessage; assistantMessageEvent: { type: string; delta?: string } }, unknown];
  message_end: [{ message: PiMessage }, unknown];
  tool_execution_start: [ToolCall & { args: unknown }, unknown];
  tool_execution_update: [ToolCall & { partialResult: unknown }, unknown];
  tool_execution_end: [ToolCall & { result: unknown; isError: boolean }, unknown];
}

interface ExtensionContext {
  /** The session's workspace. */
  readonly cwd: string;
  readonly model: { provider: string; id: string } | undefined;
  readonly signal: AbortSignal | undefined;
  readonly sessionManager: { getSessionId(): string; getBranch(): { type: string; id: string }[] };
  getSystemPrompt(): string;
  abort(): void;
}

interface ExtensionTool {
  name: string;
  label: string;
  description: string;
  /** A JSON Schema. */
  parameters: object;
  execute(
    callId: string,
    params: unknown,
    signal: AbortSignal | undefined,
    onUpdate: ((partial: { content: Content; details: unknown }) => void) | undefined,
    context: ExtensionContext,
  ): Promise<{ content: Content; details?: unknown }>;
}

// biome-ignore lint/suspicious/noConfusingVoidType: a hook with nothing to say need not return anything.
type Answer<T> = T | void | Promise<T | void>;

type On<Name extends keyof Hooks> = (
  name: Name,
  hook: (event: { type: Name } & Hooks[Name][0], context: ExtensionContext) => Answer<Hooks[Name][1]>,
) => void;

/** One generic signature would not do: the compiler would widen a hook's `action: "handled"` to any string. */
type Overloads<Each> = (Each extends unknown ? (one: Each) => void : never) extends (all: infer All) => void
  ? All
  : never;

/** What an extension's factory is given. */
export interface ExtensionApi {
  on: Overloads<{ [Name in keyof Hooks]: On<Name> }[keyof Hooks]>;
  registerTool(tool: ExtensionTool): void;
  appendEntry(customType: string, data?: unknown): void;
  sendMessage(message: CustomMessage): void;
  getActiveTools(): string[];
  exec(
    command: string,
    args: string[],
    options?: { cwd?: string; timeout?: number; signal?: AbortSignal },
  ): Promise<{ stdout: string; stderr: string; code: number }>;
}
