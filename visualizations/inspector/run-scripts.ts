// Notes, uncut, all that the model and the tools said in each of the latest runs, so that one can be saved as a test.
import { LRUCache } from "lru-cache";
import type { InspectedEvent, InspectedRequest, InspectedSession } from "./inspected-runtime.ts";

const MAX_CHARS = 16_000_000;
/** Counted for each note, beside its texts. */
const NOTE_CHARS = 500;

/** The parts of the file that runtime/testing/saved-run.ts describes. */
interface Script {
  readonly approvals: object[];
  readonly toolResults: object[];
  readonly calls: { purpose: string; response?: Awaited<InspectedRequest["response"]>; outcome?: string }[];
  end?: object;
  chars: number;
}

export class RunScripts {
  readonly #byName = new LRUCache<string, Script>({ maxSize: MAX_CHARS });

  /** A run that began before the inspector did has no script. */
  hear(event: InspectedEvent): void {
    if (event.type === "run_queued" && !this.#byName.has(nameOf(event))) {
      this.#byName.set(nameOf(event), { calls: [], approvals: [], toolResults: [], chars: 0 }, { size: NOTE_CHARS });
    } else if (event.type === "call_start") {
      const { purpose, provider, model, profileId, thinkLevel } = event;
      const call = { purpose, provider, model, profileId, thinkLevel };
      this.#note(event, 0, ({ calls }) => calls.push(call));
    } else if (event.type === "call_end") {
      const { purpose, outcome, error, usage } = event.call;
      this.#note(event, error?.length, ({ calls }) => {
        const open = calls.findLast((call) => call.purpose === purpose && !call.outcome);
        Object.assign(open ?? {}, { outcome, error, usage });
      });
    } else if (event.type === "approval") {
      this.#note(event, 0, ({ approvals }) =>
        approvals.push({ callId: event.approval.callId, name: event.approval.tool }),
      );
    } else if (event.type === "tool_execution_end") {
      const { toolCallId: callId, toolName: name, text, isError } = event;
      this.#note(event, text.length, ({ toolResults }) => toolResults.push({ callId, name, text, isError }));
    } else if (event.type === "run_end") {
      const { status, error, text, senderId, senderName } = event.result;
      const end = { sender: { senderId, senderName }, result: { status, error: error?.code, text } };
      this.#note(event, text.length, (script) => Object.assign(script, { end }));
    }
  }

  async hearRequest(request: InspectedRequest): Promise<void> {
    const call = this.#byName.peek(nameOf(request))?.calls.findLast(({ purpose }) => purpose === request.purpose);
    const response = await request.response;
    const retryAfterSeconds = response.resetAt && Math.max(0, Math.ceil((response.resetAt - Date.now()) / 1000));
    this.#note(request, JSON.stringify(response).length, () =>
      Object.assign(call ?? {}, { response, retryAfterSeconds }),
    );
  }

  async save(session: InspectedSession, runId: string): Promise<object> {
    const { agentId, key: sessionKey } = session;
    const { calls = [], approvals, toolResults, end } = this.#byName.get(nameOf({ agentId, sessionKey, runId })) ?? {};
    if (!end) throw new Error("This run was not recorded from its start to its end, or is no longer kept.");
    if (!calls.some(({ response }) => response)) {
      throw new Error("This run called no model in this process. In a cluster, save it in the worker's inspector.");
    }
    const messages = await session.history();
    const first = messages.findIndex((message) => message.runId === runId);
    const answered = messages.findIndex(({ role }, index) => index > first && role !== "user");
    const prompts = messages
      .slice(first, answered < 0 ? undefined : answered)
      .filter((message) => message.runId === runId);
    if (prompts[0]?.role !== "user") throw new Error("This run's message is no longer in the conversation.");
    const unfinished = { outcome: "aborted", usage: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } };
    const silent = { text: "", reasoning: "", toolCalls: [] };
    return {
      ...{ format: "pi-reactor-run", version: 1, agentId, sessionKey },
      history: messages.slice(0, first).map(({ role, text }) => ({ role, text })),
      prompt: prompts.map(({ text }) => text).join("\n\n"),
      calls: calls.map(({ response = silent, ...call }) => ({
        ...unfinished,
        ...call,
        ...response,
        resetAt: undefined,
      })),
      ...{ approvals, toolResults, ...end },
    };
  }

  #note(run: RunName, chars = 0, change: (script: Script) => unknown): void {
    const script = this.#byName.peek(nameOf(run));
    if (!script) return;
    change(script);
    // The cache measures again only a value that is new to it.
    const grown = { ...script, chars: script.chars + chars + NOTE_CHARS };
    this.#byName.set(nameOf(run), grown, { size: grown.chars });
  }
}

type RunName = Pick<InspectedEvent, "agentId" | "sessionKey" | "runId">;

const nameOf = ({ agentId, sessionKey, runId }: RunName) => JSON.stringify([agentId, sessionKey, runId]);
