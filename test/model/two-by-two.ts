import type { RunResult, Runtime, SendOptions, Session } from "../../runtime/index.ts";
import { collect, startBot } from "../support/bot.ts";

/** Each paragraph is a reply. */
export const BLOCKS = { chunking: { minChars: 1, maxChars: 200 } };

/** The keys `a` and `b`, for the models `main` and `spare`. */
export const startTwoByTwo: typeof startBot = (options) =>
  startBot({ keys: ["a", "b"], models: ["main", "spare"], ...options });

/** One run, with its calls as `model key outcome`. */
export async function ask(session: Session, options: SendOptions = {}, prompt = "What now?") {
  const run = session.send(prompt, options);
  const events = collect(run.events$);
  const notices = collect(run.notices$);
  const result = await run.result;
  return {
    result,
    notices: notices.filter(({ kind }) => kind !== "warning"),
    states: events.flatMap((event) => (event.type === "state" ? event.state : [])),
    calls: result.meta.calls.map(({ model, profileId, outcome }) => `${model} ${profileId.split(":")[1]} ${outcome}`),
  };
}

/** `[key, model, reason, seconds]` for each cooldown. The seconds count from the failure, to the nearest ten. */
export async function coolingOf(runtime: Runtime, { meta }: RunResult) {
  const profiles = await runtime.agent("main").profiles();
  return profiles.flatMap(({ id, cooldowns }) =>
    cooldowns.map(({ model, reason, until }) => {
      const failed = meta.calls.find(({ profileId }) => profileId === id)!;
      return [
        id.split(":")[1],
        model,
        reason,
        10 * Math.round((until - failed.startedAt - failed.durationMs) / 10_000),
      ];
    }),
  );
}
