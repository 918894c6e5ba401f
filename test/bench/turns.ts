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
const STREAMED: Subject = { name: "send with a subscriber", file: "send", setting: { streamed: true } };
const HANDLER: Subject = { name: "handler", file: "handler" };
const BARE: Subject = { name: "bare pi", file: "bare-pi" };
export const OTHER_SUBJECTS: Subject[] = ["embedded", "serve", "pi-ai"].map((name) => ({ name, file: name }));

const WARM_TURN = "text 1000 5";
const COMMAND = here("../../dist/runtime/cli/main.js");

type Results = Record<string, Record<string, number>>;

interface Format extends Bench {
  shared: { url: string; api: string };
  /** This format's of two targets. */
  target(anthropic: number | undefined, openai: number): number | undefined;
}

function onEachFormat(measure: (format: Format) => Promise<void>) {
  return async (bench: Bench) => {
    for (const [api, name] of Object.entries(API_NAMES).filter(([api]) => bench.apis.includes(api))) {
      await measure({
        ...bench,
        shared: { url: bench.url, api },
        print: (work, ...rest) => bench.print(`${work} (${name})`, ...rest),
        target: (anthropic, openai) => (name === "Anthropic" ? anthropic : openai),
      });
    }
  };
}

/** A row of each subject's figure, with its ratio to that of `base`. The limit is on the ratio of `ours`. */
function ratios(results: Results, name: string, limit?: number, { ours = SEND.name, base = BARE.name } = {}) {
  const ratio = (subject: string) => results[subject][name] / results[base][name];
  const show = (subject: string) =>
    `${subject} ${figure(results[subject][name])}${subject === base ? "" : ` (${figure(ratio(subject))}×)`}`;
  return [Object.keys(results).map(show).join(", "), limit ? atMost(ratio(ours), limit) : undefined] as const;
}

const only = (results: Results, ...names: string[]) => Object.fromEntries(names.map((name) => [name, results[name]]));

const warm = onEachFormat(async ({ print, others, shared, target }) => {
  const work = { work: "turns", prompt: WARM_TURN, count: 20 };
  const all = await compare([SEND, STREAMED, HANDLER, BARE, ...others], shared, work, { warmUps: 70, rounds: 61 });
  print("Warm turn of 200 deltas, CPU ms", ...ratios(all, "cpu", target(0.8, 0.5)));
  const streamed = only(all, STREAMED.name, BARE.name);
  const ours = STREAMED.name;
  print("The same with a subscriber to the text", ...ratios(streamed, "cpu", target(undefined, 0.5), { ours }));
  const served = only(all, HANDLER.name, BARE.name);
  print("The same through the HTTP handler", ...ratios(served, "cpu", target(1, 0.7), { ours: HANDLER.name }));
  const base = "pi-durable";
  if (all[base]) {
    print("The same beside pi-durable", ...ratios(only(all, SEND.name, base), "cpu", target(0.5, 0.4), { base }));
  }
  print("The same in a process's first 200 turns, compiling included", ...ratios(all, "earlyCpu"));
});

const uiStreams = onEachFormat(async ({ print, others, shared }) => {
  const base = "ai-sdk-ui";
  const peer = others.filter(({ name }) => name === base);
  const work = { work: "crowd", prompt: `${WARM_TURN} 20`, sessions: 500, count: 1, spreadMs: 1000 };
  const results = await compare([HANDLER, ...peer], shared, work, { rounds: 3 });
  const title = "500 UI message streams at 50 deltas a second, CPU ms a turn";
  if (peer.length === 0) return print(title, `${figure(results.handler.cpu)}; compare --with ${base}`);
  print(title, ...ratios(results, "cpu", 0.5, { ours: HANDLER.name, base }));
  print("The same: a turn's time, ms", ...ratios(results, "latency", undefined, { base }));
});

const prompt = onEachFormat(async ({ print, shared }) => {
  const plain = { ...SEND, name: "without", setting: { send: { disableTools: true, promptMode: "none" } } };
  const work = { work: "turns", prompt: WARM_TURN, count: 20 };
  const results = await compare([SEND, plain], shared, work, { warmUps: 70, rounds: 61 });
  print("Warm turn with and without tools and prompt, CPU ms", ...ratios(results, "cpu", 1.1, { base: plain.name }));
});

const history = onEachFormat(async ({ print, others, shared, target }) => {
  const work = { work: "turns", prompt: WARM_TURN, count: 5, history: 2000 };
  // A server cannot be given a history.
  const subjects = [SEND, BARE, ...others.filter(({ name }) => name !== "serve" && name !== "ai-sdk-ui")];
  const results = await compare(subjects, shared, work, { warmUps: 20, rounds: 11 });
  print("Turn on 2,000 messages, CPU ms", ...ratios(results, "cpu", target(undefined, 0.2)));
});

const longReply = onEachFormat(async ({ print, others, shared, target }) => {
  const results = await compare([SEND, BARE, ...others], shared, { work: "turns", prompt: "text 100000 4", count: 1 });
  print("100 KB reply in 4-character deltas, CPU ms", ...ratios(results, "cpu", target(undefined, 0.12)));
});

const toolCallAt = (title: string, pace: string, limit?: number) =>
  onEachFormat(async ({ print, shared, target }) => {
    const work = { work: "turns", prompt: `tool 100000 20${pace}`, count: 1 };
    const results = await compare([SEND, BARE], shared, work, { rounds: 9 });
    print(`100 KB tool call ${title}, CPU ms`, ...ratios(results, "cpu", limit && target(undefined, limit)));
  });
