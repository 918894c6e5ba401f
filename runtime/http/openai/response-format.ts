// `response_format` as the schema of a run's output. Answers are checked in this process, so a sender's is bounded.
import { isRecord } from "../../config/values.ts";
import { unsupported } from "../refusal.ts";
import type { Sender } from "../sender.ts";
import type { CompletionRequest } from "./request.ts";

/** With every `$ref` written out. */
const MAX_VALUES = 5000;
const MAX_DEPTH = 64;

export function wantsJson({ response_format: format }: CompletionRequest): boolean {
  return format != null && format.type !== "text";
}

/** The JSON Schema that the answer must fit, if any. */
export function outputOf(request: CompletionRequest, { senderIsOwner }: Sender): Record<string, unknown> | undefined {
  const format = request.response_format;
  if (!wantsJson(request)) return undefined;
  const schema = (format?.type === "json_schema" && format.json_schema.schema) || { type: "object" };
  if (!senderIsOwner) refuseCostly(schema);
  return schema;
}

/** A regular expression, or references that multiply, can take hours over a short answer. */
function refuseCostly(schema: Record<string, unknown>): void {
  const refuse = (what: string) => unsupported("response_format", `only an owner's schema may ${what}`);
  let values = 0;
  function visit(value: unknown, depth: number): void {
    if (++values > MAX_VALUES || depth > MAX_DEPTH) throw refuse(`be recursive, or have over ${MAX_VALUES} values`);
    if (typeof value !== "object" || value === null) return;
    for (const [key, inner] of Object.entries(value)) {
      const isText = typeof inner === "string";
      const movesReferences =
        isText && ["$dynamicRef", "$recursiveRef", "$id"].includes(key) && (depth > 0 || key !== "$id");
      if ((isText && key === "pattern") || key === "patternProperties" || movesReferences) throw refuse(`use ${key}`);
      const target = isText && key === "$ref" ? referredTo(schema, inner) : inner;
      if (target === undefined) throw refuse("refer to anything but its own parts, as in #/$defs/name");
      visit(target, depth + 1);
    }
  }
  visit(schema, 0);
}

function referredTo(schema: unknown, reference: string): unknown {
  if (!/^#(\/[^/~%]+)*$/.test(reference)) return undefined;
  const step = (part: unknown, key: string) =>
    isRecord(part) || Array.isArray(part) ? Reflect.get(part, key) : undefined;
  return reference.split("/").slice(1).reduce(step, schema);
}
