// Runs subjects side by side, a round of each in turn, so that whatever else the machine does falls on all alike.
import { type ChildProcess, fork, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

export const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));

export interface Subject {
  name: string;
  /** A file without its ending: in subjects/, unless the path is absolute. */
  file: string;
  /** Passed to the subject's `open`. */
  setting?: object;
  /** Laid over the work that the others do. */
  work?: object;
}

export interface Bench {
  url: string;
  /** The wire formats to measure, of `API_NAMES`. */
  apis: string[];
  /** The subjects to measure beside those that a row needs. */
  others: Subject[];
  print(work: string, figures: string, target?: { text: string; met: boolean }): void;
}

export const API_NAMES = { "anthropic-messages": "Anthropic", "openai-completions": "OpenAI" };

/** With `--smoke` a comparison runs once, at a tiny size. That shows that it works, and measures nothing. */
export const SMOKE = process.argv.includes("--smoke");

function shrunk(work: Record<string, unknown>) {
  const sizes = ["count", "sessions", "history"].filter((name) => work[name]).map((name) => [name, 2]);
  return { ...work, ...Object.fromEntries(sizes), prompt: String(work.prompt).replace(/\d{5,}/, "2000") };
}

const root = mkdtempSync(join(tmpdir(), "pi-reactor-bench-"));
process.on("exit", () => rmSync(root, { recursive: true, force: true, maxRetries: 3 }));

export const scratchFolder = () => mkdtempSync(join(root, "run-"));

export function median(values: number[]) {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

/** A subject pays for what the one before it left to the disk and the caches, so the order must vary. */
function shuffled<T>(items: T[]) {
  const keyed = items.map((item) => ({ item, key: Math.random() }));
  return keyed.sort((a, b) => a.key - b.key).map(({ item }) => item);
}

export const figure = (value: number) => value.toLocaleString("en", { maximumSignificantDigits: 3 });

export const atMost = (value: number, limit: number, unit = "×") => ({
  text: `≤ ${limit} ${unit}`,
  met: value <= limit,
});

export async function reply(child: ChildProcess) {
  const stop = new AbortController();
  const died = once(child, "exit", stop).then(([code]) => Promise.reject(new Error(`A subject ended with ${code}.`)));
  const [message] = await Promise.race([once(child, "message", stop), died]).finally(() => stop.abort());
  return message;
}

export function workerArguments({ file, setting }: Subject, shared: object) {
  const module = pathToFileURL(resolve(here("subjects"), `${file}.js`)).href;
  return [here("worker.js"), JSON.stringify({ module, folder: scratchFolder(), ...shared, ...setting })];
}

/** The median of each of a work's figures, by subject. `earlyCpu` is the mean over the first ten rounds. */
export async function compare(subjects: Subject[], shared: object, work: object, { warmUps = 1, rounds = 5 } = {}) {
  if (SMOKE) [warmUps, rounds] = [0, 1];
  const workers = subjects.map((subject) => {
    const [script, ...args] = workerArguments(subject, shared);
    return fork(script, args, { execArgv: ["--expose-gc"], stdio: ["ignore", "ignore", "inherit", "ipc"] });
  });
  try {
    await Promise.all(workers.map(reply));
    const samples: Record<string, number>[][] = subjects.map(() => []);
    for (let round = -warmUps; round < rounds; round++) {
      for (const [index, worker] of shuffled([...workers.entries()])) {
        const own = { ...work, ...subjects[index].work };
        worker.send(SMOKE ? shrunk(own) : own);
        samples[index].push(await reply(worker));
      }
    }
    const medians = (all: Record<string, number>[]): Record<string, number> => ({
      ...Object.fromEntries(
        Object.keys(all[0]).map((name) => [name, median(all.slice(warmUps).map((one) => one[name]))]),
      ),
      earlyCpu: all.slice(0, 10).reduce((sum, { cpu }) => sum + cpu, 0) / 10,
    });
    return Object.fromEntries(subjects.map(({ name }, index) => [name, medians(samples[index])]));
  } finally {
    const living = workers.filter((worker) => worker.connected);
    for (const worker of living) worker.disconnect();
    await Promise.all(living.map((worker) => once(worker, "exit")));
  }
}

/** The median milliseconds from starting Node to its first output, by name. */
export async function timeToOutput(commands: Record<string, () => string[]>, rounds = SMOKE ? 1 : 7) {
  const samples = Object.fromEntries(Object.keys(commands).map((name) => [name, [] as number[]]));
  for (let round = 0; round < rounds; round++) {
    for (const [name, command] of Object.entries(commands)) {
      const args = command();
      const started = performance.now();
      const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] });
      child.stdout.once("data", () => samples[name].push(performance.now() - started));
      const [code] = await once(child, "close");
      if (code !== 0) throw new Error(`${name} ended with ${code}.`);
    }
  }
  return Object.fromEntries(Object.entries(samples).map(([name, values]) => [name, median(values)]));
}
