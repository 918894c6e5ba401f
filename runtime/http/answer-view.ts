// One client's view of one answer: it passes on only what that client may see and does not have yet.
import { isDeepStrictEqual } from "node:util";
import type { HistoryItem } from "../context/history.ts";
import type { Approval } from "../stores/run.ts";
import { type AnswerEvent, type AnswerPart, AWAITS_OTHERS, skipper } from "./answer-event.ts";
import type { Exchange } from "./exchange.ts";

/** What a client says that it has of an answer. It decides only what that client is sent. */
export interface Shown {
  readonly text: string;
  /** The ids of its tool calls that have no result yet, and of those that have. */
  readonly open: readonly string[];
  readonly ended: readonly string[];
}

export const NOTHING: Shown = { text: "", open: [], ended: [] };

export class AnswerView {
  readonly #exchange: Exchange;
  readonly #shown: Shown;
  /** The arguments of the calls that the client has no result for. */
  readonly #open: Map<string, unknown>;
  #storedText = "";

  constructor(exchange: Exchange, shown: Shown) {
    this.#exchange = exchange;
    this.#shown = shown;
    this.#open = new Map(shown.open.map((id) => [id, undefined]));
  }

  get hasOpenCalls(): boolean {
    return this.#open.size > 0;
  }

  /** The run's messages so far, each with its calls. */
  stored(items: readonly HistoryItem[]): AnswerPart[] {
    const skip = skipper(this.#shown.text);
    return items.flatMap((item) => {
      const piece = item.text && `${this.#storedText && "\n\n"}${item.text}`;
      this.#storedText += piece;
      const text = skip(piece);
      const calls = (item.toolCalls ?? []).filter(({ id }) => !this.#shown.ended.includes(id));
      return [
        ...(text ? [{ type: "text", text } as const] : []),
        ...calls.flatMap(({ id, name, args }) => this.call(id, name, args)),
        ...this.results([{ toolCalls: calls }]),
      ];
    });
  }

  /** For `text$`, which starts from the beginning: drops what the client has, from before or from `stored`. */
  textSkipper(): (piece: string) => string {
    const isAllStored = skipper(this.#storedText)(this.#shown.text).trim() === "";
    return skipper(isAllStored ? this.#storedText : this.#shown.text);
  }

  call(id: string, name: string, args: unknown): AnswerPart[] {
    return this.#exchange.sender.showTools && !this.#open.has(id) ? [this.#show(id, name, args)] : [];
  }

  /** A tool's error is not shown, since it is the host's own and may name anything. */
  result(id: string, outcome: "done" | "failed" | "refused", text = ""): AnswerPart[] {
    if (!this.#open.delete(id)) return [];
    const { sender, runtime } = this.#exchange;
    return [
      { type: "result", id, outcome, ...(sender.showTools && outcome === "done" && { text: runtime.redact(text) }) },
    ];
  }

  results(items: readonly Pick<HistoryItem, "toolCalls">[]): AnswerPart[] {
    return items
      .flatMap(({ toolCalls = [] }) => toolCalls)
      .flatMap(({ id, result, isError }) =>
        result === undefined ? [] : this.result(id, isError ? "failed" : "done", result),
      );
  }

  /** As the run ends, no call may be left looking as if it ran. */
  failOpenCalls(): AnswerPart[] {
    return [...this.#open.keys()].flatMap((id) => this.result(id, "failed"));
  }

  /** Whoever decides on a call is shown it, with exactly the arguments that the tool will get. */
  waiting(approvals: readonly Approval[]): AnswerEvent[] {
    const unseen = approvals.filter(({ callId, args }) => !isDeepStrictEqual(this.#open.get(callId), args));
    const calls = unseen.map(({ callId, tool, args }) => this.#show(callId, tool, args));
    return [...calls, ...(approvals.length === 0 ? [AWAITS_OTHERS] : []), { type: "waiting", approvals }];
  }

  #show(id: string, name: string, args: unknown): AnswerPart {
    const { runtime } = this.#exchange;
    const redact = (_key: string, value: unknown) => (typeof value === "string" ? runtime.redact(value) : value);
    this.#open.set(id, args);
    return { type: "call", id, name, args: JSON.parse(JSON.stringify(args ?? {}, redact)) };
  }
}
