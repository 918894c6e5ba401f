import { z } from "zod";
import { ssrfPolicySchema, toolTimeout } from "./web.ts";

const devToolsUrl = z.url({ protocol: /^(http|ws)s?$/, error: "expected an http(s) or ws(s) URL" });

/** `browser`. */
export const browserSchema = z.strictObject({
  enabled: z.boolean().default(true),
  executablePath: z.string().min(1).optional(),
  headless: z.boolean().default(true),
  noSandbox: z.boolean().default(false),
  /** A running browser that every session uses, in place of one that we launch. */
  cdpUrl: devToolsUrl.optional(),
  /** The same, for sandboxed sessions only. */
  bridgeUrl: devToolsUrl.optional(),
  timeoutSeconds: toolTimeout,
  ssrfPolicy: ssrfPolicySchema,
});

export type BrowserSettings = z.output<typeof browserSchema>;
