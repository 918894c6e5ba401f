// Whether start-up and the heap stay flat as a state folder fills with sessions and a runtime with tenants.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { openFileStores } from "../../runtime/stores/files/file-stores.ts";
import { transcriptPath } from "../../runtime/stores/files/names.ts";
import { holding, reply, request, result } from "../runtime/stores/samples.ts";
import { times } from "./growth/work.ts";
import { atMost, type Bench, compare, figure, SMOKE, scratchFolder, timeToOutput, workerArguments } from "./harness.ts";
import { jsonLines, transcriptOf } from "./subjects/model.js";

const TENANTS = SMOKE ? 100 : 10_000;
const SESSIONS_EACH = 10;
/** So many tenants' sessions are stored together, and share commits. */
const AT_ONCE = 25;
const api = "anthropic-messages";

/** A state folder in which each session has had one turn. The transcripts are not synced, which would take minutes. */
async function stateOf(tenants: number) {
  const folder = scratchFolder();
  const stores = await openFileStores(folder);
  async function store(agentId: string, key: string) {
    const session = stores.session({ agentId, key });
    await holding(session, async (lease) => {
      await Promise.all([
        session.inbox.accept(lease, request("r0")),
        session.outbox.add(lease, [reply("r0", 0)]),
        session.inbox.finish(lease, result("r0", [reply("r0", 0)]), { settle: true }),
      ]);
    });
    const file = transcriptPath(folder, agentId, key);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, jsonLines(transcriptOf(2, { api, folder }, true)));
  }
  for (let done = 0; done < tenants; done += AT_ONCE) {
    const ids = times(Math.min(AT_ONCE, tenants - done), (n) => `tenant-${done + n}`);
    await Promise.all(ids.flatMap((id) => times(SESSIONS_EACH, (n) => store(id, `chat-${n}`))));
  }
  await stores.close();
  return { name: figure(tenants * SESSIONS_EACH), file: "send", setting: { folder, resumes: true } };
}

export async function soak({ url, print }: Bench) {
  const shared = { url, api };
  const once = { warmUps: 0, rounds: 1 };
  const [few, many] = [await stateOf(TENANTS / 100), await stateOf(TENANTS)];
  const printBoth = (work: string, figureOf: (name: string) => number) => {
    const ratio = figureOf(many.name) / figureOf(few.name);
    const both = [few, many].map(({ name }) => `${name} sessions: ${figure(figureOf(name))}`).join(", ");
    print(work, `${both} (${figure(ratio)}×)`, atMost(ratio, 1.2));
  };

  const starts = [few, many].map((one) => [one.name, () => workerArguments(one, shared)]);
  const wall = await timeToOutput(Object.fromEntries(starts));
  printBoth("Process start, resume() and first reply, ms", (name) => wall[name]);
  const heaps = await compare([few, many], shared, { work: "heap" }, once);
  printBoth("Heap after that, MB", (name) => heaps[name].mb);

  const work = { work: "tenants", tenants: TENANTS };
  const { earlyMb, lateMb, bytes } = (await compare([many], shared, work, once))[many.name];
  const heap = `${figure(earlyMb)} after a fifth of them, ${figure(lateMb)} after all (${figure(bytes)} bytes a tenant)`;
  print(`Heap as ${figure(TENANTS)} tenants have a turn each, MB`, heap, atMost(lateMb / earlyMb, 1.2));
}
