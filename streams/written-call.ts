import { matchAt } from "./construct.ts";

/** A tool call that a model wrote into its text, because its server did not parse it. */
export interface WrittenCall {
  readonly name: string;
  readonly arguments: Readonly<Record<string, unknown>>;
  /** The arguments that were written as bare text. Only the tool's schema can tell whether `5` is a number. */
  readonly untyped?: readonly string[];
}

const NAME_KEYS = ["name", "tool", "tool_name", "function"];
const ARGUMENT_KEYS = ["arguments", "parameters", "args", "input"];
/** All the keys that the JSON of a call may have. */
export const CALL_KEYS = [...NAME_KEYS, ...ARGUMENT_KEYS, "type", "id", "tool_calls"];

/** The namespace that a tag may have: `<minimax:tool_call>`, `<｜DSML｜invoke>`. */
export const PREFIX = "(?: ?[|｜]{1,2} ?DSML ?[|｜]{1,2} ?|[a-z]{1,16}:)?";

const PARAMETER = new RegExp(
  `<${PREFIX}parameter(?:=| name=)["']?([^"'<>\\s]{1,100})["']?([^<>]{0,40})>|<arg_key>([^<]{1,100})</arg_key>\\s*<arg_value>`,
  "g",
);
const PARAMETER_END = new RegExp(`</${PREFIX}(?:parameter|arg_value)>(?=\\s*<)`, "g");

/**
 * The calls in `{"name": …, "arguments": …}`, in a list of them, or in OpenAI's shapes. With `strict`, JSON that has
 * no arguments or any other key is something else.
 */
export function callsInJson(json: string, strict = false): WrittenCall[] | undefined {
  const value = parse(json);
  const items = [isObject(value) && "tool_calls" in value ? value.tool_calls : value].flat();
  const calls = items.flatMap(
    (item) => callIn(isObject(item) && isObject(item.function) ? item.function : item, strict) ?? [],
  );
  return calls.length > 0 && calls.length === items.length ? calls : undefined;
}

export function callWithJson(name: string, json: unknown): WrittenCall | undefined {
  const value = typeof json === "string" ? parse(json) : json;
  return isObject(value) ? { name, arguments: value } : undefined;
}

/** From `<parameter=q>…</parameter>`, `<parameter name="q">…</parameter>`, or `<arg_key>` and `<arg_value>`. */
export function callWithTags(name: string, body: string): WrittenCall | undefined {
  const entries: [string, string][] = [];
  const untyped: string[] = [];
  for (let start = matchAt(PARAMETER, body, 0); start; ) {
    const from = start.index + start[0].length;
    const end = matchAt(PARAMETER_END, body, from);
    if (!end) return undefined;
    const key = start[1] ?? start[3] ?? "";
    const value = body.slice(from, end.index).toWellFormed();
    // Qwen sets each value on lines of its own.
    entries.push([key, start[0].startsWith("<parameter=") ? value.replace(/^\r?\n|\r?\n$/g, "") : value]);
    if (!start[2]?.includes('string="true"')) untyped.push(key);
    start = matchAt(PARAMETER, body, end.index);
  }
  return entries.length > 0 ? { name, arguments: Object.fromEntries(entries), untyped } : undefined;
}

/** Gemma's notation has bare keys, and a token for a quotation mark: `{city:<|"|>Oslo<|"|>}`. */
export function callWithGemmaArguments(name: string, body: string): WrittenCall | undefined {
  const quoteKeys = (text: string) => text.replace(/([{,])\s?([\w-]+):/g, '$1"$2":');
  const parts = body.split('<|"|>').map((part, index) => (index % 2 ? JSON.stringify(part) : quoteKeys(part)));
  return callWithJson(name, parts.join(""));
}

function callIn(item: unknown, strict: boolean): WrittenCall | undefined {
  if (!isObject(item)) return undefined;
  const name = NAME_KEYS.map((key) => item[key]).find((value) => typeof value === "string");
  const given = ARGUMENT_KEYS.map((key) => item[key]).find((value) => value !== undefined);
  if (!name || (strict && (given === undefined || Object.keys(item).some((key) => !CALL_KEYS.includes(key)))))
    return undefined;
  return callWithJson(name, given ?? {});
}

/** Half a character in a stored call would have every later request refused. */
function parse(json: string): unknown {
  try {
    return JSON.parse(json, (_key, value) => (typeof value === "string" ? value.toWellFormed() : value));
  } catch {
    return undefined;
  }
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
