// The schemas that hosts write for what a model is to give: a Standard Schema, such as zod's, or a JSON Schema.
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { messageOf } from "../config/error.ts";
import { showProblem } from "../config/problem.ts";
import { isRecord } from "../config/values.ts";
import { listOf, pointAt, type Schema } from "./schema.ts";

export type HostSchema = (StandardSchemaV1 & StandardJSONSchemaV1) | (object & { readonly "~standard"?: never });

/** The type of the values that a schema admits. */
export type ValueOf<S> = S extends StandardSchemaV1 ? StandardSchemaV1.InferOutput<S> : JsonValueOf<S>;

/** It follows `const`, `enum`, `anyOf`, `oneOf`, `type`, `items`, `properties` and `required`. */
type JsonValueOf<S> = S extends { const: infer Value }
  ? Value
  : S extends { enum: readonly (infer Value)[] }
    ? Value
    : S extends { anyOf: readonly (infer Choice)[] } | { oneOf: readonly (infer Choice)[] }
      ? JsonValueOf<Choice>
      : S extends { type: infer Type }
        ? OfType<Type extends readonly (infer One)[] ? One : Type, S>
        : unknown;

type OfType<Type, S> = Type extends keyof Scalars
  ? Scalars[Type]
  : Type extends "array"
    ? (S extends { items: infer Item } ? JsonValueOf<Item> : unknown)[]
    : S extends { properties: infer Properties }
      ? ObjectOf<Properties, S extends { required: readonly (infer Name)[] } ? Name : never>
      : Record<string, unknown>;

type Scalars = { string: string; number: number; integer: number; boolean: boolean; null: null };

type ObjectOf<Properties, Required> = {
  -readonly [Name in keyof Properties & Required]: JsonValueOf<Properties[Name]>;
} & { -readonly [Name in Exclude<keyof Properties, Required>]?: JsonValueOf<Properties[Name]> };

export interface ObjectSchema<Value> {
  /** What the model is shown. */
  readonly json: Schema;
  /**
   * Applies what only a Standard Schema knows: its refinements, defaults and transforms. Rejects with words for the
   * model. It does not hold a value to a plain JSON Schema, which is left to `checkArguments`.
   */
  parse(value: unknown): Promise<Value>;
}

/** Throws for a schema that no provider would take, with the end of a sentence that begins with its name. */
export function objectSchema<const S extends HostSchema>(schema: S): ObjectSchema<ValueOf<S>> {
  // ArkType's schemas are functions.
  const standard = (schema as Partial<StandardSchemaV1 & StandardJSONSchemaV1> | undefined)?.["~standard"];
  const json = standard ? jsonSchemaOf(standard) : schema;
  if (!isRecord(json)) throw new Error("must be a Standard Schema, such as zod's, or a JSON Schema");
  if (!describesObject(json, json)) {
    throw new Error("must describe an object. Put the value in one, as in z.object({ value: … })");
  }
  return {
    json,
    async parse(value) {
      const result = standard ? await standard.validate(value) : { value };
      if (!result.issues) return result.value as ValueOf<S>;
      const problems = result.issues.map(({ path = [], message }) =>
        showProblem({ path: path.map((step) => (typeof step === "object" ? step.key : step)), remedy: message }),
      );
      throw new Error(problems.join("; "));
    },
  };
}

function jsonSchemaOf({ jsonSchema, vendor }: StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props>): Schema {
  if (!jsonSchema) {
    throw new Error(`is a schema of ${vendor} that gives no JSON Schema. Convert it, or pass a JSON Schema instead`);
  }
  try {
    return jsonSchema.input({ target: "draft-2020-12" });
  } catch (cause) {
    throw new Error(`cannot be written as a JSON Schema (${messageOf(cause)})`, { cause });
  }
}

function describesObject(schema: Schema, root: Schema, followed: readonly unknown[] = []): boolean {
  const { type, properties, anyOf, oneOf, allOf, $ref } = schema;
  if (type !== undefined) return type === "object";
  if (typeof $ref === "string") {
    return !followed.includes($ref) && describesObject(pointAt(root, $ref), root, [...followed, $ref]);
  }
  const parts = listOf(anyOf ?? oneOf ?? allOf);
  return isRecord(properties) || (parts.length > 0 && parts.every((part) => describesObject(part, root, followed)));
}
