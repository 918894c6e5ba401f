// OpenAI's chat completions, as its many imitators speak them.
import type { Block, EventWriter, Format } from "../event-writer.ts";
import { counts, type Fields, fields, isFields, jsonIn, objects, string, textIn } from "../json.ts";
import { checkLimit } from "../limits.ts";
import { readFinish } from "./finish.ts";
import { callsIn, splitArguments } from "./tool-calls.ts";

/** Some servers send the same reasoning under two of these names. pi sends it back under the one that it came by. */
const REASONING_FIELDS = ["reasoning_content", "reasoning", "reasoning_text"];

const chunkOf = (delta: Fields) => ({ choices: [{ index: 0, delta }] });

export const completions = completionsWith((field, thought) => ({ [field]: thought }));

/** pi reads Mistral's reasoning only from a part of the content. */
export const mistral = completionsWith((_, text) => ({ content: [{ type: "thinking", thinking: [{ text }] }] }));

function completionsWith(thinkingDelta: (field: string, thought: string) => Fields): Format {
  return (writer) => {
    const calls = toolCalls(writer);
    /** What pi is told once, with the last chunk. */
    const last: { id?: string; model?: string; usage?: unknown; nativeFinish?: string } = {};
    let text: Block | undefined;
    let thinking: Block | undefined;

    function say(piece: string): void {
      if (!piece) return;
      text ??= writer.open("text", (content) => chunkOf({ content }));
      writer.add(text, piece);
    }

    function think(piece: string, field = "reasoning_content"): void {
      if (!piece) return;
      thinking ??= writer.open("thinking", (thought) => chunkOf(thinkingDelta(field, thought)));
      writer.add(thinking, piece);
    }

    function readDelta(delta: Fields): void {
      const field = REASONING_FIELDS.find((name) => textIn(delta[name]));
      if (field) think(textIn(delta[field]), field);
      const [reasoning_details, reasoning_opaque] = [objects(delta.reasoning_details), string(delta.reasoning_opaque)];
      if (reasoning_details.length > 0 || reasoning_opaque)
        writer.write(chunkOf({ reasoning_details, reasoning_opaque }));

      for (const part of Array.isArray(delta.content) ? delta.content : [delta.content]) {
        if (!isFields(part)) say(string(part));
        else if (part.type === "refusal") writer.finishAs("refusal");
        else if (!/thinking|reasoning/.test(string(part.type))) say(textIn(part.text));
        else if (!field) think(textIn(part.thinking ?? part.summary ?? part.text));
      }
      if (string(delta.refusal)) writer.finishAs("refusal");
      for (const piece of callsIn(delta.tool_calls)) calls.read(piece);
      if (isFields(delta.function_call)) calls.read({ function: delta.function_call });
    }

    return {
      read(chunk) {
        const [choice = {}] = objects(chunk.choices);
        if (choice.error) return writer.fail(choice.error);
        last.id ||= string(chunk.id);
        last.model ||= string(chunk.model);
        last.nativeFinish = string(choice.native_finish_reason) || last.nativeFinish;
        last.usage = [chunk.usage, choice.usage, last.usage].find(isFields);
        // A body that is not streamed has the whole message. Some streams end by repeating it.
        const isWhole = isFields(choice.message) && !choice.delta && !text && calls.isEmpty();
        readDelta(fields(isWhole ? choice.message : choice.delta));
        readFinish(
          writer,
          string(choice.finish_reason) || (isWhole && !string(chunk.object).endsWith("chunk") ? "stop" : ""),
        );
      },
      end() {
        // Some servers send the end marker and no finish reason.
        if (writer.ended) writer.finishAs("complete");
        const { id, model, usage, nativeFinish } = last;
        const tool_calls = writer.finish ? calls.whole() : [];
        const finish_reason = tool_calls.length > 0 ? "tool_calls" : "stop";
        const ending = { index: 0, delta: { tool_calls }, finish_reason, native_finish_reason: nativeFinish };
        writer.write({ id, model, usage: counts(usage), choices: writer.finish ? [ending] : [] });
      },
    };
  };
}

interface Call {
  readonly index: string;
  id: string;
  name: string;
  signature: string;
  readonly json: Block;
}

/** Sorts pieces into calls. Any of index, id and name may be missing from a piece, repeated, or shared by two calls. */
function toolCalls(writer: EventWriter) {
  const calls: Call[] = [];

  function callOf(index: string, id: string, name: string): Call | undefined {
    const atIndex = calls.filter((call) => index === "" || call.index === index);
    const latest = atIndex.at(-1);
    const known = id ? atIndex.findLast((call) => call.id === id) : undefined;
    // Only a name opens a call at an index that has one, since some servers make up an id for every piece.
    if (!name) return known ?? latest ?? (id ? calls.findLast((call) => call.id === id) : calls.at(-1));
    const call = known ?? (id && latest?.id ? undefined : latest);
    return call?.name === name || call?.name === "" ? call : undefined;
  }

  return {
    isEmpty: () => calls.length === 0,

    read(piece: Fields): void {
      const body = isFields(piece.function) ? piece.function : piece;
      const [index, id, name] = [string(piece.index), string(piece.id), string(body.name)];
      const json = jsonIn(body.arguments);
      const signature = string(fields(fields(piece.extra_content).google).thought_signature);
      let call = callOf(index, id, name);
      if (!call && !id && !name && !json) return;
      if (!call) {
        call = { index, id, name, signature, json: writer.open("arguments") };
        checkLimit("tool calls", calls.push(call));
        writer.progress();
      }
      call.id ||= id;
      call.name ||= name;
      call.signature ||= signature;
      if (json) writer.add(call.json, json);
    },

    whole(): Fields[] {
      const each = calls.flatMap((call) => splitArguments(call.json.text).map((json) => ({ ...call, json })));
      return each.map(({ name, json, signature, ...call }, index) => {
        const id = writer.callId(call.id);
        if (signature) writer.signatures.set(id, signature);
        return { index, id, type: "function", function: { name, arguments: json } };
      });
    },
  };
}
