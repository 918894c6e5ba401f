// `send(prompt, { output })`. The JSON Schema is stored with the request, and so holds wherever the run goes on. What only
// a Standard Schema knows, its refinements and transforms, lives in the process that sent the message.
import { failed } from "../../../machines/ending.ts";
import type { Run } from "../../api.ts";
import { messageOf, ReactorError } from "../../config/error.ts";
import { clipToTokens } from "../../context/clip.ts";
import { userNote } from "../../context/entry-message.ts";
import { assistantNote } from "../../context/valid-history.ts";
import { checkSchema, schemaProblems } from "../../pi/file-tools.ts";
import type { RunRequest, RunResult } from "../../stores/run.ts";
import type { Message } from "../../stores/transcript.ts";
import { fitArguments, parseOrKeep } from "../../tools/arguments.ts";
import { type HostSchema, type ObjectSchema, objectSchema } from "../../tools/host-schema.ts";
import { normaliseSchema, type Schema } from "../../tools/schema.ts";
import { errorOf } from "../run/result.ts";
import { bracedTexts } from "./find-json.ts";

export type OutputSchema = ObjectSchema<unknown>;

export interface WrongAnswer {
  readonly text: string;
  /** In words for the model. */
  readonly problem: string;
}

const MOST_PROBLEMS = 10;
const MOST_CANDIDATES = 8;
const QUOTED_TOKENS = 2000;

/** Throws for a schema that cannot be stored, sent or checked against. */
export function outputSchema(given: HostSchema): OutputSchema {
  try {
    const schema = objectSchema(given);
    // The answer is parsed as it is checked, and again for the result. The host's code runs once.
    const parsed = new Map<string, Promise<unknown>>();
    const parse = (value: unknown) => parsed.getOrInsertComputed(JSON.stringify(value), () => schema.parse(value));
    return { json: usableCopy(schema.json), parse: (value) => parse(structuredClone(value)) };
  } catch (cause) {
    throw new ReactorError("invalid_option", `output ${messageOf(cause)}.`, { cause });
  }
}

function usableCopy(schema: Schema): Schema {
  try {
    const copy = JSON.parse(JSON.stringify(schema));
    checkSchema(copy);
    return copy;
  } catch (cause) {
    throw new Error(`is no valid JSON Schema (${messageOf(cause)})`, { cause });
  }
}

/** Every model is told the schema, since many servers take one and ignore it, and a grammar carries no descriptions. */
export function withOutputPrompt(request: RunRequest): RunRequest {
  if (!request.output) return request;
  const lines = [
    request.extraSystemPrompt,
    "A program reads your final answer to the latest message. Use any tools that you need first. Then answer with one " +
      "JSON object that fits this JSON Schema, and with nothing else: no other words, tags or code fence.",
    JSON.stringify(request.output),
  ];
  return { ...request, enforceFinalTag: false, extraSystemPrompt: lines.filter(Boolean).join("\n\n") };
}

/** The last object in the text that fits the schema, with its own text. */
export function readOutput(text: string, schema: Schema): { json: string; value: unknown } | WrongAnswer {
  const whole = text.trim();
  const unfenced = whole.replace(/^```\w*\n/, "").replace(/```$/, "");
  // Of an array of objects, none is the answer.
  const candidates = Array.isArray(parseOrKeep(unfenced)) ? [unfenced] : bracedTexts(whole).slice(-MOST_CANDIDATES);
  let problem = "it has no whole JSON object";
  for (const [index, json] of candidates.reverse().entries()) {
    try {
      return fitted(json, schema);
    } catch (error) {
      if (index === 0) problem = messageOf(error);
    }
  }
  return { text, problem };
}

function fitted(json: string, schema: Schema): { json: string; value: unknown } {
  const value: unknown = JSON.parse(json);
  const problems = schemaProblems(schema, value);
  if (problems.length === 0) return { json, value };
  // Under OpenAI's constraint, the only way to leave an optional property out is to make it null.
  const mended = fitArguments(value, normaliseSchema(schema, "standard"));
  if (schemaProblems(schema, mended).length === 0) return { json: JSON.stringify(mended), value: mended };
  throw new Error(problems.slice(0, MOST_PROBLEMS).join("; "));
}

/** The JSON of a right answer. */
export async function checkAnswer(
  text: string,
  schema: Schema,
  parse?: OutputSchema["parse"],
): Promise<string | WrongAnswer> {
  const read = readOutput(text, schema);
  if ("problem" in read) return read;
  try {
    await parse?.(read.value);
    return read.json;
  } catch (error) {
    return { text, problem: messageOf(error) };
  }
}

/** The request for a repair. It is the only place where a wrong answer is seen again. */
export function withRepair(messages: readonly Message[], { text, problem }: WrongAnswer): Message[] {
  const why = clipToTokens(problem, QUOTED_TOKENS);
  const note = `[That answer does not fit the schema: ${why}. Answer again with the whole JSON object, and nothing else.]`;
  return [...messages, assistantNote(clipToTokens(text, QUOTED_TOKENS)), userNote(note)];
}

/** The run as its sender gets it: with the value that the schema makes of the stored JSON. */
export function withParsedOutput(run: Run, { parse }: OutputSchema): Run {
  const result = run.result.then(async (stored): Promise<RunResult> => {
    const { output, ...rest } = stored;
    if (output === undefined) return stored;
    try {
      return { ...rest, output: await parse(output) };
    } catch (cause) {
      const error = errorOf(failed("invalid_output", `The answer does not fit the schema: ${messageOf(cause)}.`));
      return { ...rest, status: "failed", error };
    }
  });
  return new Proxy(run, { get: (own, name) => (name === "result" ? result : Reflect.get(own, name)) });
}
