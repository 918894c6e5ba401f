// Mends the slips that models make in arguments, where the schema leaves no doubt of what was meant. pi then turns
// "3" into 3 and checks the result. Left to itself, it would also turn null into 0, false or "".

import { isRecord } from "../config/values.ts";
import { listOf, type Schema } from "./schema.ts";

export type Arguments = Record<string, unknown>;

/** `schema` has no references. What cannot be mended is left for the check to name. */
export function fitArguments(value: unknown, schema: Schema): unknown {
  const given = typeof value === "string" && holdsOnlyStructures(schema) ? parseOrKeep(value) : value;
  const { items, properties } = schema;
  if (Array.isArray(given)) return isRecord(items) ? given.map((item) => fitArguments(item, items)) : given;
  if (!isRecord(given) || !isRecord(properties)) return given;

  const isOpenMap = schema.additionalProperties || schema.patternProperties;
  const missing = isOpenMap ? [] : Object.keys(properties).filter((name) => !Object.hasOwn(given, name));
  const entries = Object.entries(given).flatMap(([written, item]) => {
    const isKnown = Object.hasOwn(properties, written);
    const name = isKnown ? written : (missing.find((other) => styleless(other) === styleless(written)) ?? written);
    const property = Object.hasOwn(properties, name) ? properties[name] : undefined;
    if (!isRecord(property)) return [[name, item]];
    return meansNothing(item, property) ? [] : [[name, fitArguments(item, property)]];
  });
  return Object.fromEntries(entries);
}

/** Puts our names in place of other agents', in whatever style they come. Nulls are dropped: our tools take none. */
export function renamed(args: unknown, ourNames: Readonly<Record<string, string>>): Arguments {
  const aliases = new Map(Object.entries(ourNames).map(([theirs, ours]) => [styleless(theirs), ours]));
  const given = Object.entries(isRecord(args) ? args : {}).filter(([, value]) => value !== null);
  const asOurs = given.map(([name, value]) => [aliases.get(styleless(name)) ?? name, value]);
  // Where a call has both names, ours wins.
  return Object.fromEntries([...asOurs, ...given.filter(([name]) => !aliases.has(styleless(name)))]);
}

export function parseOrKeep(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return json;
  }
}

/** `max_results` and `maxResults` are one name. */
function styleless(name: string): string {
  return name.replace(/[_-]/g, "").toLowerCase();
}

function typesOf({ type = [] }: Schema): unknown[] {
  return [type].flat();
}

function holdsOnlyStructures(schema: Schema): boolean {
  const types = typesOf(schema).filter((type) => type !== "null");
  return types.length > 0 && types.every((type) => type === "array" || type === "object");
}

/** Models that fill in every parameter write null or "" for those that they have no use for. */
function meansNothing(value: unknown, schema: Schema): boolean {
  return (value === null || value === "") && !admits(schema, value);
}

function admits(schema: Schema, value: null | ""): boolean {
  const choices = listOf(schema.anyOf ?? schema.oneOf);
  if (choices.length > 0) return choices.some((choice) => admits(choice, value));
  if (Array.isArray(schema.enum)) return schema.enum.includes(value);
  if ("const" in schema) return schema.const === value;
  return schema.type === undefined || typesOf(schema).includes(value === null ? "null" : "string");
}
