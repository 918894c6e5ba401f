// Reading JSON that may hold anything. What is not of the type asked for reads as empty.

export type Fields = Readonly<Record<string, unknown>>;

const NONE: Fields = Object.freeze({});

export const isFields = (value: unknown): value is Fields =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const fields = (value: unknown): Fields => (isFields(value) ? value : NONE);

/** One object in place of a list counts as a list of it. */
export const objects = (value: unknown): Fields[] =>
  Array.isArray(value) ? value.filter(isFields) : isFields(value) ? [value] : [];

export const string = (value: unknown): string =>
  typeof value === "string" ? value : typeof value === "number" ? String(value) : "";

/** Text, whether it is given plain, as a part such as `{ type: "text", text }`, or as a list of either. */
export function textIn(value: unknown): string {
  if (typeof value !== "object") return string(value);
  return [value].flat().reduce<string>((text, part) => text + string(isFields(part) ? part.text : part), "");
}

/** A tool call's arguments as JSON text, whether they are given as that or as an object. */
export const jsonIn = (value: unknown): string =>
  typeof value === "string" ? value : value === undefined || value === null ? "" : JSON.stringify(value);

const MAX_COUNT = 1e12;

/** A report of usage in which each count is a number, since pi adds them up as they are. */
export function counts(usage: unknown, depth = 2): Fields {
  const entries = Object.entries(fields(usage)).flatMap(([name, value]): [string, unknown][] => {
    const isCount = /tokens?(_?count)?$/i.test(name);
    if (isFields(value)) return isCount || depth === 0 ? [] : [[name, counts(value, depth - 1)]];
    if (typeof value === "boolean") return isCount ? [] : [[name, value]];
    const count = Number.parseFloat(string(value));
    return count >= 0 && count < MAX_COUNT ? [[name, count]] : [];
  });
  return Object.fromEntries(entries);
}
