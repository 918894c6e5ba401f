// A second process for the tests: `child.ts <scene> <state folder | database URL> [schema]`.
// It prints one JSON value a line, and waits for a line on its input wherever a scene pauses.
import { once } from "node:events";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import pg from "pg";
import { openFileStores } from "../../../runtime/stores/files/file-stores.ts";
import { openPostgresStores } from "../../../runtime/stores/postgres/postgres-stores.ts";
import { Database } from "../../../runtime/stores/sqlite/database.ts";
import type { SqliteSession } from "../../../runtime/stores/sqlite/sqlite-session.ts";
import { address, counter, entry, header, holding, request, turn } from "./samples.ts";

const [scene = "", place = "", schema] = process.argv.slice(2);

// `migrate:<n>` dies at the n-th of the steps by which a migration changes anything.
let stepsLeft = Number(scene.split(":")[1]);
function dieAt(owner: any, name: string, counts = (_first: any) => true) {
  const real = owner[name];
  owner[name] = function (...args: unknown[]) {
    if (counts(args[0]) && --stepsLeft === 0) process.kill(process.pid, "SIGKILL");
    return real.apply(this, args);
  };
}
if (stepsLeft) {
  dieAt(fs, "rmSync", fs.existsSync);
  dieAt(Database.prototype, "run", (sql) => sql === "COMMIT");
  dieAt(pg.Client.prototype, "query", (sql) => /INTO.*(subagents|jobs|documents)|^COMMIT/.test(sql.text ?? sql));
  syncBuiltinESMExports();
}

const stores = await (schema ? openPostgresStores({ databaseUrl: place, schema }) : openFileStores(place));
const session = stores.session(address);

const say = (value: unknown) => console.log(JSON.stringify(value));
const pause = () => once(process.stdin, "data").then(() => process.stdin.destroy());
const outcomeOf = (write: Promise<unknown>) =>
  write.then(
    () => "stored",
    ({ code, message }) => ({ code, message }),
  );

const scenes: Record<string, () => Promise<unknown>> = {
  hold: () =>
    holding(session, async (lease) => {
      await session.transcript.open(lease, header());
      await session.inbox.accept(lease, request("held"));
      say("holding");
      await pause();
      const append = session.transcript.append(lease, [entry("late", null)]);
      say(await Promise.all([append, session.inbox.settle(lease, "held"), session.erase(lease)].map(outcomeOf)));
    }),

  async holdDocument() {
    const update = stores.document(counter).update(async (current) => {
      say("holding");
      await pause();
      return { ...current, count: -1 };
    });
    say(await outcomeOf(update));
  },

  /** Leaves a lease held, which must not keep the process alive. */
  async abandon() {
    await turn(session, "r");
    await session.acquire();
  },

  async race() {
    say("ready");
    await pause();
    for (let n = 0; n < 25; n++) {
      await stores.document(counter).update((current) => ({ ...current, count: current.count + 1 }));
      await holding(session, async (lease) => {
        const { entries } = await session.transcript.open(lease, header());
        await session.transcript.append(lease, [entry(`e${entries.length}`, entries.at(-1)?.id ?? null)]);
      });
    }
  },

  /** Run with a limit on the size of files, which cuts a write short just as a full disk does. */
  overflow: () =>
    holding(session, async (lease) => {
      const huge = "x".repeat(8 << 20);
      await session.transcript.open(lease, header());
      say([
        await outcomeOf(session.transcript.append(lease, [entry("huge", null, huge)])),
        await outcomeOf(session.inbox.accept(lease, request("huge", { prompt: huge }))),
        await outcomeOf(stores.document(counter).update((current) => ({ ...current, huge }))),
        await outcomeOf(session.transcript.append(lease, [entry("small", null)])),
        await outcomeOf(session.inbox.accept(lease, request("small"))),
      ]);
    }),

  migrate: () => stores.jobs.all(),

  /** Stands still inside a commit. */
  freeze: () =>
    holding(session, (lease) =>
      (session as SqliteSession).fence(lease)(() => {
        fs.writeSync(1, '"freezing"\n');
        process.kill(process.pid, "SIGSTOP");
      }),
    ),

  async crowd() {
    await Promise.all(Array.from({ length: 1000 }, (_, n) => turn(stores.session({ ...address, key: `k${n}` }), "r")));
    say((await stores.list()).length);
  },
};

await scenes[scene.split(":")[0]!]?.();
