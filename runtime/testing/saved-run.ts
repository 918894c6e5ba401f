// The file that the inspector's "Save as test" writes.
import { z } from "zod";
import { FAILURE_REASONS, THINK_LEVELS } from "../../machines/failure.ts";

const text = z.string();
const tokens = z.number().nonnegative();

const call = z.object({
  purpose: z.enum(["answer", "summary", "image"]),
  provider: text,
  model: text,
  profileId: text,
  thinkLevel: z.enum(THINK_LEVELS),
  outcome: z.enum(["ok", "aborted", ...FAILURE_REASONS]),
  /** For the reader. A replay fails the call for the same reason, in the scripted provider's words. */
  error: text.optional(),
  retryAfterSeconds: z.number().optional(),
  text,
  reasoning: text,
  toolCalls: z.array(z.object({ id: text, name: text, arguments: z.record(text, z.unknown()) })),
  usage: z.object({ input: tokens, output: tokens, cacheRead: tokens, cacheWrite: tokens }),
});

export const savedRunSchema = z.object({
  format: z.literal("pi-reactor-run"),
  version: z.literal(1),
  agentId: text,
  sessionKey: text,
  history: z.array(z.object({ role: z.enum(["user", "assistant"]), text })),
  prompt: text,
  sender: z.object({ senderId: text.optional(), senderName: text.optional() }),
  calls: z.array(call),
  /** The calls that waited for a person. One that has no result was refused. */
  approvals: z.array(z.object({ callId: text, name: text })),
  toolResults: z.array(z.object({ callId: text, name: text, text, isError: z.boolean() })),
  result: z.object({ status: text, error: text.optional(), text }),
});

export type SavedRun = z.output<typeof savedRunSchema>;
