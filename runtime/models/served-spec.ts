import type { ModelSpec } from "./model.ts";
import type { ServedModel } from "./served-models.ts";
import { thinkLevelsOf } from "./think-levels.ts";

/** Ollama's gpt-oss takes a level and always thinks. Its other models take yes or no. */
const GPT_OSS_LEVELS = { off: null, minimal: null, low: "low", medium: "medium", high: "high" };

/** Lays what a server says over a model. The configuration can narrow that, but not widen it. */
export function asServed(model: ModelSpec, served: ServedModel): ModelSpec {
  const configured = model.discovery?.configured;
  const isOllama = served.software === "ollama";
  const asked = isOllama && typeof model.params?.num_ctx === "number" ? model.params.num_ctx : undefined;
  const limits = [served.contextWindow, configured?.contextWindow, asked].filter((limit) => limit !== undefined);
  const contextWindow = limits.length > 0 ? Math.min(...limits) : served.assumedWindow;
  const sizes = contextWindow !== undefined && {
    contextWindow,
    maxTokens: configured?.maxTokens ?? Math.min(model.maxTokens, Math.ceil(contextWindow / 4)),
  };
  // Those that state a window, as llama.cpp, vLLM and SGLang do, hold every token to an output schema.
  const compat = (served.software ?? served.contextWindow) && { supportsOutputWithTools: false, ...model.compat };
  const sized = { ...model, ...sizes, ...(compat && { compat }), ...(isOllama && { api: "ollama" }) };

  const { capabilities, architecture } = served;
  if (!capabilities) return sized;
  const reasoning = capabilities.includes("thinking") && configured?.reasoning !== false;
  const thinkingLevelMap = configured?.thinkingLevelMap ?? (architecture === "gptoss" ? GPT_OSS_LEVELS : undefined);
  const seesImages = capabilities.includes("vision") && (configured?.input?.includes("image") ?? true);
  return {
    ...sized,
    reasoning,
    thinkingLevelMap,
    thinkLevels: thinkLevelsOf({ reasoning, thinkingLevelMap }),
    input: seesImages ? ["text", "image"] : ["text"],
    tools: capabilities.includes("tools"),
  };
}
