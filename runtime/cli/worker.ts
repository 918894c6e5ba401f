// `pi-reactor worker`: runs a cluster's sessions until it is told to stop.
import { once } from "node:events";
import { startWorkerRuntime } from "../cluster/worker/worker.ts";
import { ignoredKeysWarning } from "../session/answer/notices.ts";
import { CliInspector, observe, printWarnings, type RuntimeFlags } from "./cli-runtime.ts";
import { interruption } from "./interruption.ts";
import { printNote } from "./output.ts";

export async function worker(flags: RuntimeFlags): Promise<number> {
  const stop = interruption();
  const runtime = await startWorkerRuntime({ config: flags.config, stateDir: flags.stateDir });
  try {
    if (runtime.ignoredKeys.length > 0) printNote(ignoredKeysWarning(runtime.ignoredKeys));
    printWarnings(runtime);
    await using inspector = new CliInspector(flags);
    const observation = await observe(runtime, inspector);
    console.log(`Working on up to ${runtime.config.cluster.concurrency} sessions at a time.`);
    if (!stop.aborted) await once(stop, "abort");
    printNote("Stopping once the answers under way are finished. A second signal leaves them to another worker.");
    await runtime.close().finally(observation.close);
    return 0;
  } finally {
    await runtime.close();
  }
}
