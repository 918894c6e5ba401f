// What a turn costs, beside a bare pi session.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  API_NAMES,
  atMost,
  type Bench,
  compare,
  figure,
  here,
  type Subject,
  scratchFolder,
  timeToOutput,
  workerArguments,
} from "./harness.ts";
import { configFor } from "./subjects/model.js";

const SEND: Subject = { name: "send", file: "send" };
const EMBEDDED: Subject = { name: "embedded", file: "embedded" };
const SERVE: Subject = { name: "serve", file: "serve" };
/** Shows how much of a turn is the kernel's work of syncing. */
const UNSYNCED: Subject = { name: "send without its disk syncs", file: "unsynced" };
const BARE: Subject = { name: "bare pi", file: "bare-pi" };
const FLOOR: Subject = { name: "pi-ai", file: "pi-ai" };

const WARM_TURN = "text 1000 5";

/** Runs `measure` on each wire format. */
function onBothFormats(measure: (bench: Bench, shared: { url: string; api: string }) => Promise<void>) {
  return async (bench: Bench) => {
    for (const [api, name] of Object.entries(API_NAMES)) {
      const print: Bench["print"] = (work, ...rest) => bench.print(`${work} (${name})`, ...rest);
      await measure({ ...bench, print }, { url: bench.url, api });
    }
  };
}

/** Each subject's figure and its ratio to bare pi's. */
function ratios(results: Record<string, Record<string, number>>, name: string) {
  const bare = results[BARE.name][name];
  const show = ([subject, figures]: [string, Record<string, number>]) =>
    `${subject} ${figure(figures[name])}${subject === BARE.name ? "" : ` (${(figures[name] / bare).toPrecision(figures[name] < bare ? 2 : 3)}×)`}`;
  return { text: Object.entries(results).map(show).join(", "), ours: results.send[name] / bare };
}

function printGrowth({ print }: Bench, work: string, small: number, large: number) {
  print(work, `send ${figure(large)} (${figure(large / small)}× a tenth of it)`, atMost(large / small, 12));
}

export const warm = onBothFormats(async ({ print, peers }, shared) => {
  const plain = {
    ...SEND,
    name: "send with no tools or prompt",
    setting: { send: { disableTools: true, promptMode: "none" } },
  };
  const work = { work: "turns", prompt: WARM_TURN, count: 20 };
  const all = await compare([SEND, EMBEDDED, SERVE, UNSYNCED, BARE, FLOOR, ...peers, plain], shared, work, {
    warmUps: 70,
    rounds: 61,
  });
  const { [plain.name]: without, ...results } = all;
  const { text, ours } = ratios(results, "cpu");
  print("Warm turn of 200 deltas, CPU ms", text, atMost(ours, 0.9));
  print("The same in a process's first 200 turns, compiling included", ratios(results, "earlyCpu").text);
  const added = results.send.cpu / without.cpu;
  print("The same with tools and prompt, over without", `${added.toFixed(2)}×`, atMost(added, 1.1));
});

export const history = onBothFormats(async (bench, shared) => {
  const work = { work: "turns", prompt: WARM_TURN, count: 5, history: 2000 };
  const longer = { ...SEND, name: "longer", work: { history: 20_000, count: 2 } };
  const all = await compare([SEND, EMBEDDED, BARE, FLOOR, ...bench.peers, longer], shared, work, {
    warmUps: 20,
    rounds: 11,
  });
  const { longer: large, ...results } = all;
  const { text, ours } = ratios(results, "cpu");
  bench.print("Turn on 2,000 messages, CPU ms", text, atMost(ours, 0.6));
  printGrowth(bench, "Turn on 20,000 messages, CPU ms", results.send.cpu, large.cpu);
});

export const bursts = onBothFormats(async (bench, shared) => {
  const cpu: number[] = [];
  for (const [size, chars, others] of [
    ["100 KB", 100_000, [FLOOR, ...bench.peers]],
    ["1 MB", 1_000_000, []],
  ] as const) {
    const work = { work: "turns", prompt: `text ${chars} 4`, count: 1 };
    const results = await compare([SEND, EMBEDDED, BARE, ...others], shared, work, { rounds: 3 });
    const { text, ours } = ratios(results, "cpu");
    bench.print(`${size} reply in 4-character deltas, CPU ms`, text, atMost(ours, 0.3));
    cpu.push(results.send.cpu);
  }
  printGrowth(bench, "1 MB reply, CPU ms", cpu[0], cpu[1]);
});

