import { expect, test } from "vitest";
import { PLACES } from "./crash-points.mjs";
import { surviveFreezes } from "./crash-trial.ts";

/** A reply that is in the host's hands goes out when the host wakes, under its id. No library can prevent that. */
const FREEZABLE = PLACES.filter((place) => place !== "entering onBlockReply");
const SHARES = [0, 1, 2, 3];

test.each(SHARES)(
  "with the seed %i, three hosts that freeze in turn lose nothing and repeat nothing",
  async (seed) => {
    const share = FREEZABLE.filter((_, index) => Math.floor(index / 2) % SHARES.length === seed);
    const { places, takeovers } = await surviveFreezes(share, seed);
    expect(places.sort()).toEqual(share.sort());
    expect(takeovers).toBeGreaterThan(1);
  },
  600_000,
);
