import { type Arguments, renamed } from "../arguments.ts";

const ACTIONS = ["open", "snapshot", "act", "screenshot", "tabs", "close"] as const;
const KINDS = ["click", "type", "press", "select", "hover", "scroll", "wait", "back"] as const;

export interface BrowserParams {
  readonly action: (typeof ACTIONS)[number];
  readonly url?: string;
  readonly newTab?: boolean;
  readonly tab?: number;
  readonly kind?: (typeof KINDS)[number];
  readonly ref?: string;
  readonly text?: string;
  readonly submit?: boolean;
  readonly offset?: number;
}

export const browserParameters = {
  type: "object",
  required: ["action"],
  properties: {
    action: { type: "string", enum: ACTIONS },
    url: { type: "string" },
    newTab: { type: "boolean" },
    tab: { type: "integer", description: "Default: the current tab" },
    kind: { type: "string", enum: KINDS },
    ref: { type: "string", description: "From the last snapshot, e.g. e12" },
    text: { type: "string", description: "What to type, select or wait for, or the key to press" },
    submit: { type: "boolean", description: "Press Enter after typing" },
    offset: { type: "integer", minimum: 0 },
  },
};

const OUR_NAMES = { targetUrl: "url", targetId: "tab", key: "text", value: "text" };

/** Models also use OpenClaw's words, where an act may come inside `request`, and give an act's kind as the action. */
export function browserArguments(args: unknown): Arguments {
  const { request, ...outer } = renamed(args, OUR_NAMES);
  const { values, ...all } = { ...outer, ...renamed(request, OUR_NAMES) };
  if (Array.isArray(values) && values.length === 1) all.text ||= values[0];
  if (all.action === "navigate") return { ...all, action: "open" };
  return KINDS.some((kind) => kind === all.action) ? { ...all, action: "act", kind: all.action } : all;
}
