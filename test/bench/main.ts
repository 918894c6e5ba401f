// `npm run bench [-- suite ...] [--peers]`. Prints one Markdown table row for each figure.
import { fork } from "node:child_process";
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { cluster } from "./cluster.ts";
import { exec, growth } from "./growth.ts";
import { type Bench, here, reply } from "./harness.ts";
import { inspector } from "./inspector.ts";
import { installPeers } from "./peers.ts";
import { streams } from "./streams.ts";
import * as turns from "./turns.ts";

const { warm, history, bursts, paced, toolCalls, throughput, memory, rotation, start } = turns;
const SUITES: Record<string, (bench: Bench) => Promise<void>> = {
  warm,
  history,
  bursts,
  paced,
  toolCalls,
  throughput,
  memory,
  rotation,
  start,
  streams,
  exec,
  growth,
  inspector,
  cluster,
};

const { positionals, values } = parseArgs({ allowPositionals: true, options: { peers: { type: "boolean" } } });
const unknown = positionals.filter((name) => !Object.hasOwn(SUITES, name));
if (unknown.length > 0)
  throw new Error(`No suite ${unknown.join(", ")}. There are: ${Object.keys(SUITES).join(", ")}.`);

const peers = values.peers ? installPeers() : [];
const provider = fork(here("provider.ts"));
const bench: Bench = {
  url: await reply(provider),
  peers,
  print(work, figures, target) {
    console.log(`| ${work} | ${figures} | ${target ? `${target.text}: ${target.met ? "met" : "**missed**"}` : ""} |`);
  },
};
console.log(
  `Node ${process.versions.node}, ${cpus().length} × ${cpus()[0]?.model}\n\n| Work | Medians | Target |\n|---|---|---|`,
);
try {
  for (const name of positionals.length > 0 ? positionals : Object.keys(SUITES)) await SUITES[name](bench);
} finally {
  provider.disconnect();
}
