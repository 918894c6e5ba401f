import { z } from "zod";
import { count, positive } from "./values.ts";

const httpUrl = z.url({ protocol: /^https?$/, error: "expected an http or https URL" });

export const toolTimeout = z.number().positive().max(3600).default(30);

/** Which private addresses a tool may reach. By default, none. */
export const ssrfPolicySchema = z
  .strictObject({
    allowPrivateNetwork: z.boolean().default(false),
    /** OpenClaw's later name for the same switch. */
    dangerouslyAllowPrivateNetwork: z.boolean().optional(),
    allowedHostnames: z
      .array(z.string().regex(/^([^\s/:*@?#[\]]+|\[[\da-f:.]+\])(:\d+)?$/i, 'expected "host" or "host:port"'))
      .default([]),
  })
  .prefault({});

/** The policy as the address guard takes it: everything, or the listed hosts. */
export function privateAccessOf(policy: z.output<typeof ssrfPolicySchema>): true | readonly string[] {
  return policy.allowPrivateNetwork || policy.dangerouslyAllowPrivateNetwork || policy.allowedHostnames;
}

/** `tools.web`. */
export const webSchema = z.strictObject({
  search: z
    .strictObject({
      enabled: z.boolean().default(true),
      provider: z.enum(["brave", "searxng"]).default("brave"),
      apiKey: z.string().min(1).optional(),
      baseUrl: httpUrl.optional(),
      maxResults: positive.max(20).default(5),
      timeoutSeconds: toolTimeout,
    })
    .refine((search) => search.provider !== "searxng" || search.baseUrl, {
      path: ["baseUrl"],
      error: "SearXNG needs the address of your instance",
    })
    .prefault({}),
  fetch: z
    .strictObject({
      enabled: z.boolean().default(true),
      maxChars: positive.default(20_000),
      maxResponseBytes: positive.default(5_000_000),
      maxRedirects: count.default(5),
      timeoutSeconds: toolTimeout,
      userAgent: z.string().min(1).optional(),
      ssrfPolicy: ssrfPolicySchema,
    })
    .prefault({}),
});

export type WebSettings = z.output<typeof webSchema>;
