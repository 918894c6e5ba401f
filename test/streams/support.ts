import MarkdownIt from "markdown-it";
import { from, type OperatorFunction } from "rxjs";
import {
  type AgentEvent,
  type MessageEnding,
  type PipelineOptions,
  type Reply,
  type ReplyEvent,
  type ToRepliesOptions,
  toReplies,
  toReplyEvents,
} from "../../streams/index.ts";

/** Runs a synchronous operator to its end. */
export function collect<In, Out>(input: Iterable<In>, operator: OperatorFunction<In, Out>): Out[] {
  const output: Out[] = [];
  const errors: unknown[] = [];
  from(input)
    .pipe(operator)
    .subscribe({ next: (value) => output.push(value), error: (error) => errors.push(error) });
  if (errors.length > 0) throw errors[0];
  return output;
}

/** Splits by UTF-16 units, taking the sizes in turn. */
export function split(text: string, ...sizes: number[]): string[] {
  const deltas: string[] = [];
  for (let at = 0; at < text.length; at += deltas.at(-1)!.length) {
    deltas.push(text.slice(at, at + sizes[deltas.length % sizes.length]!));
  }
  return deltas;
}

export function replies(deltas: string | string[], options?: ToRepliesOptions): Reply[] {
  return collect(typeof deltas === "string" ? [deltas] : deltas, toReplies(options));
}

export function message(text: string, ending: MessageEnding = "stop", size = 3): AgentEvent[] {
  const updates = split(text, size).map((delta): AgentEvent => ({ type: "message_update", kind: "text", delta }));
  return [{ type: "message_start" }, ...updates, { type: "text_end" }, { type: "message_end", ending }];
}

export function run(events: AgentEvent[], options?: PipelineOptions) {
  const all = collect(events, toReplyEvents(options));
  const of = <T extends ReplyEvent["type"]>(type: T) =>
    all.filter((event): event is Extract<ReplyEvent, { type: T }> => event.type === type);
  return {
    all,
    replies: of("reply").map(({ reply }) => reply),
    texts: of("reply").map(({ reply }) => reply.text),
    partials: of("partial").map(({ text }) => text),
    reasoning: of("reasoning").map(({ text }) => text),
    tools: of("tool").map(({ activity }) => activity),
    ends: of("message_end"),
  };
}

const markdown = new MarkdownIt();

export function fencesOf(text: string) {
  return markdown.parse(text, {}).filter((token) => token.type === "fence");
}

/** A closed fence spans two lines more than its content. */
export function hasOpenFence(text: string): boolean {
  return fencesOf(`${text}\n`).some(({ map, content }) => map![1] - map![0] !== content.split("\n").length + 1);
}

/** Whether the blocks hold all of `source`, once and in order, with nothing added but fence lines and quote marks. */
export function isLossless(source: string, blocks: readonly string[]): boolean {
  const wanted = source.replace(/[\s>]/g, "");
  let reached = new Set([0]);
  for (const line of blocks.flatMap((block) => block.split("\n"))) {
    const packed = line.replace(/[\s>]/g, "");
    const next = new Set(/^(?:```|~~~)/.test(packed) ? reached : []);
    for (const at of reached) if (wanted.startsWith(packed, at)) next.add(at + packed.length);
    reached = next;
  }
  return reached.has(wanted.length);
}
