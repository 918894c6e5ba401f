import type { SimpleStreamOptions } from "@earendil-works/pi-ai";
import { type ForcedTool, forcedTool } from "../../models/forced-tool.ts";

type Params = Readonly<Record<string, unknown>>;
type Options = Pick<SimpleStreamOptions, "temperature" | "maxTokens" | "cacheRetention">;

/** Never put into a request: the conversation itself, and switches of OpenClaw's that mean nothing to a provider. */
const NOT_FOR_THE_PROVIDER = new Set([
  ...["model", "messages", "input", "contents", "system", "instructions", "tools", "stream"],
  ...["transport", "openaiWsWarmup", "context1m", "fastMode", "cacheControlTtl", "responsesServerCompaction"],
]);

const TOOL_CHOICE = ["toolChoice", "tool_choice"];

/** Lays a call's stream parameters over its model's, and parts pi's options from the rest, which go into the payload. */
export function splitParams(
  ofModel?: Params,
  ofCall?: Params,
): { options: Options; forced?: ForcedTool; extraParams?: Params } {
  const given = [ofModel, ofCall].flatMap((params) => Object.entries(params ?? {}));
  const { temperature, maxTokens, cacheRetention, ...rest } = Object.fromEntries(
    given.filter(([name, value]) => value !== undefined && !NOT_FOR_THE_PROVIDER.has(name)),
  );
  // As a word it is a thinking level, which the session decides.
  if (typeof rest.thinking === "string") delete rest.thinking;
  const [, choice] = given.findLast(([name, value]) => TOOL_CHOICE.includes(name) && value !== undefined) ?? [];
  const forced = forcedTool(choice);
  for (const name of TOOL_CHOICE) if (forced || rest[name] !== choice) delete rest[name];
  return {
    forced,
    options: { temperature, maxTokens, cacheRetention } as Options,
    extraParams: Object.keys(rest).length > 0 ? rest : undefined,
  };
}
