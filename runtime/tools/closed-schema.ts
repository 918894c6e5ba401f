// A schema as constrained decoding takes it: few keywords, and no object that admits unnamed properties.
import { isRecord } from "../config/values.ts";
import { listOf, normaliseSchema, type Schema } from "./schema.ts";

const TOO_OPEN = new Error("The schema admits values of a shape that it does not spell out.");

/**
 * Undefined for a schema that cannot be closed, such as one with a map or a recursion. Bounds and patterns are left to
 * the check of the answer. With `requiresAll`, as OpenAI does, an optional property becomes one that may be null.
 */
export function closedSchema(schema: Schema, requiresAll: boolean): Schema | undefined {
  function close(node: Schema, isChoice = false): Schema {
    const { type, description, properties, items, additionalProperties, patternProperties, allOf } = node;
    const choices = listOf(node.anyOf ?? node.oneOf);
    const values = "const" in node ? [node.const] : node.enum;
    if (allOf || additionalProperties || patternProperties) throw TOO_OPEN;
    if (choices.length > 0 && !properties) return { description, anyOf: choices.map((each) => close(each, true)) };
    const types = [type ?? []].flat();
    if (types.length === 0 && !values) throw TOO_OPEN;
    const closed = { type, description, enum: values };
    if (types.includes("array")) return { ...closed, items: close(items as Schema, isChoice) };
    if (!types.includes("object")) return closed;

    if (!isRecord(properties) || Object.keys(properties).length === 0) throw TOO_OPEN;
    const required = Array.isArray(node.required) ? node.required : [];
    const entries = Object.entries(properties).map(([name, property]) => {
      const own = close(property as Schema, isChoice);
      if (!requiresAll || required.includes(name)) return [name, own];
      // Within a union, nobody could tell afterwards which nulls stand for nothing.
      if (isChoice) throw TOO_OPEN;
      return [name, { anyOf: [own, { type: "null" }] }];
    });
    return {
      ...closed,
      properties: Object.fromEntries(entries),
      required: requiresAll ? Object.keys(properties) : required,
      additionalProperties: false,
    };
  }

  try {
    return close(normaliseSchema(schema, "standard"));
  } catch (error) {
    if (error === TOO_OPEN) return undefined;
    throw error;
  }
}
