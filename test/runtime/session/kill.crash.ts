import { expect, test } from "vitest";
import { PLACES } from "./crash-points.mjs";
import { surviveKills } from "./crash-trial.ts";

test.each([1, 2, 3, 4])(
  "with the seed %i, a kill at every place loses nothing and repeats nothing",
  async (seed) => expect((await surviveKills(PLACES, seed)).sort()).toEqual(PLACES.toSorted()),
  600_000,
);
