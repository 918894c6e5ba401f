// One subject in a process of its own. Each message names a piece of work, and is answered with what it cost.
import { setTimeout as sleep } from "node:timers/promises";

const setting = JSON.parse(process.argv[2]);
const subject = await (await import(setting.module)).open(setting);
const ignore = () => {};
let made = 0;
const newSession = (history) => subject.session(`s${made++}`, history);
const times = (count, make) => Promise.all(Array.from({ length: count }, make));
let kept;

/** A subject that runs in yet another process tells its own CPU time. */
async function cpuMs() {
  const { user, system } = await (subject.cpuUsage?.() ?? process.cpuUsage());
  return (user + system) / 1000;
}

async function measure(turns, work) {
  const cpu = await cpuMs();
  const started = performance.now();
  await work();
  const wall = performance.now() - started;
  return { cpu: ((await cpuMs()) - cpu) / turns, wall: wall / turns };
}

function heap() {
  globalThis.gc();
  globalThis.gc();
  return process.memoryUsage().heapUsed;
}

const WORK = {
  /** One turn after another on a warm session. A long history is loaded once and kept. */
  async turns({ prompt, count, history }) {
    const turn = (history && kept) || (await newSession(history));
    if (turn !== kept) await turn("text 20 20", ignore);
    kept = turn;
    return measure(count, async () => {
      for (let done = 0; done < count; done++) await turn(prompt, ignore);
    });
  },

  /** Warm sessions all at once. `latency` is that of the median turn. */
  async crowd({ prompt, sessions, count, spreadMs = 0 }) {
    const turns = await times(sessions, () => newSession());
    await Promise.all(turns.map((turn) => turn("text 20 20", ignore)));
    const latencies = [];
    const talk = async (turn, index) => {
      if (spreadMs) await sleep((index * spreadMs) / sessions);
      for (let done = 0; done < count; done++) {
        const started = performance.now();
        await turn(prompt, ignore);
        latencies.push(performance.now() - started);
      }
    };
    const cost = await measure(sessions * count, () => Promise.all(turns.map(talk)));
    return { ...cost, rate: 1000 / cost.wall, latency: latencies.sort((a, b) => a - b)[latencies.length >> 1] };
  },

  /** Sessions whose answer has begun and not ended. */
  async inFlight({ sessions }) {
    await times(20, async () => (await newSession())("text 1000 5", ignore));
    const before = heap();
    const begin = (turn) => new Promise((heard) => void turn("stall 1000 5", heard));
    kept = await times(sessions, async () => {
      const turn = await newSession();
      await begin(turn);
      return turn;
    });
    await sleep(200);
    return { kb: (heap() - before) / sessions / 1024 };
  },

  /** Sessions that have had one turn and stay in memory. */
  async idle({ sessions }) {
    const talk = async () => (await newSession())("text 1000 1000", ignore);
    await times(50, talk);
    const before = heap();
    for (let done = 0; done < sessions; done += 50) await times(50, talk);
    return { kb: (heap() - before) / sessions / 1024 };
  },

  /** Heap growth over the second half of a long life, in bytes a turn. The window is small, so it compacts. */
  async longLife({ count, sessions }) {
    const turns = await times(sessions, () => newSession());
    const half = async () => {
      for (let done = 0; done < count / 2; done += sessions)
        await Promise.all(turns.map((turn) => turn("text 1000 1000", ignore)));
      return heap();
    };
    const before = await half();
    return { bytes: ((await half()) - before) / (count / 2) };
  },

  async heap() {
    await (await newSession())("text 100 100", ignore);
    return { mb: heap() / 2 ** 20 };
  },

  /** Each tenant has a turn in a stored session. The first fifth fill the caches, and the rest are measured. */
  async tenants({ tenants }) {
    const { turn } = await import("./subjects/send.js");
    const talk = () => {
      const id = `tenant-${made++}`;
      const options = { auth: { bench: `key-of-${id}` }, systemPrompt: `You work for ${id}.` };
      return turn(subject.runtime.agent(id, options).session("chat-0"), "text 100 100");
    };
    const upTo = async (count) => {
      while (made < count) await times(Math.min(50, count - made), talk);
      // Idle agents are put away by a timer.
      await sleep(1000);
      return heap();
    };
    const early = await upTo(tenants / 5);
    const late = await upTo(tenants);
    return { earlyMb: early / 2 ** 20, lateMb: late / 2 ** 20, bytes: (late - early) / (tenants * 0.8) };
  },

  /** The first turn of a tenant, with and without a rate-limited key ahead of its good one. */
  async firstKey({ limited }) {
    const { turn } = await import("./subjects/send.js");
    const keys = limited ? [`limited-${made}`, "good"] : ["good"];
    const session = subject.runtime.agent(`tenant-${made++}`, { auth: { bench: keys } }).session("chat");
    return measure(1, () => turn(session, "text 100 100"));
  },
};

if (process.send) {
  process.on("message", async ({ work, ...options }) => process.send(await WORK[work](options)));
  process.on("disconnect", () => process.exit());
  process.send("ready");
} else {
  // A cold start: the parent times the first sign of a reply.
  await (await newSession())("text 100 100", () => process.stdout.write("."));
  process.exit();
}
