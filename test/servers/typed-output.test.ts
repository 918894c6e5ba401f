import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { startRuntime, toolNamed } from "../support/bot.ts";
import { needs } from "../support/programs.ts";
import { serverAt } from "./command.ts";
import { llamaServer, startLlamaCpp } from "./llama-cpp.ts";
import { ollamaProgram, startOllama } from "./ollama.ts";
import { TOOL_RESULT, toolCall } from "./tiny-model.ts";

// This model never writes JSON of its own accord, so only the server's constraint can bring it to.
const SCRIPT = [
  { says: ["Hello", " there."] },
  { cue: "#look", says: toolCall("look", { note: "here" }) },
  { cue: TOOL_RESULT, says: ["I have looked."] },
];
const output = z.object({ topic: z.enum(["bill", "bug"]) });

// Token 63 is "<". llama.cpp's grammar allows reasoning first, from which this model would never return.
const streamParams = { seed: 1, logit_bias: { 63: -100 } };

const SERVERS = {
  "llama.cpp": { program: llamaServer, start: () => startLlamaCpp(SCRIPT, { window: 8192 }) },
  Ollama: {
    program: ollamaProgram,
    async start() {
      const ollama = await startOllama();
      await ollama.create("tiny", SCRIPT, { tools: true });
      return ollama;
    },
  },
};

test.for(Object.entries(SERVERS))(
  "%s holds the answer to the schema, and lets a tool be called first",
  async ([name, { program, start }], context) => {
    needs(context, program, `${name} on the PATH (conda-forge has it)`);
    const server = await start();
    onTestFinished(async () => void (await server.kill()));
    const look = toolNamed("look");
    const agents = { defaults: { systemPromptOverride: "Be brief." } };
    const config = { ...serverAt(`${server.url}/v1`), agents, tools: { allow: ["look"] } };
    const runtime = await startRuntime({ config, tools: [look] });
    const outcomesOf = async (prompt: string, disableTools: boolean) => {
      const result = await runtime.session(prompt).send(prompt, { output, disableTools, streamParams }).result;
      expect(result.error ?? result.output).toEqual({ topic: expect.stringMatching(/bill|bug/) });
      return result.meta.calls.map(({ outcome }) => outcome);
    };
    expect(await outcomesOf("Hi", true)).toEqual(["ok"]);
    expect(await outcomesOf("#look", false)).toEqual(["ok", "invalid_output", "ok"]);
    expect(look.calls).toEqual([{ note: "here" }]);
  },
);
