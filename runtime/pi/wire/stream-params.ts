import type { SimpleStreamOptions } from "@earendil-works/pi-ai";

type Params = Readonly<Record<string, unknown>>;
type Options = Pick<SimpleStreamOptions, "temperature" | "maxTokens" | "cacheRetention">;

/** Never put into a request: the conversation itself, and switches of OpenClaw's that mean nothing to a provider. */
const NOT_FOR_THE_PROVIDER = new Set([
  ...["model", "messages", "input", "contents", "system", "instructions", "tools", "stream"],
  ...["transport", "openaiWsWarmup", "context1m", "fastMode", "cacheControlTtl", "responsesServerCompaction"],
]);

/** Lays a call's stream parameters over its model's, and parts pi's options from the rest, which go into the payload. */
export function splitParams(ofModel?: Params, ofCall?: Params): { options: Options; extraParams?: Params } {
  const given = [ofModel, ofCall].flatMap((params) => Object.entries(params ?? {}));
  const { temperature, maxTokens, cacheRetention, ...rest } = Object.fromEntries(
    given.filter(([name, value]) => value !== undefined && !NOT_FOR_THE_PROVIDER.has(name)),
  );
  // As a word it is a thinking level, which the session decides.
  if (typeof rest.thinking === "string") delete rest.thinking;
  return {
    options: { temperature, maxTokens, cacheRetention } as Options,
    extraParams: Object.keys(rest).length > 0 ? rest : undefined,
  };
}
