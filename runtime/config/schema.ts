import { z } from "zod";
import { agentSchema } from "./agents.ts";
import { authSchema } from "./auth.ts";
import { browserSchema } from "./browser.ts";
import { channelsSchema } from "./channels.ts";
import { gatewaySchema } from "./gateway.ts";
import { mcpSchema } from "./mcp.ts";
import { providerSchema } from "./providers.ts";
import { accessGroupsSchema, bindingsSchema, commandsSchema } from "./routing.ts";
import { execPolicySchema, toolPolicySchema, toolsSchema } from "./tools.ts";
import { count, positive } from "./values.ts";

const agentEntry = agentSchema.extend({
  /** It answers the chats that no binding names. */
  default: z.boolean().optional(),
  tools: toolPolicySchema.extend({ exec: execPolicySchema.optional() }).optional(),
});

/** Once loaded, an entry holds all of that agent's settings: its own, laid over `agents.defaults`. */
const listedAgent = agentEntry.extend({ id: z.string().min(1) });

const queue = z.strictObject({
  mode: z.enum(["followup", "collect", "steer", "interrupt"]).default("followup"),
  debounceMs: count.default(1000),
  cap: positive.default(20),
});

const session = z.strictObject({
  /** How long an idle session stays in memory. Putting it away loses nothing. */
  idleMinutes: z.number().nonnegative().max(30_000).default(10),
  maxWarm: positive.default(1000),
});

const logging = z.strictObject({
  level: z.enum(["silent", "fatal", "error", "warn", "info", "debug", "trace"]).default("info"),
  maxBytes: positive.default(10 * 1024 * 1024),
  file: z.string().min(1).optional(),
  /** Keeps each session's latest requests to models, for `session inspect --request`. */
  requests: z.boolean().default(false),
});

const cluster = z.strictObject({
  databaseUrl: z.string().min(1).optional(),
  /** How many sessions one worker runs at a time. */
  concurrency: positive.default(50),
  schema: z.string().min(1).optional(),
});

const agents = z.strictObject({
  defaults: agentSchema.prefault({}),
  list: z
    .array(listedAgent)
    .refine((list) => new Set(list.map(({ id }) => id)).size === list.length, "give each agent an id of its own")
    .default([]),
  /** Agents by id. Once loaded, they are in `list`. */
  entries: z.record(z.string().min(1), agentEntry).optional(),
  /** `explicit` keeps `main` from being the default agent for want of another. */
  ownership: z.literal("explicit").optional(),
});

export const configSchema = z.strictObject({
  agents: agents.prefault({}),
  models: z.strictObject({ providers: z.record(z.string(), providerSchema).default({}) }).prefault({}),
  auth: authSchema.prefault({}),
  tools: toolsSchema.prefault({}),
  mcp: mcpSchema.prefault({}),
  channels: channelsSchema.prefault({}),
  bindings: bindingsSchema.default([]),
  accessGroups: accessGroupsSchema.default({}),
  commands: commandsSchema.prefault({}),
  browser: browserSchema.prefault({}),
  gateway: gatewaySchema.prefault({}),
  messages: z
    .strictObject({
      queue: queue.prefault({}),
      groupChat: z.strictObject({ historyLimit: count.optional() }).optional(),
    })
    .prefault({}),
  session: session.prefault({}),
  /** Variables for `${…}` and for provider keys, where the real environment has none of that name. */
  env: z.record(z.string(), z.string()).default({}),
  extensions: z.array(z.string().min(1)).default([]),
  logging: logging.prefault({}),
  cluster: cluster.prefault({}),
});

/** The configuration once it is checked, with every default filled in. */
export type Config = z.output<typeof configSchema>;

export type ConfigInput = z.input<typeof configSchema>;
