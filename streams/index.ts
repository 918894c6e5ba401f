export type { AgentEvent, MessageEnding } from "./agent-event.ts";
export type { Directive } from "./directives.ts";
export { exactText } from "./exact-text.ts";
export {
  chunkBlocks,
  coalesceReplies,
  extractReasoning,
  parseDirectives,
  stripTags,
  stripTokens,
  type TagOptions,
  type ToRepliesOptions,
  toReplies,
} from "./operators.ts";
export { type PipelineCommand, type PipelineOptions, type ReplyEvent, toReplyEvents } from "./pipeline.ts";
export type { Chunking, Cut, Reply, ReplySettings } from "./reply.ts";
export type { ToolActivity } from "./tool-activity.ts";
export { visibleReply } from "./visible-text.ts";
