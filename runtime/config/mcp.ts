import { z } from "zod";
import { positive } from "./values.ts";

const texts = z.record(z.string(), z.union([z.string(), z.number(), z.boolean()]).transform(String));

const server = z
  .strictObject({
    enabled: z.boolean().default(true),
    command: z.string().min(1).optional(),
    args: z.array(z.string()).default([]),
    env: texts.default({}),
    cwd: z.string().min(1).optional(),
    url: z.url({ protocol: /^https?$/ }).optional(),
    /** For `url`. By default streamable HTTP is tried first, then the older SSE transport. */
    transport: z.enum(["stdio", "streamable-http", "sse"]).optional(),
    headers: texts.default({}),
    connectionTimeoutMs: positive.default(30_000),
  })
  .refine(({ command, url }) => (command === undefined) !== (url === undefined), {
    message: 'give either "command" (a program to start) or "url" (a server to call)',
  });

export type McpServerConfig = z.output<typeof server>;

export const mcpSchema = z.strictObject({ servers: z.record(z.string().min(1), server).default({}) });
