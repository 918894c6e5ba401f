// The paths that a provider alone can bring about, as scripts that a host plays through its own integration.
import type { SessionState } from "../../../machines/state.ts";
import type { ConfigInput } from "../../config/schema.ts";
import type { ModelCall } from "../../stores/run.ts";
import type { Tool } from "../../tools/tool.ts";
import type { ScriptedAnswer, ScriptedApi } from "../script.ts";
import type { ScriptedProvider } from "../scripted-provider.ts";
import { type ChartPath, chartPaths } from "./chart-paths.ts";
import {
  type Incident,
  PROVIDER,
  RETRY_AFTER_SECONDS,
  reasonOf,
  type Situation,
  THINK_LEVEL,
  TOOL_ROUNDS,
} from "./situations.ts";

/** Each needs a provider, a state folder and a runtime of its own, since cooldowns outlast a run. */
export interface Scenario {
  /** Such as "new conversation: rate_limit x2". */
  readonly name: string;
  /** For `startScriptedProvider`: one for each request, those of `earlier` included. */
  readonly steps: readonly ScriptedAnswer[];
  /** A whole configuration, with the keys, models and limits that the scenario needs. */
  config(provider: ScriptedProvider, api?: ScriptedApi): ConfigInput;
  /** For `createRuntime`: the tool that some of the steps call. */
  readonly tools: readonly Tool[];
  /** Messages to send first, each when the one before is answered. Nothing goes wrong with them. */
  readonly earlier: readonly string[];
  /** The message that meets the failures. */
  readonly prompt: string;
  readonly expected: {
    readonly status: "answered" | "failed";
    /** `result.error.code`. */
    readonly code?: string;
    /** The texts of the replies. */
    readonly replies: readonly string[];
    readonly states: readonly SessionState[];
    /** What `result.meta.calls` holds, among other things. */
    readonly calls: readonly Pick<ModelCall, "model" | "profileId" | "purpose" | "outcome">[];
  };
}

/** With the chunking below, each is a reply. A broken answer gets as far as the middle of the second. */
const PARAGRAPHS = [
  "The first paragraph of the answer is here.",
  "The second paragraph follows right after it.",
  "The third paragraph brings it to an end.",
] as const;
const ANSWER = PARAGRAPHS.join("\n\n");
const HALF_OF_SECOND = "The second paragraph follows";
const BROKEN_ANSWER = `${PARAGRAPHS[0]}\n\n${HALF_OF_SECOND}`;
const CHUNKING = { minChars: 30, maxChars: 100 };

const lookUp: Tool = {
  name: "look_up",
  description: "Looks something up.",
  parameters: { type: "object", properties: { long: { type: "boolean" } } },
  async execute(_id, params) {
    const text = "Here is what was found. ".repeat((params as { long?: boolean }).long ? 100 : 1);
    return { content: [{ type: "text", text }] };
  },
};

/** Between them they enter every state, and meet every failure, that a provider can bring a plain message to. */
export function failureScenarios(): Scenario[] {
  return chartPaths().filter(canBeScripted).map(scenarioOf);
}

function canBeScripted({ situation, steps }: ChartPath): boolean {
  const overflow = steps.findIndex(({ label }) => label === "summary context_overflow");
  // A summary that has overflowed goes on in smaller stages, and the chart has no say in how many.
  const inStages = overflow >= 0 && steps.slice(overflow).some(({ event }) => event.type === "compaction.succeeded");
  // A server cannot refuse a field that it was not sent.
  const refusesTwice = steps.some(({ answer, state }) => answer === "unsupported_field" && state !== "droppingField");
  // A flood is thousands of replies, which is no test to hand a host.
  if (refusesTwice || steps.some(({ answer }) => answer === "flood")) return false;
  // These take an option or a hook of the host's, beside the provider.
  if (situation.hasHook || situation.incidents.includes("invalid_output")) return false;
  return situation.job === "answer" && !inStages && steps.every(({ answer, label }) => answer || !label);
}

