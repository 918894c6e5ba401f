import { checkLimit } from "./limits.ts";

/**
 * The same data with U+FFFD for each half of a surrogate pair that lacks its other half. Providers refuse a request
 * that holds one, and so every later request of its session. Data that needs no change is not copied.
 */
export function wellFormed<T>(value: T, depth = 0): T {
  if (typeof value === "string") return value.toWellFormed() as T;
  if (typeof value !== "object" || value === null) return value;
  checkLimit("levels of nesting", depth);
  const entries = Object.entries(value);
  const mended = entries.map(([name, each]) => [name.toWellFormed(), wellFormed(each, depth + 1)] as const);
  if (mended.every(([name, each], at) => name === entries[at]?.[0] && each === entries[at][1])) return value;
  return (Array.isArray(value) ? mended.map(([, each]) => each) : Object.fromEntries(mended)) as T;
}
