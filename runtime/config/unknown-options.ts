import { ReactorError } from "./error.ts";
import { closest } from "./spelling.ts";
import { isRecord } from "./values.ts";

/** Throws for an option that is not `known`, and names the nearest. `path` is where the options stand in others. */
export function refuseUnknown(options: unknown, known: readonly string[], path = ""): void {
  if (!isRecord(options)) throw new ReactorError("invalid_option", `${path || "The options"} must be an object.`);
  const name = Object.keys(options).find((given) => options[given] !== undefined && !known.includes(given));
  if (name === undefined) return;
  const [given, nearest] = [name, ...closest(name, known, 1)].map((key) =>
    JSON.stringify(path ? `${path}.${key}` : key),
  );
  throw new ReactorError("invalid_option", `There is no option ${given}. The nearest is ${nearest}.`);
}
