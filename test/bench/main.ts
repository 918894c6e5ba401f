// Prints one Markdown table row for each figure. `npm run bench -- --help` says how to choose them.
import { fork } from "node:child_process";
import { cpus } from "node:os";
import { Argument, Option, program } from "commander";
import { cluster } from "./cluster.ts";
import { exec, features, growth } from "./growth.ts";
import { API_NAMES, type Bench, here, reply } from "./harness.ts";
import { inspector } from "./inspector.ts";
import { installPeers, PEER_NAMES } from "./peers.ts";
import { soak } from "./soak.ts";
import { streams } from "./streams.ts";
import { headline, OTHER_SUBJECTS, TURN_ROWS } from "./turns.ts";

const ROWS: Record<string, (bench: Bench) => Promise<void>> = {
  ...TURN_ROWS,
  streams,
  exec,
  growth,
  features,
  soak,
  inspector,
  cluster,
};
const CHOICES: typeof ROWS = { headline, ...ROWS };
const subjectNames = [...OTHER_SUBJECTS.map(({ name }) => name), ...PEER_NAMES];

program
  .name("npm run bench --")
  .addArgument(new Argument("[rows...]", "what to measure; all unless given").choices(Object.keys(CHOICES)))
  .addOption(new Option("--format <name>", "only this wire format").choices(["anthropic", "openai"]))
  .addOption(new Option("--with <subjects...>", "measure these too").choices(subjectNames))
  .option("--peers", `the same as --with ${PEER_NAMES.join(" ")}, which are installed from the npm registry`)
  .option("--smoke", "run each comparison once at a tiny size, only to see that it works")
  .parse();

const flags = program.opts<{ format?: string; with?: string[]; peers?: boolean }>();
const chosen = [...(flags.with ?? []), ...(flags.peers ? PEER_NAMES : [])];
const others = [...OTHER_SUBJECTS.filter(({ name }) => chosen.includes(name)), ...installPeers(chosen)];
const provider = fork(here("provider.ts"));
const bench: Bench = {
  url: await reply(provider),
  apis: Object.keys(API_NAMES).filter((api) => api.startsWith(flags.format ?? "")),
  others,
  print(work, figures, target) {
    console.log(`| ${work} | ${figures} | ${target ? `${target.text}: ${target.met ? "met" : "**missed**"}` : ""} |`);
  },
};
console.log(
  `Node ${process.versions.node}, ${cpus().length} × ${cpus()[0]?.model}\n\n| Work | Medians | Target |\n|---|---|---|`,
);
try {
  for (const name of program.args.length > 0 ? program.args : Object.keys(ROWS)) await CHOICES[name](bench);
} finally {
  provider.disconnect();
}
