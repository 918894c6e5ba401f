import { z } from "zod";
import { transcriptionSchema } from "./transcription.ts";
import { count, seconds } from "./values.ts";
import { webSchema } from "./web.ts";

const profile = z.enum(["minimal", "messaging", "coding", "full"]);

/** Tool names, `group:` names and `*` wildcards. */
const names = z.array(z.string().min(1));

const rules = z.strictObject({ allow: names.optional(), alsoAllow: names.optional(), deny: names.optional() });

const layer = rules.extend({ profile: profile.optional() });

/** The policy of one agent or one group chat. */
export const toolPolicySchema = layer.extend({
  /** The tools whose calls wait for a person's approval. */
  ask: names.optional(),
  /** By `provider` or `provider/model`. */
  byProvider: z.record(z.string(), layer).optional(),
  sandbox: z.strictObject({ tools: rules.optional() }).optional(),
});

export type ToolPolicy = z.output<typeof toolPolicySchema>;

/** OpenClaw's switches for commands. exec-policy.ts turns them into `deny` and `ask`. */
export const execPolicySchema = z.strictObject({
  mode: z.enum(["deny", "allowlist", "ask", "auto", "full"]).optional(),
  security: z.enum(["deny", "allowlist", "full"]).optional(),
  ask: z.enum(["off", "on-miss", "always"]).optional(),
});

export type ExecPolicy = z.output<typeof execPolicySchema>;

export const toolsSchema = toolPolicySchema.extend({
  /** The time limit of one call of any tool but `exec`. */
  timeoutSeconds: seconds.positive().default(600),
  exec: execPolicySchema
    .extend({
      timeoutSec: seconds.positive().default(1800),
      /** How long `exec` waits before it leaves a command running in the background. */
      backgroundMs: count.default(10_000),
      /** How long the output of a finished background command is kept. */
      cleanupMs: count.default(1_800_000),
      pathPrepend: z.array(z.string().min(1)).default([]),
      applyPatch: z.strictObject({ enabled: z.boolean().default(true), allowModels: names.optional() }).prefault({}),
    })
    .prefault({}),
  media: z.strictObject({ audio: transcriptionSchema.optional() }).prefault({}),
  web: webSchema.prefault({}),
});

export type ToolsConfig = z.output<typeof toolsSchema>;
