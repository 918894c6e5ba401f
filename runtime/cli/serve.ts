// `pi-reactor serve`: the gateway, until it is told to stop. Its address goes to stdout, and its notices to stderr.
import { allowedSenders } from "../gateway/chats/access.ts";
import { type Gateway, startGateway } from "../gateway/index.ts";
import { ignoredKeysWarning } from "../session/answer/notices.ts";
import { CliInspector, type Observation, observe, printWarnings, type RuntimeFlags } from "./cli-runtime.ts";
import { printNote } from "./output.ts";

interface ServeFlags extends RuntimeFlags {
  readonly port?: number;
}

const SIGNALS = ["SIGINT", "SIGTERM"] as const;
/** npm passes on a Ctrl-C that the terminal has already sent, so one signal may arrive twice. */
const ECHO_MS = 300;
/** A platform's SDK may still be waiting on a request that nobody needs any more. */
const LINGER_MS = 1000;

export async function serve(flags: ServeFlags): Promise<number> {
  // A log reader that goes away must not take the bot with it.
  process.stderr.on("error", () => {});
  try {
    await serveUntilStopped(flags);
    return 0;
  } finally {
    setTimeout(() => process.exit(), LINGER_MS).unref();
  }
}

async function serveUntilStopped(flags: ServeFlags): Promise<void> {
  await using inspector = new CliInspector(flags);
  let observation: Observation | undefined;
  const gateway = await startGateway({
    config: flags.config,
    stateDir: flags.stateDir,
    port: flags.port,
    onNotice(text) {
      printNote(text);
      observation?.warn(text);
    },
    async observe(runtime) {
      if (runtime.ignoredKeys.length > 0) printNote(ignoredKeysWarning(runtime.ignoredKeys));
      printWarnings(runtime);
      observation = await observe(runtime, inspector);
      return observation;
    },
  });
  const stopped = firstSignal();
  announce(gateway);
  await stopped;
  printNote("Stopping once the answers under way are finished. A second signal stops at once.");
  await gateway.close();
}

/** The next signal is left to end the process, which loses nothing that was acknowledged. */
function firstSignal(): Promise<void> {
  return new Promise((resolve) => {
    const stop = () => {
      setTimeout(() => SIGNALS.map((signal) => process.off(signal, stop)), ECHO_MS).unref();
      resolve();
    };
    for (const signal of SIGNALS) process.on(signal, stop);
  });
}

function announce({ url, hasToken, runtime, status }: Gateway): void {
  const channels = Object.entries(status().channels);
  const states = channels.map(([id, state]) => `${id} is ${state}`).join(", ") || "no channel is configured";
  console.log(`Serving on ${url} (${states}).`);
  for (const [id] of channels) {
    if (allowedSenders(runtime.config.channels[id]).size > 0) continue;
    printNote(`Nobody is allowed on ${id} yet. Write to the bot, and your id will be shown here.`);
  }
  if (channels.length === 0 && !hasToken) {
    printNote("Nothing can reach the agent. Set channels.telegram.botToken, or gateway.auth.token for HTTP.");
  }
}
