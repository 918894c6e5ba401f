import type { ScriptedError, ScriptedMessage, ScriptedUsage } from "../script.ts";

export type Block =
  | { readonly type: "reasoning" | "text"; readonly deltas: readonly string[] }
  | { readonly type: "tool"; readonly deltas: readonly string[]; readonly id: string; readonly name: string };

/** An answer, before it is put into a wire format. */
export interface Completion {
  readonly id: string;
  readonly model: string;
  readonly blocks: readonly Block[];
  readonly finish: "stop" | "tools" | "length" | "refusal";
  readonly usage: ScriptedUsage;
}

/** Writes one completion as server-sent events. */
interface EventWriter {
  start(): string;
  open(block: Block, index: number): string;
  delta(block: Block, index: number, text: string): string;
  close(block: Block, index: number): string;
  finish(): string;
  error(error: ScriptedError): string;
}

export interface Format {
  /** Throws if the body is not a request in this format. */
  read(body: unknown): { system: string; messages: ScriptedMessage[]; tools: string[] };
  events(completion: Completion): EventWriter;
  /** The body for a request that is not streamed. */
  whole(completion: Completion): unknown;
  errorBody(error: ScriptedError): unknown;
  readonly ping: string;
}

export type Content<Part = unknown> = string | null | undefined | readonly (Part & { type?: string; text?: string })[];

export function messageOf(role: ScriptedMessage["role"], content: Content): ScriptedMessage {
  const all = typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);
  const parts = all.flatMap((part) => part.text ?? []);
  return { role, text: parts.join("\n"), parts, images: all.filter((part) => part.type?.includes("image")).length };
}

export function namedEvent(type: string, fields: object = {}): string {
  return `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;
}

export const textOf = (block: Block): string => block.deltas.join("");
