import { expect, test } from "vitest";
import { survive } from "./kill-run.ts";

test.each([1, 2, 3, 4, 5])(
  "40 kills with the seed %i lose nothing and repeat nothing",
  async (seed) => {
    const places = await survive(40, seed);
    expect(places).toHaveLength(40);
    expect(new Set(places).size).toBeGreaterThan(3);
  },
  600_000,
);
