// Asks twenty times at once for an expired login's token, and notes each refresh in a file.
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { openPool, sonnet } from "./open-pool.ts";

const state = process.argv[2]!;
const pool = await openPool(state, {
  async refresh(profile) {
    appendFileSync(join(state, "refreshes"), `${profile.refresh}\n`);
    await setTimeout(200);
    return { ...profile, access: `access-${process.pid}`, refresh: "refresh-2", expires: Date.now() + 1e6 };
  },
});
await pool.providers();
process.send!("ready");
await new Promise((go) => process.once("message", go));
const credentials = await Promise.all(Array.from({ length: 20 }, () => pool.credential("me", sonnet)));
process.send!(credentials, () => process.disconnect());
