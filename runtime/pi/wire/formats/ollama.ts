// The lines of an answer from Ollama's /api/chat. A tool call comes whole, in one of them.
import type { Block, Format } from "../event-writer.ts";
import { counts, fields, jsonIn, string, textIn } from "../json.ts";
import { argumentObjects, callsIn } from "./tool-calls.ts";

export const ollama: Format = (writer) => {
  let current: Block | undefined;

  function add(kind: "text" | "thinking", piece: string): void {
    if (!piece) return;
    if (current?.kind !== kind) {
      writer.endText();
      current = writer.open(kind, (text) => ({ message: { [kind === "text" ? "content" : kind]: text } }));
    }
    writer.add(current, piece);
  }

  return {
    read({ message, done, done_reason, prompt_eval_count, eval_count }) {
      const { thinking, content, tool_calls } = fields(message);
      add("thinking", textIn(thinking));
      add("text", textIn(content));
      for (const call of callsIn(tool_calls)) {
        const { name, arguments: given } = fields(call.function);
        writer.endText();
        current = writer.open("arguments");
        writer.add(current, jsonIn(given));
        for (const args of argumentObjects(current.text)) {
          const whole = { id: writer.callId(string(call.id)), function: { name: string(name), arguments: args } };
          writer.write({ message: { tool_calls: [whole] } });
        }
      }
      if (!done) return;
      writer.write(counts({ prompt_eval_count, eval_count }));
      writer.finishAs(done_reason === "length" ? "length" : "complete");
      writer.ended = true;
    },
    end() {},
  };
};
