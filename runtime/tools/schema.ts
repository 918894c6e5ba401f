// Tool schemas as providers accept them. One that a provider dislikes fails the whole request, not just its tool.
// Every rewrite only loosens a schema; the guard checks each call against the original.

import { isRecord } from "../config/values.ts";
import type { ModelSpec } from "../models/model.ts";

export type Schema = Record<string, unknown>;

export type Dialect = "standard" | "gemini";

/** Inlining can multiply a schema's size, so references past this many become "anything". */
const MAX_INLINED = 500;

const BOOKKEEPING = ["$schema", "$id", "$anchor", "$comment", "$defs", "definitions"];
const ONE_SCHEMA = ["items", "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else"];
const SCHEMA_LISTS = ["anyOf", "oneOf", "allOf", "prefixItems"];
const SCHEMA_MAPS = ["properties", "patternProperties"];

/** Gemini's own API takes more than this, but the gateways that also serve it do not. */
const GEMINI_KEYWORDS = ["type", "description", "properties", "required", "items", "enum", "anyOf"];
const WORTH_SAYING = /^(enum|default|format|pattern|multipleOf|(exclusiveM|m)(in|ax)\w+)$/;

export function dialectOf({ api, id }: Pick<ModelSpec, "api" | "id">): Dialect {
  return api.startsWith("google") || /gemini/i.test(id) ? "gemini" : "standard";
}

/**
 * For all: one object at the root, since OpenAI refuses a union there and pi sends Anthropic only the root's
 * properties; so no references either; and `items` on every array, which OpenAI and Gemini demand.
 */
export function normaliseSchema(parameters: object, dialect: Dialect): Schema {
  const root = asOneObject(inlineReferences(parameters as Schema));
  const rewrite = (schema: Schema): Schema => {
    const plain = mapChildren(withItems(withNullAsType(schema)), rewrite);
    return dialect === "gemini" ? forGemini(plain) : plain;
  };
  return rewrite(root);
}

export function listOf(value: unknown): Schema[] {
  return Array.isArray(value) ? value.filter(isRecord) : [];
}

function requiredOf({ required }: Schema): string[] {
  return Array.isArray(required) ? required : [];
}

function without(schema: Schema, keywords: readonly string[]): Schema {
  return Object.fromEntries(Object.entries(schema).filter(([keyword]) => !keywords.includes(keyword)));
}

/** Visits subschemas only, so that a property named `format`, or a `default` that holds a `$ref`, is left alone. */
function mapChildren(schema: Schema, map: (child: Schema) => Schema): Schema {
  const child = (value: unknown) => map(isRecord(value) ? value : {});
  const entries = Object.entries(schema).map(([keyword, value]) => {
    if (Array.isArray(value) && (SCHEMA_LISTS.includes(keyword) || keyword === "items"))
      return [keyword, value.map(child)];
    if (!isRecord(value)) return [keyword, value];
    if (!SCHEMA_MAPS.includes(keyword)) return [keyword, ONE_SCHEMA.includes(keyword) ? map(value) : value];
    return [keyword, Object.fromEntries(Object.entries(value).map(([name, property]) => [name, child(property)]))];
  });
  return Object.fromEntries(entries);
}

function inlineReferences(root: Schema): Schema {
  let inlined = 0;
  function inline({ $ref, ...schema }: Schema, open: readonly string[]): Schema {
    const own = mapChildren(without(schema, BOOKKEEPING), (child) => inline(child, open));
    if (typeof $ref !== "string") return own;
    const target = pointAt(root, $ref);
    if (open.includes($ref) || ++inlined > MAX_INLINED) return target.type ? { type: target.type, ...own } : own;
    return { ...inline(target, [...open, $ref]), ...own };
  }
  return inline(root, ["#"]);
}

export function pointAt(root: Schema, reference: string): Schema {
  const [base, ...steps] = decodeURIComponent(reference).split("/");
  let target: unknown = base === "#" ? root : undefined;
  for (const step of steps) target = (target as Schema | undefined)?.[step.replaceAll("~1", "/").replaceAll("~0", "~")];
  return isRecord(target) ? target : {};
}

