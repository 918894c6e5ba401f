import { z } from "zod";
import { THINK_LEVELS } from "../../machines/failure.ts";
import { sandboxSchema } from "./sandbox.ts";
import { count, duration, positive, seconds, share } from "./values.ts";

const modelChoice = z.union([
  z.string().min(1),
  z.strictObject({ primary: z.string().min(1).optional(), fallbacks: z.array(z.string().min(1)).optional() }),
]);

const timeZone = z.string().refine((name) => {
  try {
    return Boolean(new Intl.DateTimeFormat("en", { timeZone: name }));
  } catch {
    return false;
  }
}, 'expected a time zone such as "Europe/Warsaw" or "UTC"');

const compaction = z.strictObject({
  mode: z.enum(["default", "safeguard"]).default("safeguard"),
  reserveTokens: count.optional(),
  reserveTokensFloor: count.optional(),
  keepRecentTokens: count.optional(),
  maxHistoryShare: share.default(0.5),
  recentTurnsPreserve: count.default(3),
  model: z.string().optional(),
  customInstructions: z.string().optional(),
});

const contextPruning = z.strictObject({
  mode: z.enum(["off", "cache-ttl"]).default("off"),
  ttl: duration.prefault("5m"),
  keepLastAssistants: count.default(3),
  softTrimRatio: share.default(0.3),
  hardClearRatio: share.default(0.5),
  minPrunableToolChars: count.default(50_000),
  softTrim: z
    .strictObject({ maxChars: count.default(4000), headChars: count.default(1500), tailChars: count.default(1500) })
    .prefault({}),
  hardClear: z
    .strictObject({
      enabled: z.boolean().default(true),
      placeholder: z.string().min(1).default("[This old tool result was removed to save space.]"),
    })
    .prefault({}),
  tools: z.strictObject({ allow: z.array(z.string()).optional(), deny: z.array(z.string()).optional() }).prefault({}),
});

/** `agents.defaults`. An entry of `agents.list` overrides any of it for one agent. */
export const agentSchema = z.strictObject({
  model: modelChoice.optional(),
  imageModel: modelChoice.optional(),
  models: z
    .record(
      z.string(),
      z.strictObject({
        alias: z.string().optional(),
        params: z.record(z.string(), z.unknown()).optional(),
        startsInThinking: z.boolean().optional(),
      }),
    )
    .default({}),
  failoverOnContentFilter: z.boolean().default(false),
  thinkingDefault: z.enum(THINK_LEVELS).default("off"),
  verboseDefault: z.enum(["off", "on", "full"]).default("off"),
  contextTokens: positive.optional(),
  workspace: z.string().min(1).optional(),
  skills: z.array(z.string()).optional(),
  systemPromptOverride: z.string().optional(),
  /** Replaces a section of the system prompt by name, or leaves it out. */
  promptSections: z.record(z.string(), z.union([z.string(), z.literal(false)])).default({}),
  bootstrapMaxChars: positive.default(12_000),
  bootstrapTotalMaxChars: positive.default(60_000),
  userTimezone: timeZone.optional(),
  blockStreamingBreak: z.enum(["text_end", "message_end"]).optional(),
  blockStreamingChunk: z
    .strictObject({
      minChars: count.optional(),
      maxChars: positive.min(2).optional(),
      breakPreference: z.enum(["paragraph", "newline", "sentence"]).optional(),
    })
    .refine(({ minChars = 0, maxChars = Infinity }) => minChars <= maxChars, "minChars must not exceed maxChars")
    .optional(),
  blockStreamingCoalesce: z.strictObject({ idleMs: count.optional() }).optional(),
  timeoutSeconds: seconds.positive().default(3600),
  deliveryTimeoutSeconds: seconds.positive().default(120),
  hookTimeoutSeconds: seconds.positive().default(30),
  approvalTimeoutSeconds: z
    .number()
    .positive()
    .default(7 * 24 * 3600),
  /** How long a pi extension may take to load, and each of its hooks. */
  extensionTimeoutSeconds: seconds.positive().default(30),
  llm: z.strictObject({ idleTimeoutSeconds: seconds.nonnegative().default(120) }).prefault({}),
  budget: z
    .strictObject({
      toolRounds: positive.default(100),
      tokens: positive.optional(),
      cost: z.number().positive().optional(),
    })
    .prefault({}),
  maxConcurrent: positive.optional(),
  /** The largest attachment that the gateway takes, unless the channel has a limit of its own. */
  mediaMaxMb: z.number().positive().optional(),
  /** With `agents.ownership: "explicit"`, the default agent. */
  systemAgent: z.strictObject({ agentId: z.string().optional() }).optional(),
  heartbeat: z
    .strictObject({
      /** In `agents.defaults`: the one agent that has this heartbeat. */
      agentId: z.string().optional(),
      every: duration.optional(),
      prompt: z.string().optional(),
      model: z.string().optional(),
      session: z.string().optional(),
      target: z.string().optional(),
      to: z.string().optional(),
    })
    .optional(),
  subagents: z
    .strictObject({
      maxConcurrent: positive.default(8),
      maxSpawnDepth: count.default(1),
      maxChildrenPerAgent: positive.default(5),
      model: z.string().optional(),
    })
    .prefault({}),
  compaction: compaction.prefault({}),
  contextPruning: contextPruning.prefault({}),
  sandbox: sandboxSchema.prefault({}),
});

export type AgentSettings = z.output<typeof agentSchema>;
