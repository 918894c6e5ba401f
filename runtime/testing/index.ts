export { type ChartPath, chartPaths, type PathStep } from "./paths/chart-paths.ts";
export { failureScenarios, type Scenario } from "./paths/scenarios.ts";
export type { ProviderConfig, ProviderConfigOptions } from "./provider-config.ts";
export { type Replay, type ReplayOptions, type RunSummary, replayRun } from "./replay.ts";
export type {
  ScriptedAnswer,
  ScriptedApi,
  ScriptedError,
  ScriptedMessage,
  ScriptedRequest,
  ScriptedStep,
  ScriptedToolCall,
  ScriptedUsage,
} from "./script.ts";
export { type ScriptedProvider, type ScriptedProviderOptions, startScriptedProvider } from "./scripted-provider.ts";
