// Events and states in words and colours.
import type { Entry } from "../protocol.ts";
import { chartOf, nameOf, type Transition } from "./actors.ts";
import { count, dollars, joined, number } from "./format.ts";
import type { Step } from "./story.ts";

export type Tone = "quiet" | "busy" | "good" | "warn" | "bad" | "tool";

export interface Description {
  readonly title: string;
  readonly detail: string;
  readonly tone: Tone;
  /** The whole of it, where `detail` is not. */
  readonly body?: string;
}

/** The states, of any chart, that a run passes through only if something has gone wrong or waits for a person. */
const UNUSUAL_STATE =
  /^(compacting|rotatingAuth|loweringThinking|droppingField|trimming|backingOff|failingOver|keepingHistory|repairing|awaitingApproval|parked|displaced|givingUp|recovering|redelivering|writingOff|postponing|owing|abandoning|outOfTries)$/;
const MAX_DETAIL_CHARS = 200;

const ENDINGS: Readonly<Record<string, string>> = {
  answered: "Every reply was handed to the host.",
  silent: "The model chose to say nothing.",
  aborted: "It was stopped before it finished.",
  suspended: "The runtime closed first. The run goes on when it resumes.",
};

export function toneOfState(state: string): Tone {
  if (state === "idle") return "quiet";
  return UNUSUAL_STATE.test(state) ? "warn" : "busy";
}

export function toneOfStatus(status: string): Tone {
  if (status === "answered" || status === "ok") return "good";
  return ["silent", "aborted", "suspended"].includes(status) ? "quiet" : "bad";
}

export type Usage = Pick<Step<"call_end">, "input" | "output" | "cached" | "cacheWritten" | "cost">;

export function usageOf({ input, output, cached, cacheWritten = 0, cost }: Usage): string {
  if (input + output + cached + cacheWritten === 0) return "";
  return joined(
    `${number(input)} in`,
    cached > 0 && `${number(cached)} from cache`,
    cacheWritten > 0 && `${number(cacheWritten)} to cache`,
    `${number(output)} out`,
    cost === undefined ? "cost unknown" : dollars(cost),
  );
}

export const causeOf = ({ event, guard }: Transition) => [event, guard && `[${guard}]`].filter(Boolean).join(" ");

/** Nested data as indented lines, which fit a narrow pane better than JSON does. */
function outline(data: object | undefined): string[] {
  return Object.entries(data ?? {}).flatMap(([name, value]) =>
    value instanceof Object ? [`${name}:`, ...outline(value).map((line) => `  ${line}`)] : `${name}: ${value}`,
  );
}

export function describe(step: Entry): Description {
  const say = (tone: Tone, title: string, text = "", body = text) => ({
    tone,
    title,
    detail: text.slice(0, MAX_DETAIL_CHARS),
    body,
  });
  switch (step.type) {
    case "queued":
      return say("quiet", "Queued", `by ${step.trigger}`, `Run ${step.runId}, triggered by ${step.trigger}`);
    case "started":
      return say("quiet", "Started", "", `Run ${step.runId}`);
    case "state":
      return say(toneOfState(step.state), step.state);
    case "transition": {
      const { event, snapshot } = step.inspection ?? {};
      const title = `${chartOf(step.state)}: ${nameOf(step.state)}`;
      return say("quiet", title, causeOf(step), event && outline({ event, snapshot }).join("\n"));
    }
    case "call_start": {
      const title = step.purpose === "answer" ? "Call" : `Call for ${step.purpose}`;
      const body = `Model: ${step.model}\nProfile: ${step.profileId}\nThinking: ${step.thinkLevel}`;
      return say("busy", title, joined(step.model, step.profileId), body);
    }
    case "call_end": {
      if (step.outcome === "ok") return say("good", "Call done", usageOf(step));
      const reason = joined(step.outcome, step.status?.toString());
      const detail = joined(reason, step.gist ?? step.error);
      const title = step.outcome === "aborted" ? "Call aborted" : "Call failed";
      return say(toneOfStatus(step.outcome), title, detail, `${reason}\n${step.error ?? ""}`);
    }
    case "request": {
      const detail = joined(
        `about ${count(step.tokens, "token")}`,
        step.brokenAt && `the cache breaks at ${step.brokenAt}`,
      );
      return say(step.brokenAt ? "warn" : "quiet", "Request", detail);
    }
    case "deltas":
      return say(
        "quiet",
        step.kind === "text" ? "Text" : "Reasoning",
        count(step.pieces.length, "delta"),
        step.pieces.join(""),
      );
    case "tool_start":
      return say("tool", step.name, step.args);
    case "tool_end":
      return say(step.isError ? "bad" : "tool", `${step.name} ${step.isError ? "failed" : "done"}`, step.text);
    case "approval":
      return say("warn", `${step.name} needs approval`, step.args);
    case "compaction_start":
      return say("warn", "Compaction", step.reason);
    case "compaction_end":
      return say("warn", "Compaction over", step.compacted ? "summary stored" : "history unchanged");
    case "notice":
      return say("warn", step.kind.charAt(0).toUpperCase() + step.kind.slice(1).replaceAll("_", " "), step.text);
    case "reply":
      return say("good", "Reply", joined(step.text, ...step.extras));
    case "offered":
      if (step.isTaken) return say("good", "Delivered", `reply ${step.place + 1}`);
      return step.error ? say("bad", "Delivery failed", step.error) : say("quiet", "Delivery stopped");
    case "restarted":
      return say("warn", "Restarted", "The events up to here are from an earlier process. Only this page has them.");
    case "ended":
      return say(toneOfStatus(step.status), `Run ${step.status}`, step.error, step.error ?? ENDINGS[step.status]);
  }
}
