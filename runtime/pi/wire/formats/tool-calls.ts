import { type Fields, isFields } from "../json.ts";
import { CallFailed } from "../limits.ts";

export const BROKEN_ARGUMENTS = {
  reason: "unknown",
  message: "The model sent a tool call whose arguments are no whole JSON object.",
} as const;

/** A list of tool calls. One that cannot be read fails the message, which would be wrong without it. */
export function callsIn(list: unknown): Fields[] {
  const calls = list ? [list].flat().filter(Boolean) : [];
  if (calls.every(isFields)) return calls;
  throw new CallFailed({ reason: "unknown", message: "The provider sent a tool call that is no object." });
}

/**
 * The arguments of each call in what a server sent as those of one. Parallel calls that share an index and an id
 * arrive as `{"a":1}{"a":2}`. So do `{}` before the real arguments, and the whole of them once more at the end, and
 * those are no calls. Broken JSON is left as it is.
 */
export function splitArguments(sent: string): string[] {
  const json = unquoted(sent.trim());
  const found = new Set<string>();
  let [depth, start, inString] = [0, 0, false];
  for (let at = 0; at < json.length; at++) {
    const char = json[at];
    if (inString) {
      if (char === "\\") at++;
      else if (char === '"') inString = false;
    } else if (char === "{") {
      if (depth++ === 0) start = at;
    } else if (depth === 0) {
      if (char?.trim()) return [json];
    } else if (char === '"') {
      inString = true;
    } else if (char === "}" && --depth === 0) {
      found.add(json.slice(start, at + 1));
    }
  }
  if (depth > 0) return [json];
  found.delete("{}");
  return found.size > 0 ? [...found] : ["{}"];
}

/** The same, for a format in which arguments are an object and not its JSON. */
export function argumentObjects(sent: string): Fields[] {
  return splitArguments(sent).map((json) => {
    try {
      const args: unknown = JSON.parse(json);
      if (isFields(args)) return args;
    } catch {}
    throw new CallFailed(BROKEN_ARGUMENTS);
  });
}

/** Some servers encode the JSON twice, and some write `null` for no arguments. */
function unquoted(json: string): string {
  if (!json.startsWith('"')) return json === "null" ? "" : json;
  try {
    return JSON.parse(json);
  } catch {
    return json;
  }
}
