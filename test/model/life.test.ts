// Seeded walks through the whole life of runs, with crashes and lost leases, judged by rules that know no chart.
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { getStateNodes } from "xstate/graph";
import { CHARTS, type Move, nameOf, World } from "./life-world.ts";

/** A fault that keeps coming, since some states are reached only after many of one kind. */
const WEATHER: Record<string, (world: World, moves: Move[]) => Move | undefined> = {
  changeable: () => undefined,
  "the chat is down": (_, moves) => moves.find(({ label }) => /^(offer|report) fails/.test(label)),
  "runs merge and then need approval": ({ facts }, moves) => {
    const wanted = {
      "prepare succeeds": "send plain",
      "send plain": "accept succeeds",
      "answer merges": "answer needs approval",
    };
    const next = wanted[facts.findLast(({ run }) => !run).type] ?? "answer merges";
    return moves.find(({ label }) => label === next);
  },
  "the model kills the process": (world, moves) => crashIn("answer", world, moves),
  "onResult kills the process": (world, moves) =>
    moves.find(({ label }) => label === "writeOff fails" && world.facts.length % 2) ?? crashIn("report", world, moves),
};

function crashIn(task: string, world: World, moves: Move[]): Move | undefined {
  if (![...world.tasks].some(({ name }) => name === task)) return undefined;
  return { label: "crash", make: () => [moves.find(({ label }) => label === "crash")!.make(), world.resume()] };
}

async function make(move: Move, { facts }: World, story: string[]) {
  story.push(move.label);
  facts.push({ type: move.label });
  move.make();
  // The answer is a promise, whose ending reaches its chart a moment later.
  for (const _tick of [1, 2, 3]) await undefined;
}

async function walk(choices: number[], weather: string, charts = CHARTS) {
  const world = new World(charts);
  const story: string[] = [];
  const calm = weather === "changeable" ? 5 : 9.7;
  for (const choice of choices) {
    const [work, events] = [world.work(), world.events()];
    const [roll, pick] = [(choice % 1000) / 100, Math.floor(choice / 1000)];
    const among = roll < calm && work.length > 0 ? work.slice(0, 1) : roll < 8 && work.length > 0 ? work : events;
    await make(WEATHER[weather](world, [...work, ...events]) ?? among[pick % among.length], world, story);
  }

  // From here on all goes well: the process finishes what it can, and is then restarted once.
  const finish = async () => {
    for (let steps = 0; world.work().length > 0; steps++) {
      if (steps > 3000) return world.facts.push({ type: "for ever" });
      await make(world.work()[0], world, story);
    }
  };
  await finish();
  const { value, children, context } = world.session.getSnapshot();
  const isAtRest = value === "idle" && world.lease === "none" && world.tasks.size === 0;
  const left = context.queue.filter(({ status }: any) => status !== "owing").length;
  const hasStrays = Object.keys(children).length !== context.queue.length;
  world.restart();
  for (const row of world.rows.values()) if (row.approval === "waiting") world.decide(row);
  world.resume();
  await finish();
  return { world, story, broken: brokenRules(world, isAtRest && left === 0 && !hasStrays) };
}

