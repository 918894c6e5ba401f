import type { Stage } from "./stage.ts";

/** `measure` gives milliseconds. `allowed` is how many times as long ten times the size may take. */
export type Work = [
  name: string,
  size: number,
  measure: (stage: Stage, size: number) => Promise<number>,
  allowed?: number,
];

/** What is allowed where the size is no part of the job. */
export const FLAT = 3;

export const times = <T>(count: number, make: (n: number) => T) => Array.from({ length: count }, (_, n) => make(n));
export const line = (n: number) => `Line ${n} of some ordinary notes about the garden.`;
export const lines = (count: number) => times(count, (n) => `${line(n)}\n`).join("");

export async function timed(work: () => Promise<unknown>) {
  const started = performance.now();
  await work();
  return performance.now() - started;
}
