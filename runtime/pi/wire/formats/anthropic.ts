// Anthropic's messages. Servers that imitate them leave out, or number wrongly, what Anthropic's own stream always has.
import type { Block, Format } from "../event-writer.ts";
import { counts, type Fields, fields, jsonIn, objects, string, textIn } from "../json.ts";
import { checkLimit } from "../limits.ts";
import { readFinish } from "./finish.ts";
import { splitArguments } from "./tool-calls.ts";

/** A block that has begun. pi knows it by a `position` of ours, since the server's index may be used twice. */
interface Open {
  readonly block: Block;
  readonly position: number;
  readonly start: Fields;
}

export const anthropic: Format = (writer) => {
  const open = new Map<string, Open>();
  let positions = 0;
  let calls = 0;

  const deltaOf = (index: number, delta: Fields) => ({ type: "content_block_delta", index, delta });
  const writeStart = (index: number, content_block: Fields) =>
    writer.write({ type: "content_block_start", index, content_block });
  const writeStop = (index: number) => writer.write({ type: "content_block_stop", index });

  function begin(index: string, kind: Block["kind"], start: Fields = {}): Open {
    close(index);
    // One text at a time, so that the message has it in the order in which the run heard it.
    if (kind === "text") for (const [at, { block }] of open) if (block.kind === "text") close(at);
    const position = positions++;
    const block = writer.open(kind, (piece) => deltaOf(position, { type: `${kind}_delta`, [kind]: piece }));
    const begun = { block, position, start };
    if (kind === "arguments") checkLimit("tool calls", ++calls);
    open.set(index, begun);
    if (kind === "arguments") writer.progress();
    else writeStart(position, { type: kind, signature: string(start.signature) });
    return begun;
  }

  function blockAt(index: string, kind: "text" | "thinking"): Open {
    const begun = open.get(index);
    return begun?.block.kind === kind ? begun : begin(index, kind);
  }

  function close(index: string): void {
    const begun = open.get(index);
    if (!begun) return;
    open.delete(index);
    const { block, position, start } = begun;
    if (block.kind === "text") writer.endText();
    if (block.kind === "arguments") writeCalls(block, start);
    else writeStop(position);
  }

  function writeCalls(block: Block, start: Fields): void {
    // Arguments that came with the start of their call count unless pieces follow.
    if (!block.text) writer.add(block, jsonIn(start.input));
    for (const partial_json of splitArguments(block.text)) {
      const at = positions++;
      writeStart(at, { type: "tool_use", id: writer.callId(string(start.id)), name: string(start.name) });
      writer.write(deltaOf(at, { type: "input_json_delta", partial_json }));
      writeStop(at);
    }
  }

  function readStart(index: string, start: Fields): void {
    const { type } = start;
    if (type === "text" || type === "thinking") writer.add(begin(index, type, start).block, textIn(start[type]));
    else if (type === "tool_use") begin(index, "arguments", start);
    else close(index);
    if (type === "redacted_thinking") {
      writer.open("thinking");
      writeStart(positions, { type, data: string(start.data) });
      writeStop(positions++);
    }
  }

  function readDelta(index: string, delta: Fields): void {
    const begun = open.get(index);
    if (delta.text !== undefined) {
      writer.add(blockAt(index, "text").block, textIn(delta.text));
    } else if (delta.thinking !== undefined) {
      writer.add(blockAt(index, "thinking").block, textIn(delta.thinking));
    } else if (begun?.block.kind === "arguments") {
      writer.add(begun.block, jsonIn(delta.partial_json));
    } else if (begun && delta.signature) {
      writer.write(deltaOf(begun.position, { type: "signature_delta", signature: string(delta.signature) }));
    } else {
      writer.progress();
    }
  }

  function readMessage(message: Fields): void {
    const { id, model, usage, content } = message;
    writer.write({
      type: "message_start",
      message: { id: string(id), model: string(model) || undefined, usage: counts(usage) },
    });
    for (const start of typeof content === "string" ? [{ type: "text", text: content }] : objects(content)) {
      readStart("whole", start);
    }
    close("whole");
  }

  return {
    read(event) {
      const index = string(event.index) || "0";
      switch (event.type) {
        case "content_block_delta":
          return readDelta(index, fields(event.delta));
        case "content_block_start":
          readStart(index, fields(event.content_block));
          return writer.progress();
        case "content_block_stop":
          return close(index);
        case "message_start":
          // Some servers put the content here too, and then stream it.
          return readMessage({ ...fields(event.message), content: [] });
        case "message_delta":
          writer.write({ type: "message_delta", delta: {}, usage: counts(event.usage) });
          return readFinish(writer, string(fields(event.delta).stop_reason));
        case "message_stop":
          writer.ended = true;
          return writer.finishAs("complete");
        // A body that is not streamed.
        case "message":
          readMessage(event);
          return readFinish(writer, string(event.stop_reason) || "end_turn");
        case "error":
          return writer.fail(event);
      }
    },
    end() {
      if (!writer.finish) return;
      for (const index of open.keys()) close(index);
      writer.write({ type: "message_delta", delta: { stop_reason: "end_turn" } });
      writer.write({ type: "message_stop" });
    },
  };
};