function brokenRules({ facts, rows }: World, cameToRest: boolean): string[] {
  const ofType = (type: string, run?: string) =>
    facts.filter((fact) => fact.type === type && (!run || fact.run === run));
  const all = [...rows.values()];
  const rules: Record<string, boolean> = {
    "no chart throws": ofType("error").length === 0,
    "work comes to an end": ofType("for ever").length === 0,
    "a process at rest holds no lease, task or waiting run": cameToRest,
    "one run or operation has its turn at a time": ofType("two at once").length === 0,
    "nothing is written without the lease": ofType("wrote with no lease").length === 0,
    "every accepted message is settled": all.every(({ settled, result }) => settled && result),
    "the host gets every result, unless that kills the process": all.every(
      ({ id, starts }) => ofType("reported", id).length > 0 || (starts >= 8 && ofType("written off", id).length > 0),
    ),
    "a lost lease is nobody's result": all.every(({ result }) => result?.code !== "lease_lost"),
    "a run is given up on only after four crashes": all.every(
      ({ result, starts }) => result?.code !== "crashed" || starts > 4,
    ),
    "the model is not asked after a whole answer, a result, four crashes, or before a decision": ofType(
      "asked the model",
    ).every(({ row }) => row.stage !== "whole" && !row.result && row.starts <= 4 && row.approval !== "waiting"),
    "only a stored reply is offered, and never a confirmed one": ofType("offered").every(
      ({ seq, row }) => seq < row.replies && seq >= row.confirmed,
    ),
    "no reply is offered before the one ahead of it was taken": all.every(({ id }) => {
      let taken = 0;
      return facts.every(({ type, run, seq, row }) => {
        if (run === id && type === "taken") taken = Math.max(taken, seq + 1);
        return run !== id || type !== "offered" || seq <= Math.max(taken, row.confirmed);
      });
    }),
    "a reply that was taken comes again only if its confirmation could not be stored": all.every(({ id }) => {
      const taken = new Set<number>();
      return facts.every(({ type, run, seq }) => {
        if (type === "restart" || type === "gave up the lost lease" || type === "confirm fails") taken.clear();
        return run !== id || type !== "taken" || (!taken.has(seq) && taken.add(seq));
      });
    }),
    "the host has every reply of an answer, and of a failed run": all.every(
      ({ id, result, replies, confirmed }) =>
        (result?.status !== "done" && !result?.owes) ||
        ofType("written off", id).length > 0 ||
        Math.max(confirmed, ...ofType("taken", id).map(({ seq }) => seq + 1)) === replies,
    ),
  };
  return Object.keys(rules).filter((rule) => !rules[rule]);
}

const walks = fc.tuple(
  fc.array(fc.noBias(fc.nat(999_999)), { maxLength: 250, size: "max" }),
  fc.oneof(
    { weight: 8, arbitrary: fc.constant("changeable") },
    { weight: 1, arbitrary: fc.constantFrom(...Object.keys(WEATHER)) },
  ),
);

test("no walk breaks a rule, and between them they enter every state and take every transition", async () => {
  const [states, transitions] = [new Set<string>(), new Set<unknown>()];
  const property = fc.asyncProperty(walks, async ([choices, weather]) => {
    const { world, story, broken } = await walk(choices, weather);
    for (const state of world.states) states.add(state);
    for (const transition of world.transitions) transitions.add(transition);
    expect(broken, story.join(", ")).toEqual([]);
  });
  await fc.assert(property, { seed: Number(process.env.FAULT_SEED ?? 1), numRuns: 600, endOnFailure: true });

  const nodes = Object.values(CHARTS).flatMap((chart: any) => [chart.root, ...getStateNodes(chart.root)]);
  expect(nodes.map(({ id }) => id).filter((id) => !states.has(id))).toEqual([]);
  const all = nodes.flatMap((node) => [...node.transitions.values(), node.always ?? []].flat().map(nameOf));
  // A guard that throws is in hooks.test.ts, and only a cluster's caller keeps a delivery that is out of tries.
  expect(all.filter((name) => !transitions.has(name) && !/xstate.error|outOfTries: resume/.test(name))).toEqual([]);
}, 180_000);

const planted = (name: keyof typeof CHARTS, implementations: any) => ({
  ...CHARTS,
  [name]: CHARTS[name].provide(implementations),
});

test.each([
  ["a whole answer is not noticed", planted("run", { guards: { wasAnswered: () => false } }), /model is not asked/],
  ["crashes are not counted", planted("run", { guards: { keepsCrashing: () => false } }), /model is not asked/],
  [
    "a waiting approval is not noticed",
    planted("run", { guards: { awaitsDecision: () => false } }),
    /model is not asked/,
  ],
  ["owed replies are dropped", planted("delivery", { guards: { owesReplies: () => false } }), /every reply/],
  ["results are not reported", planted("delivery", { guards: { isResultDue: () => false } }), /every result/],
  ["the lease is kept", planted("session", { guards: { needsLease: () => true } }), /at rest/],
])(
  "a planted bug is caught: %s",
  async (_bug, charts, complaint) => {
    const complaints = new Set<string>();
    for (const [choices, weather] of await fc.sample(walks, { seed: 1, numRuns: 600 })) {
      for (const rule of (await walk(choices, weather, charts as any)).broken) complaints.add(rule);
      if (complaint.test([...complaints].join())) break;
    }
    expect([...complaints].join("\n")).toMatch(complaint);
  },
  180_000,
);
