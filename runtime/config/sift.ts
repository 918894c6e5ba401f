import { z } from "zod";
import { homeOf } from "./misplaced.ts";
import { isOpenClawFeature, isOpenClawKey, referencedVariable, translate } from "./openclaw.ts";
import type { Path, Problem } from "./problem.ts";
import { misspelt } from "./spelling.ts";
import { isRecord } from "./values.ts";

type Schema = z.core.$ZodType;

export interface Ignored {
  readonly path: Path;
  readonly value: unknown;
}

export type Variables = (name: string) => string | undefined;

/**
 * Copies the part of `input` that the schema knows, ready to be parsed. Misspelt and misplaced keys are problems; other
 * unknown keys are `ignored`. With `variables`, `${NAME}` is expanded, so a variable that only an ignored key uses may
 * be unset.
 */
export function sift(root: Schema, input: unknown, variables?: Variables) {
  const ignored: Ignored[] = [];
  const problems: Problem[] = [];

  function visit(wrapped: Schema, value: unknown, path: Path): unknown {
    const variable = variables && referencedVariable(value);
    if (variable) return lookUp(variable, path);
    const schema = coreOf(wrapped, value);
    if (schema instanceof z.ZodString && isRecord(value) && "source" in value) {
      problems.push({ path, remedy: "only environment variables can be referred to, and only in a file" });
    }
    if (typeof value === "string") return variables ? expand(value, schema, path) : value;
    if (Array.isArray(value)) {
      const element = schema instanceof z.ZodArray ? schema.element : anything;
      return value.map((item, index) => visit(element, item, [...path, index]));
    }
    if (!isRecord(value)) return value;
    return Object.fromEntries(Object.entries(value).flatMap(([key, item]) => visitKey(schema, key, item, path)));
  }

  function visitKey(parent: Schema, key: string, value: unknown, parentPath: Path): [string, unknown][] {
    if (value === undefined) return [];
    const path = [...parentPath, key];
    const dotted = path.filter((step) => typeof step === "string").join(".");
    const schema = schemaAt(parent, key);
    const meant = (schema ? undefined : homeOf(dotted)) ?? meantKey(parent, key);
    if (meant) problems.push({ path, remedy: `unknown key. Did you mean "${meant}"?` });
    else if (!schema || isOpenClawFeature(dotted, value)) ignored.push({ path, value });
    else return [[key, visit(schema, translate(dotted, value), path)]];
    return [];
  }

  function expand(text: string, schema: Schema, path: Path): unknown {
    const expanded = text.replace(/\$(\$?)\{([A-Za-z_]\w*)\}/g, (whole, escaped: string, name: string) =>
      escaped ? whole.slice(1) : lookUp(name, path),
    );
    if (expanded === text) return text;
    if (schema instanceof z.ZodNumber && /^\d+(\.\d+)?$/.test(expanded)) return Number(expanded);
    if (schema instanceof z.ZodBoolean && /^(true|false)$/.test(expanded)) return expanded === "true";
    return expanded;
  }

  function lookUp(name: string, path: Path): string {
    const value = variables?.(name);
    if (!value) problems.push({ path, remedy: `the environment variable ${name} is not set` });
    return value ?? "";
  }

  return { value: visit(root, input, []), ignored, problems };
}

const anything = z.unknown();

/** Looks through defaults, options and transforms, and takes the alternative of a union that fits the value. */
function coreOf(schema: Schema, value: unknown): Schema {
  const { def } = (schema as z.core.$ZodTypes)._zod;
  if ("innerType" in def) return coreOf(def.innerType, value);
  if (def.type === "pipe") return coreOf(def.in instanceof z.ZodTransform ? def.out : def.in, value);
  if (def.type !== "union") return schema;
  const kinds = Array.isArray(value) ? [z.ZodArray] : isRecord(value) ? [z.ZodObject, z.ZodRecord] : [];
  const fitting = def.options
    .map((option) => coreOf(option, value))
    .filter((option) => kinds.some((kind) => option instanceof kind));
  return (fitting.length === 1 && fitting[0]) || anything;
}

function schemaAt(parent: Schema, key: string): Schema | undefined {
  if (parent instanceof z.ZodRecord) return parent.valueType;
  if (!(parent instanceof z.ZodObject)) return anything;
  if (Object.hasOwn(parent.shape, key)) return parent.shape[key];
  return parent.def.catchall instanceof z.ZodNever ? undefined : parent.def.catchall;
}

/** The known key that an unknown one was meant to be. `telegram2` is taken for a name of its own. */
function meantKey(parent: Schema, key: string): string | undefined {
  if (!(parent instanceof z.ZodObject) || Object.hasOwn(parent.shape, key)) return undefined;
  if (/\d$/.test(key) && schemaAt(parent, key)) return undefined;
  const known = Object.keys(parent.shape);
  const withoutUnit = (name: string) => name.replace(/(Ms|Sec|Secs|Seconds|Minutes)$/, "");
  const meant = misspelt(key, known) ?? known.find((name) => withoutUnit(name) === withoutUnit(key));
  return meant && !isOpenClawKey(key, meant) ? meant : undefined;
}
