import { checkLimit } from "./limits.ts";

/**
 * The same data with U+FFFD for each half of a surrogate pair that lacks its other half. Providers refuse a request
 * that holds one, and so every later request of its session. Data that needs no change is not copied.
 */
export function wellFormed<T>(value: T): T {
  if (isWellFormed(value, 0)) return value;
  if (typeof value === "string") return value.toWellFormed() as T;
  if (Array.isArray(value)) return value.map(wellFormed) as T;
  const entries = Object.entries(value as object);
  return Object.fromEntries(entries.map(([name, each]) => [name.toWellFormed(), wellFormed(each)])) as T;
}

function isWellFormed(value: unknown, depth: number): boolean {
  if (typeof value === "string") return value.isWellFormed();
  if (typeof value !== "object" || value === null) return true;
  checkLimit("levels of nesting", depth);
  let isWhole = true;
  // To the end even after a fault, so that the limit holds for all of it.
  for (const name in value) {
    if (!isWellFormed(value[name as keyof object], depth + 1) || !name.isWellFormed()) isWhole = false;
  }
  return isWhole;
}
