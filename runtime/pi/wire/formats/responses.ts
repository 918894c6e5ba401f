// OpenAI's responses. Each item is announced, streamed, and given again whole, and servers leave out any of the three.
import type { Block, Format } from "../event-writer.ts";
import { counts, type Fields, fields, jsonIn, objects, string, textIn } from "../json.ts";
import { splitArguments } from "./tool-calls.ts";

/** An item that has begun. pi knows it by a `position` of ours, since the server's index may be used twice. */
interface Item {
  readonly block: Block;
  readonly position: number;
  readonly index: string;
  readonly start: Fields;
  /** A call's arguments, where an event of their own gave them whole. */
  json?: string;
  isDone?: boolean;
}

const KINDS = new Map<unknown, Block["kind"]>([
  ["message", "text"],
  ["reasoning", "thinking"],
  ["function_call", "arguments"],
]);

export const responses: Format = (writer) => {
  const items: Item[] = [];
  let positions = 0;

  function begin(kind: Block["kind"], index: string, start: Fields): Item {
    // One text at a time, so that the message has it in the order in which the run heard it.
    if (kind === "text") for (const item of items) if (item.block.kind === "text" && !item.isDone) close(item, {});
    const position = positions++;
    const type = kind === "text" ? "response.output_text.delta" : "response.reasoning_text.delta";
    const block = writer.open(kind, (delta) => ({ type, output_index: position, delta }));
    const item = { block, position, index, start };
    items.push(item);
    if (kind === "arguments") writer.progress();
    else writeItem("added", position, { type: kind === "text" ? "message" : "reasoning" });
    return item;
  }

  const writeItem = (stage: "added" | "done", output_index: number, item: Fields) =>
    writer.write({ type: `response.output_item.${stage}`, output_index, item });

  /** By its id, or else by its index: Copilot gives an item another id in every event. */
  function itemOf(kind: Block["kind"], event: Fields, whole: Fields = {}): Item {
    const [id, index] = [event.item_id ?? whole.id, string(event.output_index)];
    const fits = (item: Item) => item.block.kind === kind && !item.isDone;
    const known = id ? items.findLast((item) => fits(item) && item.start.id === id) : undefined;
    return (
      known ??
      items.findLast((item) => fits(item) && (item.index === index || kind === "text" || index === "")) ??
      begin(kind, index, { id, ...whole })
    );
  }

  function close(item: Item, given: Fields): void {
    item.isDone = true;
    const { block, position } = item;
    const whole = { ...item.start, ...given };
    const id = string(whole.id) || undefined;
    if (block.kind === "arguments") {
      const json = jsonIn(given.arguments) || item.json || block.text || jsonIn(whole.arguments);
      writer.add(block, json.slice(block.text.length));
      for (const [nth, each] of splitArguments(json).entries()) {
        const call_id = writer.callId(string(whole.call_id));
        const call = {
          type: "function_call",
          call_id,
          id: (nth === 0 && id) || `fc_${call_id}`,
          name: string(whole.name),
        };
        const output_index = positions++;
        writeItem("added", output_index, call);
        writer.write({ type: "response.function_call_arguments.delta", output_index, delta: each });
        writeItem("done", output_index, call);
      }
      return;
    }
    // What was streamed has been seen, so the whole can only add to it.
    const parts = (value: unknown) => objects(value).filter(({ text }) => typeof text === "string");
    const text = textIn(given.content) || parts(given.summary).map(textIn).join("\n\n");
    if (text.startsWith(block.text)) writer.add(block, text.slice(block.text.length));
    if (block.kind === "text") {
      const content = [{ type: "output_text", text: block.text }];
      writeItem("done", position, { type: "message", id, phase: string(whole.phase) || undefined, content });
      writer.endText();
    } else {
      // pi keeps this item, and sends it back with the history.
      const content = whole.content ? parts(whole.content) : undefined;
      writeItem("done", position, { ...whole, type: "reasoning", summary: parts(whole.summary), content });
    }
  }

  function readEnd(response: Fields, isCut: boolean): void {
    if (response.status === "failed") {
      writer.fail(response.error ?? { message: "The response failed." });
      return;
    }
    const output = objects(response.output);
    for (const kind of KINDS.values()) {
      const begun = items.filter((item) => item.block.kind === kind);
      const listed = output.filter(({ type }) => KINDS.get(type) === kind);
      for (const [nth, item] of begun.entries()) if (!item.isDone) close(item, listed[nth] ?? {});
    }
    const streamed = new Set(items.map(({ block }) => block.kind));
    for (const whole of output) {
      const kind = KINDS.get(whole.type);
      if (kind && !streamed.has(kind)) close(begin(kind, "", whole), whole);
    }
    const { id, service_tier, usage, end_turn } = response;
    // Azure gives the encrypted reasoning only here.
    const reasoning = output.filter(({ type }) => type === "reasoning");
    const rest = { id: string(id), service_tier: string(service_tier) || undefined, usage: counts(usage), end_turn };
    writer.write({ type: "response.completed", response: { ...rest, status: "completed", output: reasoning } });
    const isFiltered = fields(response.incomplete_details).reason === "content_filter";
    writer.finishAs(isFiltered ? "refusal" : isCut || response.status === "incomplete" ? "length" : "complete");
    writer.ended = true;
  }

  return {
    read(event) {
      const whole = fields(event.item);
      const kind = KINDS.get(whole.type);
      switch (event.type) {
        case "response.output_text.delta":
        case "response.refusal.delta":
          return writer.add(itemOf("text", event).block, textIn(event.delta));
        case "response.reasoning_text.delta":
        case "response.reasoning_summary_text.delta":
          return writer.add(itemOf("thinking", event).block, textIn(event.delta));
        case "response.reasoning_summary_part.done":
          writer.add(itemOf("thinking", event).block, "\n\n");
          break;
        case "response.function_call_arguments.delta":
          return writer.add(itemOf("arguments", event).block, jsonIn(event.delta));
        case "response.function_call_arguments.done":
          itemOf("arguments", event).json = jsonIn(event.arguments);
          break;
        case "response.output_item.added":
          if (kind) begin(kind, string(event.output_index), whole);
          break;
        case "response.output_item.done":
          if (kind) close(itemOf(kind, event, whole), whole);
          break;
        case "response.completed":
        case "response.done":
        case "response.incomplete":
          return readEnd(fields(event.response), event.type === "response.incomplete");
        case "response.failed":
          return readEnd({ ...fields(event.response), status: "failed" }, false);
        case "error":
          return writer.fail(event);
        case "keepalive":
        case "ping":
          return;
        default:
          // A body that is not streamed.
          if (Array.isArray(event.output)) return readEnd(event, false);
      }
      writer.progress();
    },
    end() {},
  };
};
