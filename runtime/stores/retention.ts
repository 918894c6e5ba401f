import type { RunRequest } from "./run.ts";

/** A session remembers at least this many settled runs, which makes it the window for duplicate message ids. */
export const SETTLED_RUNS_KEPT = 1000;

/** What is kept of a settled run's request. The transcript has the message. */
export function withoutMessage({ images: _images, ...request }: RunRequest): RunRequest {
  return { ...request, prompt: "" };
}