/** Merges `allOf`, `anyOf` and `oneOf` into one object, which requires only what every choice requires. */
function asOneObject(schema: Schema): Schema {
  const parts = listOf(schema.allOf).map(asOneObject);
  const choices = [...listOf(schema.anyOf), ...listOf(schema.oneOf)].map(asOneObject);
  const offered = new Map<string, Schema[]>();
  for (const [name, property] of choices.flatMap(({ properties }) => Object.entries(properties as Schema))) {
    offered.set(name, [...(offered.get(name) ?? []), property as Schema]);
  }
  const properties = Object.fromEntries([...offered].map(([name, options]) => [name, eitherOf(options)]));
  for (const part of [...parts, schema]) Object.assign(properties, part.properties);

  const inEveryChoice = (name: string) => choices.every((choice) => requiredOf(choice).includes(name));
  const required = new Set([
    ...[schema, ...parts].flatMap(requiredOf),
    ...choices.flatMap(requiredOf).filter(inEveryChoice),
  ]);
  return {
    ...without(schema, ["allOf", "anyOf", "oneOf", "not", "enum", "const", "required"]),
    type: "object",
    properties,
    ...(required.size > 0 && { required: [...required] }),
  };
}

/** A choice among strings is an enum, which every model reads better. */
function eitherOf(options: readonly Schema[]): Schema {
  const distinct = [...new Map(options.map((option) => [JSON.stringify(option), option])).values()];
  if (distinct.length === 1) return distinct[0] as Schema;
  const values = distinct.flatMap((option) => option.enum ?? option.const);
  const allStrings = values.every((value) => typeof value === "string");
  return allStrings ? { type: "string", enum: [...new Set(values)] } : { anyOf: distinct };
}

/** Given `anyOf: [string, null]`, pi turns a null into "". Given a list of types, it does not. */
function withNullAsType(schema: Schema): Schema {
  const options = listOf(schema.anyOf);
  const other = options.find(({ type }) => type !== "null");
  const isNullable = options.length === 2 && options.some(({ type }) => type === "null");
  if (!isNullable || typeof other?.type !== "string") return schema;
  const values = "const" in other ? [other.const] : other.enum;
  return {
    ...without(other, ["const"]),
    ...without(schema, ["anyOf"]),
    type: [other.type, "null"],
    ...(Array.isArray(values) && { enum: [...values, null] }),
  };
}

function withItems(schema: Schema): Schema {
  if (![schema.type].flat().includes("array") || (isRecord(schema.items) && !schema.prefixItems)) return schema;
  const tuple = listOf(schema.prefixItems ?? schema.items);
  const options = [...tuple, ...listOf([schema.items, schema.additionalItems])];
  // pi coerces a value to the first option that will take it, so mixed types are better left open.
  const isUniform = new Set(options.map(({ type }) => type)).size === 1;
  return { ...without(schema, ["prefixItems", "additionalItems"]), items: isUniform ? eitherOf(options) : {} };
}

/** What Gemini has no keyword for, it is told in the description. */
function forGemini(given: Schema): Schema {
  const parts = listOf(given.allOf);
  const options = listOf(given.anyOf ?? given.oneOf);
  const schema: Schema = {
    ...(parts.length > 1 && parts.some((part) => part.properties) ? asOneObject(given) : parts[0]),
    ...(options.length > 0 && eitherOf(options)),
    ...without(given, ["anyOf", ...(parts.length > 1 ? ["properties", "required"] : [])]),
    ...("const" in given && { enum: [given.const] }),
  };
  const hasStringEnum = Array.isArray(schema.enum) && schema.enum.every((value) => typeof value === "string");
  const isKept = ([keyword]: [string, unknown]) =>
    keyword === "enum" ? hasStringEnum : GEMINI_KEYWORDS.includes(keyword);
  const said = Object.entries(schema)
    .filter((entry) => !isKept(entry) && WORTH_SAYING.test(entry[0]))
    .map(([keyword, value]) => `${keyword}: ${JSON.stringify(value)}`);

  const kept = Object.fromEntries(Object.entries(schema).filter(isKept));
  if (hasStringEnum) kept.type = "string";
  if (said.length > 0) kept.description = `${schema.description ?? ""} (${said.join(", ")})`.trim();
  if (kept.required) kept.required = requiredOf(kept).filter((name) => Object.hasOwn(kept.properties ?? {}, name));
  return kept;
}