function scenarioOf({ name, situation, steps, ending }: ChartPath): Scenario {
  const requests = steps.flatMap(({ answer }, index) => {
    const before = steps[index - 1];
    return answer && before ? { ...before, answer } : [];
  });
  const history = historyOf(situation);
  const script = requests.map(({ answer, state }, index): ScriptedAnswer => {
    if (answer !== "ok") return actOut(answer, situation);
    // A summary is kept only if it frees tokens, so each is shorter than the one before.
    return { text: state === "compacting" ? "They talked. ".repeat(2 * (requests.length - index)) : ANSWER };
  });
  const code = ending.status === "failed" ? ending.code : undefined;
  const states = ["preparing", "choosingProfile", ...steps.map(({ state }) => state), "recording", "idle"] as const;
  const wasCut = requests.some(({ answer }) => answer === "cut mid-answer");
  const broken = code === "truncated" ? [PARAGRAPHS[0], HALF_OF_SECOND] : wasCut ? [PARAGRAPHS[0]] : [];
  return {
    name,
    steps: [...history.map(({ answer }) => answer), ...script],
    config: (provider, api) => configOf(situation, provider, api),
    tools: [lookUp],
    earlier: history.map(({ prompt }) => prompt),
    prompt: "What do you make of it?",
    expected: {
      ...(code ? { status: "failed", code, replies: broken } : { status: "answered", replies: PARAGRAPHS }),
      states: states.filter((state, index) => state !== states[index - 1]),
      calls: requests.map(({ answer, state, model, profileId = "" }) => ({
        model: model.slice(`${PROVIDER}/`.length),
        profileId,
        purpose: state === "compacting" ? "summary" : "answer",
        outcome: answer === "ok" || answer === "tool call" ? "ok" : reasonOf(answer),
      })),
    },
  };
}

function actOut(incident: Incident, { history }: Situation): ScriptedAnswer {
  if (incident === "tool call") return { toolCalls: [{ name: lookUp.name, arguments: { long: history === "long" } }] };
  // Of a loop in the text, what has left on `text$` stays, so the replies would depend on who listens.
  if (incident === "loop") return { reasoning: "Let me think about that again. ".repeat(200), deltaSize: 200 };
  const text = incident === "cut mid-answer" || incident === "length" ? BROKEN_ANSWER : undefined;
  return { fail: reasonOf(incident), text, retryAfterSeconds: RETRY_AFTER_SECONDS[incident] };
}

function historyOf({ history, models }: Situation): { prompt: string; answer: ScriptedAnswer }[] {
  if (history === "none") return [];
  if (history === "reasoned")
    return [{ prompt: "Hello.", answer: { reasoning: "A greeting.", text: "Hello to you." } }];
  // The runtime trusts the provider's count, so a window can be filled without sending that much.
  const usage = history === "full" ? { input: 0.95 * (models[0]?.contextWindow ?? 0) } : undefined;
  return [1, 2, 3, 4].map((turn) => ({
    prompt: `Part ${turn}. ${"This is some of the background. ".repeat(100)}`.trim(),
    answer: { text: `I have read part ${turn}.`, usage: turn === 4 ? usage : undefined },
  }));
}

function configOf(situation: Situation, provider: ScriptedProvider, api: ScriptedApi | undefined): ConfigInput {
  const { profiles, models, failoverOnContentFilter } = situation;
  const base = provider.config({ api, name: PROVIDER, apiKey: null, models });
  const keys = profiles.map((id) => [id, { type: "api_key", provider: PROVIDER, key: `sk-for-${id}` }] as const);
  const defaults = {
    ...base.agents.defaults,
    failoverOnContentFilter,
    thinkingDefault: THINK_LEVEL,
    budget: { toolRounds: TOOL_ROUNDS },
    blockStreamingChunk: CHUNKING,
  } as const;
  return {
    ...base,
    agents: { defaults },
    auth: { profiles: Object.fromEntries(keys), order: { [PROVIDER]: [...profiles] } },
  };
}
