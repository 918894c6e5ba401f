import type { ModelSpec } from "../models/model.ts";
import type { Workspace } from "../sandbox/workspace.ts";
import type { Origin, RunRequest } from "../stores/run.ts";
import type { ImagePart, TextPart } from "../stores/transcript.ts";

export interface ToolResult {
  readonly content: readonly (TextPart | ImagePart)[];
  /** JSON for the host. It is stored, and never shown to the model. */
  readonly details?: unknown;
}

/** One call of a tool: where it came from, and who sent the message that led to it. */
export interface ToolCall extends Origin {
  /** The model's id for the call. With `runId`, it serves as an idempotency key. */
  readonly callId: string;
  readonly signal: AbortSignal;
}

/** pi's shape, plus where the call came from. A tool reports failure by throwing. */
// biome-ignore lint/suspicious/noExplicitAny: arguments are checked against `parameters`, which the compiler cannot read
export interface Tool<Params = any, Caller = Origin, Result = ToolResult | string> {
  readonly name: string;
  readonly description: string;
  /** JSON Schema for an object. */
  readonly parameters: object;
  /** Whether a call waits for a person. A function that throws, or gives no boolean, refuses the call. */
  readonly needsApproval?: boolean | ((params: Params, call: ToolCall) => boolean | Promise<boolean>);
  /** Once a call has succeeded, the run ends with no further model call. */
  readonly endsRun?: boolean;
  execute(
    id: string,
    params: Params,
    signal: AbortSignal,
    onUpdate: (partial: ToolResult) => void,
    origin: Caller,
  ): Result | Promise<Result>;
}

/** What our own tools know of the run that calls them. */
export interface ToolScope {
  readonly origin: Origin;
  readonly request: RunRequest;
  readonly isOwner: boolean;
  readonly model: ModelSpec;
  readonly workspace: Workspace;
  /** Tells the run what has reached its own chat, so that it is not sent again as a reply. Media is as admitted. */
  noteSent(text: string, mediaUrls?: readonly string[]): void;
  /**
   * Awaited once a call's arguments are checked and `approveToolCall` has allowed it, just before the tool runs. What
   * it throws refuses the call, as does a rejection of `needsApproval`. Without it, a call that needs approval is refused.
   */
  startCall?(call: { id: string; name: string; params: unknown; needsApproval(): Promise<boolean> }): Promise<void>;
  /** Asks the agent's vision model about images, with the run's keys and on its bill. */
  askVision(prompt: string, images: readonly ImagePart[], signal: AbortSignal): Promise<string>;
}

/** One object serves all of an agent's sessions. Whatever is heavy, it loads on its first call. */
// biome-ignore lint/suspicious/noExplicitAny: as for Tool
export interface BuiltinTool<Params = any> extends Omit<Tool<Params, ToolScope, ToolResult>, "needsApproval"> {
  readonly ownerOnly?: boolean;
  /** It is offered only where `askVision` has a model to ask. */
  readonly needsVision?: boolean;
  /** Turns the arguments as a model wrote them into those of `parameters`. */
  prepareArguments?(args: unknown): unknown;
  /** Frees what the tool holds for one session, or for all of them. */
  close?(sessionKey?: string): Promise<void>;
}

export function textResult(text: string, details?: unknown): ToolResult {
  return { content: [{ type: "text", text }], details };
}
