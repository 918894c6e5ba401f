/** A session remembers at least this many settled runs, which makes it the window for duplicate message ids. */
export const SETTLED_RUNS_KEPT = 1000;
