// Gemini's generateContent. A body that is not streamed has the form of one chunk, or of a list of them.
import type { Block, Format } from "../event-writer.ts";
import { counts, type Fields, fields, isFields, jsonIn, objects, string, textIn } from "../json.ts";
import { readFinish } from "./finish.ts";
import { argumentObjects } from "./tool-calls.ts";

const chunkOf = (part: Fields) => ({ candidates: [{ content: { role: "model", parts: [part] } }] });

export const gemini: Format = (writer) => {
  let current: Block | undefined;
  let usage: unknown;
  let responseId = "";

  function readText(part: Fields, thoughtSignature: string | undefined): void {
    const thought = part.thought === true;
    const kind = thought ? "thinking" : "text";
    if (current?.kind !== kind) {
      writer.endText();
      current = writer.open(kind, (text) => chunkOf({ text, thought }));
    }
    writer.add(current, textIn(part.text));
    if (thoughtSignature) writer.write(chunkOf({ text: "", thought, thoughtSignature }));
  }

  function readCall(call: Fields, thoughtSignature: string | undefined): void {
    writer.endText();
    current = undefined;
    const json = writer.open("arguments");
    writer.add(json, jsonIn(call.args));
    for (const args of argumentObjects(json.text)) {
      const functionCall = { id: writer.callId(string(call.id)), name: string(call.name), args };
      writer.write(chunkOf({ functionCall, thoughtSignature }));
    }
  }

  return {
    read(chunk) {
      const [candidate = {}] = objects(chunk.candidates);
      responseId ||= string(chunk.responseId);
      usage = chunk.usageMetadata ?? usage;
      for (const part of objects(fields(candidate.content).parts)) {
        const signature = string(part.thoughtSignature) || undefined;
        if (part.text !== undefined && part.text !== null) readText(part, signature);
        if (isFields(part.functionCall)) readCall(part.functionCall, signature);
      }
      if (fields(chunk.promptFeedback).blockReason) writer.finishAs("refusal");
      readFinish(writer, string(candidate.finishReason));
    },
    end() {
      const candidates = writer.finish ? [{ finishReason: "STOP" }] : [];
      writer.write({ responseId, usageMetadata: counts(usage), candidates });
    },
  };
};