export const paced = onBothFormats(async ({ print }, shared) => {
  const work = { work: "crowd", prompt: `${WARM_TURN} 20`, sessions: 200, count: 1, spreadMs: 1000 };
  const watched = { ...SEND, name: "send with partials", setting: { partials: true } };
  const results = await compare([SEND, watched, SERVE, BARE], shared, work, { rounds: 3 });
  const { text, ours } = ratios(results, "cpu");
  print("200 sessions at 50 deltas a second, CPU ms a turn", text, atMost(ours, 1));
  const later = results.send.latency - results[BARE.name].latency;
  print("The same: a turn's end after bare pi's, ms", figure(later), atMost(later, 20, "ms"));
});

export const toolCalls = onBothFormats(async (bench, shared) => {
  for (const [manner, pace] of [
    ["in bursts", ""],
    ["one by one", " 0"],
  ]) {
    const larger = { ...SEND, name: "larger", work: { prompt: `tool 1000000 20${pace}` } };
    const work = { work: "turns", prompt: `tool 100000 20${pace}`, count: 1 };
    const { larger: large, ...results } = await compare([SEND, BARE, larger], shared, work, { rounds: 3 });
    const { text, ours } = ratios(results, "cpu");
    bench.print(`100 KB tool call ${manner}, CPU ms`, text, atMost(ours, 0.05));
    printGrowth(bench, `1 MB tool call ${manner}, CPU ms`, results.send.cpu, large.cpu);
  }
});

export const throughput = onBothFormats(async ({ print, peers }, shared) => {
  for (const [sessions, count, others] of [
    [50, 8, [SERVE, ...peers]],
    [1000, 1, []],
  ] as const) {
    const work = { work: "crowd", prompt: WARM_TURN, sessions, count };
    const { text, ours } = ratios(
      await compare([SEND, EMBEDDED, BARE, ...others], shared, work, { rounds: 3 }),
      "rate",
    );
    print(`Turns a second, ${figure(sessions)} sessions`, text, { text: "≥ 1.1 ×", met: ours >= 1.1 });
  }
});

export async function memory({ print, url }: Bench) {
  const shared = { url, api: "anthropic-messages" };
  const once = { warmUps: 0, rounds: 1 };
  const { text, ours } = ratios(
    await compare([SEND, BARE, FLOOR], shared, { work: "inFlight", sessions: 500 }, once),
    "kb",
  );
  print("Heap per session in flight, KB", text, atMost(ours, 1.5));
  const roomy = { ...SEND, setting: { config: { session: { maxWarm: 20_000 } } } };
  const { kb } = (await compare([roomy], shared, { work: "idle", sessions: 10_000 }, once)).send;
  print("Heap per idle warm session, of 10,000, KB", figure(kb), atMost(kb, 50, "KB"));
  const life = { work: "longLife", count: 20_000, sessions: 10 };
  const { bytes } = (await compare([SEND], { ...shared, contextWindow: 12_000 }, life, once)).send;
  print("Heap growth over turns 10,000 to 20,000, bytes a turn", figure(bytes));
}

export const rotation = onBothFormats(async ({ print }, shared) => {
  const limited = { ...SEND, name: "limited", work: { limited: true } };
  const results = await compare([SEND, limited], shared, { work: "firstKey" }, { warmUps: 3, rounds: 15 });
  const added = results.limited.wall - results.send.wall;
  print("A 429 on the first key adds, ms", figure(added), atMost(added, 50, "ms"));
});

const main = here("../../dist/runtime/cli/main.js");

const firstReply = onBothFormats(async ({ print, peers }, shared) => {
  const config = join(scratchFolder(), "config.json5");
  writeFileSync(config, JSON.stringify(configFor(shared)));
  const wall = await timeToOutput({
    ...Object.fromEntries(
      [SEND, EMBEDDED, BARE, FLOOR, ...peers].map((one) => [one.name, () => workerArguments(one, shared)]),
    ),
    command: () => [main, "run", "text 100 100", "--config", config, "--state-dir", scratchFolder()],
  });
  const { text, ours } = ratios(Object.fromEntries(Object.entries(wall).map(([name, ms]) => [name, { ms }])), "ms");
  print("Process start to first reply, ms", text, atMost(ours, 1.2));
});

export async function start(bench: Bench) {
  await firstReply(bench);
  const streams = new URL("../../dist/streams/index.js", import.meta.url);
  const light = await timeToOutput({
    "pi-reactor --help": () => [main, "--help"],
    "Importing pi-reactor/streams": () => ["--input-type=module", "-e", `import "${streams}"; console.log()`],
  });
  for (const [name, ms] of Object.entries(light))
    bench.print(`${name}, Node's start included, ms`, figure(ms), atMost(ms, 150, "ms"));
}
