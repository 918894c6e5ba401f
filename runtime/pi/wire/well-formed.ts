import { checkLimit } from "./limits.ts";

/**
 * The same data with U+FFFD for each half of a surrogate pair that lacks its other half. Providers refuse a request
 * that holds one, and so every later request of its session. Data that needs no change is not copied.
 */
export function wellFormed<T>(value: T, depth = 0): T {
  if (isWellFormed(value, depth)) return value;
  if (typeof value === "string") return value.toWellFormed() as T;
  const mend = (each: unknown) => wellFormed(each, depth + 1);
  if (Array.isArray(value)) return value.map(mend) as T;
  const entries = Object.entries(value as object);
  return Object.fromEntries(entries.map(([name, each]) => [name.toWellFormed(), mend(each)])) as T;
}

/** Asked of each answer in a history on every call, so it builds nothing. */
function isWellFormed(value: unknown, depth: number): boolean {
  if (typeof value === "string") return value.isWellFormed();
  if (typeof value !== "object" || value === null) return true;
  checkLimit("levels of nesting", depth);
  if (Array.isArray(value)) return value.every((each) => isWellFormed(each, depth + 1));
  for (const name in value) {
    if (!name.isWellFormed() || !isWellFormed(value[name as keyof object], depth + 1)) return false;
  }
  return true;
}