const toolCall = toolCallAt("in bursts", "", 0.2);
const slowToolCall = toolCallAt("one delta at a time", " 0");

const tenfold = onEachFormat(async ({ print, shared }) => {
  for (const [name, usual, large] of [
    ["Turn on 20,000 messages", { prompt: WARM_TURN, history: 2000 }, { history: 20_000 }],
    ["1 MB reply", { prompt: "text 100000 4" }, { prompt: "text 1000000 4" }],
    ["1 MB tool call", { prompt: "tool 100000 20" }, { prompt: "tool 1000000 20" }],
    ["1 MB tool call, one delta at a time", { prompt: "tool 100000 20 0" }, { prompt: "tool 1000000 20 0" }],
  ] as const) {
    const base = "a tenth of it";
    const subjects = [
      { ...SEND, work: large },
      { ...SEND, name: base },
    ];
    const results = await compare(subjects, shared, { work: "turns", count: 1, ...usual });
    print(`${name}, CPU ms`, ...ratios(results, "cpu", 12, { base }));
  }
});

const paced = onEachFormat(async ({ print, others, shared }) => {
  const work = { work: "crowd", prompt: `${WARM_TURN} 20`, sessions: 200, count: 1, spreadMs: 1000 };
  const results = await compare([STREAMED, BARE, ...others], shared, work, { rounds: 3 });
  print("200 sessions at 50 deltas a second, CPU ms a turn", ...ratios(results, "cpu", 0.7, { ours: STREAMED.name }));
  const later = results[STREAMED.name].latency - results[BARE.name].latency;
  print("The same: a turn's end after bare pi's, ms", figure(later), atMost(later, 20, "ms"));
});

const throughput = (sessions: number, count: number, least: number) =>
  onEachFormat(async ({ print, others, shared }) => {
    const work = { work: "crowd", prompt: WARM_TURN, sessions, count };
    const results = await compare([SEND, BARE, ...others], shared, work, { rounds: 3 });
    const met = results.send.rate / results[BARE.name].rate >= least;
    print(`Turns a second, ${figure(sessions)} sessions`, ratios(results, "rate")[0], { text: `≥ ${least} ×`, met });
  });

const sessions1000 = throughput(1000, 1, 2);

async function memory({ print, url }: Bench) {
  const shared = { url, api: "anthropic-messages" };
  const once = { warmUps: 0, rounds: 1 };
  const inFlight = await compare([SEND, BARE], shared, { work: "inFlight", sessions: 500 }, once);
  print("Heap per session in flight, KB", ...ratios(inFlight, "kb", 1.5));
  const roomy = { ...SEND, setting: { config: { session: { maxWarm: 20_000 } } } };
  const { kb } = (await compare([roomy], shared, { work: "idle", sessions: 10_000 }, once)).send;
  print("Heap per idle warm session, of 10,000, KB", figure(kb), atMost(kb, 50, "KB"));
  const life = { work: "longLife", count: 20_000, sessions: 10 };
  const { bytes } = (await compare([SEND], { ...shared, contextWindow: 12_000 }, life, once)).send;
  print("Heap growth over turns 10,000 to 20,000, bytes a turn", figure(bytes));
}

const rotation = onEachFormat(async ({ print, shared }) => {
  const limited = { ...SEND, name: "limited", work: { limited: true } };
  const results = await compare([SEND, limited], shared, { work: "firstKey" }, { warmUps: 3, rounds: 15 });
  const added = results.limited.wall - results.send.wall;
  print("A 429 on the first key adds, ms", figure(added), atMost(added, 50, "ms"));
});

const start = onEachFormat(async ({ print, others, shared }) => {
  const config = join(scratchFolder(), "config.json5");
  writeFileSync(config, JSON.stringify(configFor(shared)));
  const wall = await timeToOutput({
    ...Object.fromEntries([SEND, BARE, ...others].map((one) => [one.name, () => workerArguments(one, shared)])),
    command: () => [COMMAND, "run", "text 100 100", "--config", config, "--state-dir", scratchFolder()],
  });
  const results = Object.fromEntries(Object.entries(wall).map(([name, ms]) => [name, { ms }]));
  print("Process start to first reply, ms", ...ratios(results, "ms", 0.5));
});

async function imports({ print }: Bench) {
  const streams = new URL("../../dist/streams/index.js", import.meta.url);
  const light = await timeToOutput({
    "pi-reactor --help": () => [COMMAND, "--help"],
    "Importing pi-reactor/streams": () => ["--input-type=module", "-e", `import "${streams}"; console.log()`],
  });
  for (const [name, ms] of Object.entries(light)) {
    print(`${name}, Node's start included, ms`, figure(ms), atMost(ms, 150, "ms"));
  }
}

export const TURN_ROWS = {
  ...{ warm, prompt, history, longReply, toolCall, slowToolCall, tenfold, paced, uiStreams },
  ...{ sessions50: throughput(50, 8, 1.1), sessions1000 },
  ...{ memory, rotation, start, imports },
};

/** The comparisons with pi that have a target, and no others. Further subjects join in the warm turn only. */
export async function headline(bench: Bench) {
  const alone = { ...bench, others: [] };
  const onOpenAi = { ...alone, apis: bench.apis.filter((api) => api.startsWith("openai")) };
  await warm(bench);
  await paced(alone);
  for (const row of [history, longReply, toolCall]) await row(onOpenAi);
  for (const row of [start, sessions1000]) await row(alone);
}
