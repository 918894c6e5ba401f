// pi-reactor with its default settings: durable writes, the coding tools, the full prompt and chunking.
import { createRuntime } from "../../../dist/runtime/index.js";
import { openStores } from "../../../dist/runtime/open-stores.js";
import { configFor, transcriptOf } from "./model.js";

export async function open(setting) {
  const config = { ...configFor(setting), ...setting.config };
  const runtime = await createRuntime({ config, stateDir: setting.folder });
  if (setting.resumes) await runtime.resume();
  return {
    runtime,
    async session(key, history = 0) {
      if (history) await seed(key, history, setting);
      const session = runtime.session(key);
      return (prompt, onText) => turn(session, prompt, { onBlockReply: onText, ...setting.send }, setting.streamed);
    },
  };
}

export async function turn(session, prompt, options, streamed) {
  const run = session.send(prompt, options);
  if (streamed) run.text$.subscribe();
  const { error } = await run.result;
  if (error) throw new Error(error.message);
}

async function seed(key, count, setting) {
  const { header, entries } = transcriptOf(count, setting, true);
  const stores = await openStores({ cluster: {} }, setting.folder);
  const store = stores.session({ agentId: "main", key });
  const lease = await store.acquire();
  await store.transcript.open(lease, header);
  await store.transcript.append(lease, entries);
  await lease.release();
  await stores.close();
}
