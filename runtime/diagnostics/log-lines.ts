// What the log says of each event. Users', models' and tools' words appear at the level `trace` only.
import type { ModelCall, RunResult } from "../stores/run.ts";
import type { RuntimeEvent } from "./runtime-event.ts";

/** From the most talkative to the least. */
export const LOG_LEVELS = ["trace", "debug", "info", "warn", "error", "fatal"] as const;

export type LogLevel = (typeof LOG_LEVELS)[number];

export interface LogLine {
  readonly level: LogLevel;
  /** The part that speaks: `pi.run`, `pi.model` and `pi.tool` are the agent's, and `runtime` is all the rest. */
  readonly scope: string;
  readonly msg: string;
  readonly fields?: Readonly<Record<string, unknown>>;
}

/** `detailed` adds the lines of the level `trace`, which cost more to make. */
export function logLineOf(event: RuntimeEvent, detailed: boolean): LogLine | undefined {
  switch (event.type) {
    case "run_queued":
      return { level: "debug", scope: "pi.run", msg: "run queued", fields: { trigger: event.trigger } };
    case "run_start":
      return { level: "info", scope: "pi.run", msg: "run started" };
    case "state":
      return { level: "debug", scope: "pi.run", msg: `entered ${event.state}` };
    case "call_end":
      return callLine(event.call);
    case "tool_execution_start": {
      const args = detailed ? event.args : undefined;
      return { level: "debug", scope: "pi.tool", msg: "tool started", fields: { tool: event.toolName, args } };
    }
    case "tool_execution_end": {
      const fields = { tool: event.toolName, output: detailed ? event.text : undefined };
      return { level: "info", scope: "pi.tool", msg: event.isError ? "tool failed" : "tool finished", fields };
    }
    case "notice": {
      const { kind, reason, text } = event.notice;
      if (kind === "warning") return { level: "warn", scope: event.runId ? "pi.run" : "runtime", msg: text };
      return { level: "info", scope: "pi.run", msg: text, fields: { notice: kind, reason } };
    }
    case "reply": {
      const { id, text } = event.reply;
      const fields = { reply: id, chars: text.length, text: detailed ? text : undefined };
      return { level: "debug", scope: "pi.run", msg: "reply", fields };
    }
    case "run_end":
      return endLine(event.result);
    default:
      return undefined;
  }
}

function callLine(call: ModelCall): LogLine {
  const { outcome, status, error, usage, purpose } = call;
  const failed = outcome !== "ok" && outcome !== "aborted";
  return {
    level: failed ? "warn" : "info",
    scope: "pi.model",
    msg: failed ? "call failed" : outcome === "ok" ? "call finished" : "call aborted",
    fields: {
      model: `${call.provider}/${call.model}`,
      profile: call.profileId,
      purpose,
      ms: call.durationMs,
      tokens: usage.total,
      ...(failed && { reason: outcome, status, error }),
    },
  };
}

function endLine({ status, error, payloads, meta }: RunResult): LogLine {
  const { usage, cost } = meta.agentMeta;
  return {
    level: error ? "error" : "info",
    scope: "pi.run",
    msg: `run ${status}`,
    fields: {
      ms: meta.durationMs,
      replies: payloads.length,
      tokens: usage.total,
      cost: cost && Number(cost.toFixed(6)),
      code: error?.code,
      error: error?.message,
    },
  };
}
