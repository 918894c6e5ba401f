import type { Ending } from "../../machines/run-state.ts";
import { modelChoice } from "../config/agent-settings.ts";
import type { ModelSpec } from "../models/model.ts";
import type { Question } from "../pi/ask.ts";
import type { AgentServices } from "./agent-services.ts";
import { Chart } from "./chart.ts";
import { ABORTED, type Job } from "./job.ts";
import { type ModelCaller, Unanswered } from "./model-caller.ts";
import { noticeOf } from "./notices.ts";

const TIME_LIMIT_MS = 300_000;

/** `imageModel` if it is set, else the run's own model. */
export function visionModels({ settings: { imageModel }, models }: AgentServices, own: ModelSpec): ModelSpec[] {
  const { primary, fallbacks = [] } = modelChoice(imageModel);
  const refs = primary ? [primary, ...fallbacks] : fallbacks;
  const chain =
    refs.length > 0 ? refs.map((ref) => models.resolve(ref)) : [own].filter(({ input }) => input.includes("image"));
  if (chain.length === 0) throw new Error(`${own.ref} cannot see images, and agents.defaults.imageModel is not set.`);
  return chain;
}

/** A tool's question to a model. It gets a chart of its own, and so the same recovery as any other call. */
export async function askAside(
  job: Job,
  caller: ModelCaller,
  models: ModelSpec[],
  question: Question,
  signal: AbortSignal,
) {
  signal.throwIfAborted();
  const plan = { chain: caller.candidates(models), summaryChain: [], budget: {}, failoverOnContentFilter: false };
  const chart = new Chart("aside");
  const abort = () => chart.end(ABORTED);
  let answer = "";
  let ending: Ending | undefined;
  signal.addEventListener("abort", abort);
  const now = Date.now();
  await chart.run(
    {
      prepare: async () => ({ type: "run.prepared", job: "answer", plan: { ...plan, thinkLevel: "off" } }),
      chooseProfile: (step) => caller.chooseProfile(step),
      retireProfile: (step) => caller.retireProfile(step),
      async attempt(step) {
        try {
          answer = await caller.ask(step, "image", question);
          return { type: "answer.finished" };
        } catch (error) {
          if (error instanceof Unanswered) return undefined;
          throw error;
        }
      },
      compact: async () => ({ type: "compaction.fruitless" }),
      deliver: async () => ({ type: "replies.delivered" }),
      async record({ state }) {
        ending = state.ending;
        return { type: "run.recorded" };
      },
      entered: () => {},
      recovered: (recovery) => job.feed.emit({ type: "notice", notice: noticeOf(recovery) }),
    },
    job.request.id,
    now,
    now + TIME_LIMIT_MS,
  );
  signal.removeEventListener("abort", abort);
  chart.close();
  if (ending?.status === "done") return answer;
  throw new Error(`The vision model did not answer (${ending?.status === "failed" ? ending.code : "aborted"}).`);
}
