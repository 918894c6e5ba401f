export type { AgentEvent, MessageEnding } from "./agent-event.ts";
export type { Directive } from "./directives.ts";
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
export { type PipelineOptions, type ReplyEvent, toReplyEvents } from "./pipeline.ts";
export type { Chunking, Reply, ReplySettings } from "./reply.ts";
export type { ToolActivity } from "./tool-activity.ts";
export { visibleReply } from "./visible-text.ts";
