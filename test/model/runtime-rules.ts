// What must hold for any run, whatever the chart does. Judged from outside: requests, replies, events and files.

import { expect, vi } from "vitest";
import type { ModelCall, RunResult, RuntimeEvent } from "../../runtime/index.ts";
import type { ScriptedProvider, ScriptedRequest } from "../../runtime/testing/index.ts";
import { leasesIn } from "../support/state-database.ts";

const MOST_REQUESTS = 40;

interface Observed {
  prompt: string;
  result: RunResult;
  /** The run's own. */
  events: RuntimeEvent[];
  requests: readonly ScriptedRequest[];
  /** The texts that `onBlockReply` got. */
  delivered: string[];
  /** The ids of the tool calls that were executed. */
  toolRuns: string[];
  /** The session's transcript, as `storedMessages` gives it. */
  stored: string[];
}

const words = (texts: readonly string[]) => texts.join(" ").split(/\s+/).filter(Boolean).join(" ");
const repeats = (items: readonly string[]) => items.filter((item, index) => items.indexOf(item) !== index);

export function judgeRun({ prompt, result, events, requests, delivered, toolRuns, stored }: Observed, name: string) {
  const rule = (text: string, actual: unknown) => expect.soft(actual, `${name}: ${text}`);
  const asked = `user: ${prompt}`;

  rule("one result", events.filter(({ type }) => type === "run_end").length).toBe(1);
  rule("requests are bounded", requests.length <= MOST_REQUESTS).toBe(true);
  rule("every request is billed", result.meta.calls.length).toBe(requests.length);
  rule("the message is stored once", stored.filter((line) => line === asked).length).toBe(1);
  const askedTwice = requests.filter(({ messages }) => messages.filter(({ text }) => text.includes(prompt)).length > 1);
  rule("the message is sent once in a request", askedTwice.length).toBe(0);
  rule("no tool runs twice", repeats(toolRuns)).toEqual([]);
  rule("no reply is repeated", repeats(delivered)).toEqual([]);
  rule("the host got every reply", delivered).toEqual(result.payloads.map(({ text }) => text));

  const since = stored.slice(stored.indexOf(asked) + 1);
  const next = since.findIndex((line) => line.startsWith("user: "));
  const said = since.slice(0, next < 0 ? undefined : next).flatMap((line) => /^assistant: (.*)/s.exec(line)?.[1] ?? []);
  rule("the transcript holds what the user saw", words(said.map((text) => text.replace(/\w+\(\)/g, "")))).toBe(
    words(delivered),
  );

  rule("no key shows", /sk-/.test(JSON.stringify([result, events]))).toBe(false);
  const sentences = events.flatMap((event) => (event.type === "notice" ? event.notice.text : []));
  const forUsers = [result.error?.userMessage, ...sentences].join("\n");
  const quoted = result.meta.calls.filter(({ error }) => error && forUsers.includes(error));
  rule("no provider's words are shown to users", quoted).toEqual([]);
}

/**
 * The calls that went to a profile while it was cooling. No test here lasts until a probe is due. A call may start in
 * the moment between another session's failure and its cooldown, so `graceMs` excuses those.
 */
export function callsWhileCooling(calls: readonly ModelCall[], rateLimitMs: number, graceMs = 0): ModelCall[] {
  const bars = (failed: ModelCall, call: ModelCall) => {
    const lasts = { rate_limit: rateLimitMs, quota: Infinity, auth: Infinity }[failed.outcome as string] ?? 0;
    const covers = failed.profileId === call.profileId && (failed.outcome === "auth" || failed.model === call.model);
    const after = call.startedAt - (failed.startedAt + failed.durationMs);
    return failed !== call && covers && after >= graceMs && call.startedAt < failed.startedAt + lasts;
  };
  return calls.filter((call) => calls.some((failed) => bars(failed, call)));
}

export const timerCount = () => process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length;

export async function expectNothingLeft(provider: ScriptedProvider, stateDir: string) {
  await vi.waitFor(() => expect(provider.openConnections).toBe(0), { timeout: 10_000 });
  await vi.waitFor(() => expect(leasesIn(stateDir)).toEqual([]), { timeout: 10_000 });
}
