export type { FailureReason, ThinkLevel } from "../machines/failure.ts";
export type { SessionState } from "../machines/state.ts";
export type { AgentEvent } from "../streams/agent-event.ts";
export type { Chunking, Reply, ReplySettings } from "../streams/reply.ts";
export type { ToolActivity } from "../streams/tool-activity.ts";
export type {
  Agent,
  AgentOptions,
  AppendedMessage,
  Charts,
  CompactResult,
  Decision,
  Hooks,
  InputMessage,
  ModelCallVerdict,
  PlannedCall,
  ReplyCallback,
  Run,
  Runtime,
  RuntimeOptions,
  SendOptions,
  Session,
  SessionExport,
} from "./api.ts";
export type { ProfileStatus } from "./auth/pool.ts";
export type {
  Button,
  Channel,
  ChannelActions,
  ChannelHints,
  ChannelListener,
  ChannelStorage,
  Draft,
  InboundFile,
  InboundImage,
  InboundMessage,
  OutboundReply,
  Sent,
} from "./channels/channel.ts";
export { ReactorError } from "./config/error.ts";
export type { Config, ConfigInput } from "./config/schema.ts";
export type { HistoryItem } from "./context/history.ts";
export { createRuntime } from "./create-runtime.ts";
export { type Logger, logRuns } from "./diagnostics/log.ts";
export type { ModelRequest, ModelResponse } from "./diagnostics/model-request.ts";
export type { Notice, RuntimeEvent } from "./diagnostics/runtime-event.ts";
export type { RunReport } from "./diagnostics/session-report.ts";
export { traceRuns } from "./diagnostics/spans.ts";
export { FailoverError, RunFailedError } from "./embedded/failover-error.ts";
export type { EmbeddedRunParams } from "./embedded/params.ts";
export { compactEmbeddedPiSessionDirect, type EmbeddedCompactParams, runEmbeddedPiAgent } from "./embedded/run.ts";
export { type PiSubscription, type SubscribeParams, subscribeEmbeddedPiSession } from "./embedded/subscribe.ts";
export { classifyFailoverReason, isContextOverflowError } from "./models/classify.ts";
export type { Extension, ExtensionApi } from "./pi/extension-api.ts";
export type {
  Approval,
  AttachedFile,
  Chat,
  ModelCall,
  Origin,
  RunError,
  RunReply,
  RunResult,
  Usage,
} from "./stores/run.ts";
export type { SessionSummary } from "./stores/stores.ts";
export { defineTool, type ToolDefinition } from "./tools/define-tool.ts";
export type { Tool, ToolCall, ToolResult } from "./tools/tool.ts";
