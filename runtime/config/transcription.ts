import { z } from "zod";
import { positive, seconds } from "./values.ts";

/** `tools.media.audio`. Voice notes go nowhere unless `baseUrl` says where. */
export const transcriptionSchema = z.strictObject({
  enabled: z.boolean().default(true),
  /** An OpenAI-compatible server, up to and without `/audio/transcriptions`. */
  baseUrl: z.url({ protocol: /^https?$/ }).optional(),
  apiKey: z.string().min(1).optional(),
  model: z.string().min(1).default("whisper-1"),
  language: z.string().min(1).optional(),
  maxBytes: positive.optional(),
  timeoutSeconds: seconds.positive().default(60),
});

export type TranscriptionSettings = z.output<typeof transcriptionSchema>;
