// Paths through the answer chart, found by walking the chart together with the model of its world.
import { type AnyTransitionDefinition, fromTransition, initialTransition, transition } from "xstate";
import { getAdjacencyMap } from "xstate/graph";
import { answerMachine } from "../../../machines/answer/chart.ts";
import type { AnswerEvent, AnswerOutput } from "../../../machines/answer/context.ts";
import { modelOf } from "../../../machines/answer/route.ts";
import { type Ending, failed } from "../../../machines/ending.ts";
import { type SessionState, stateOf } from "../../../machines/state.ts";
import { SITUATIONS, type Situation } from "./situations.ts";
import { type AnswerSnapshot, inputOf, type Move, movesFrom, type World, worldOf } from "./world.ts";

export interface PathStep extends Pick<Move, "event" | "label" | "answer"> {
  /** The branch that the chart took. Unset if it ignored the event. */
  readonly transition?: AnyTransitionDefinition;
  /** The state that the event led to, and where the next call would go from there. */
  readonly state: SessionState;
  readonly model: string;
  readonly profileId?: string;
}

/** One answer, from the choice of its first profile to a final state. */
export interface ChartPath {
  readonly name: string;
  readonly situation: Situation;
  readonly steps: readonly PathStep[];
  readonly ending: Ending;
}

interface Walk {
  readonly chart: Chart;
  readonly snapshot: AnswerSnapshot;
  readonly world: World;
  readonly steps: readonly PathStep[];
  readonly labels: readonly string[];
}

type Chart = typeof answerMachine;

/** Far more than any run takes, so that a chart that loops makes the search fail instead of hang. */
const MAX_STEPS = 120;

/** In each situation, the shortest path to every branch of the chart after everything that can go wrong. */
export function chartPaths(): ChartPath[] {
  return SITUATIONS.flatMap((situation) => pathsIn(situation, answerMachine));
}

export function pathsIn(situation: Situation, chart: Chart): ChartPath[] {
  const shortest = new Map<string, Walk>();
  const branches = new Map<unknown, number>();
  for (const walk of explore(situation, chart)) {
    const branch = walk.steps.at(-1)?.transition;
    if (!branches.has(branch)) branches.set(branch, branches.size);
    const goal = `${branches.get(branch)} ${walk.labels.at(-1)}`;
    if (!shortest.has(goal)) shortest.set(goal, walk);
  }
  const distinct = new Map([...shortest.values()].map((walk) => [nameOf(walk), walk]));
  return [...distinct].map(([name, walk]) => ({ name, situation, ...finish(walk) }));
}

/** Every edge of the graph, as the walk that ends with it, shortest first. */
function explore(situation: Situation, chart: Chart): Walk[] {
  const start = {
    chart,
    snapshot: initialTransition(chart, inputOf(situation))[0],
    world: worldOf(situation),
    steps: [],
    labels: [],
  };
  const logic = fromTransition((walk: Walk, { move }: { type: string; move: Move }) => advance(walk, move), start);
  const graph = getAdjacencyMap(logic, {
    events: ({ context: { snapshot, world } }) =>
      movesFrom(snapshot, world).map((move) => ({ type: move.label ?? "goes well", move })),
    serializeEvent: ({ type }) => type,
    serializeState: ({ context }) => likeness(context),
    stopWhen: ({ context }) => isOver(context),
  });
  const nodes: { transitions: Record<string, { state: { context: Walk } }> }[] = Object.values(graph);
  return nodes.flatMap(({ transitions }) => Object.values(transitions).map(({ state }) => state.context));
}

/**
 * Walks that are alike in this are one node. Keeping only the last thing that went wrong, and how often in a row,
 * follows each failure to its end without multiplying out every mixture of them.
 */
function likeness({ snapshot, world, labels }: Walk): string {
  const { route, compaction, spent } = snapshot.context;
  const last = labels.at(-1);
  if (snapshot.output) return [stateOf(snapshot), endingOf(snapshot.output).status, last].join();
  const inARow = labels.length - labels.findLastIndex((label) => label !== last);
  const hasBulk = world.situation.history === "long" && spent.toolRounds > 0;
  return [stateOf(snapshot), world.call, world.compacted, compaction?.cause, route.index, hasBulk, last, inARow].join();
}

function advance(walk: Walk, { changes, ...move }: Move): Walk {
  if (walk.steps.length >= MAX_STEPS) throw new Error(`The chart goes round for ever in ${nameOf(walk)}.`);
  const { chart } = walk;
  const event = move.event as AnswerEvent;
  const [branch] = chart.getTransitionData(walk.snapshot, event);
  const [snapshot] = transition(chart, walk.snapshot, event);
  const { route } = snapshot.context;
  const step = { ...move, transition: branch, state: stateOf(snapshot), model: modelOf(route) };
  return {
    chart,
    snapshot,
    world: { ...walk.world, ...changes },
    steps: [...walk.steps, { ...step, profileId: route.profileId }],
    labels: move.label ? [...walk.labels, move.label] : walk.labels,
  };
}

function isOver({ snapshot }: Walk): boolean {
  return snapshot.status === "done";
}

function endingOf(output: AnswerOutput): Ending {
  return output.type === "fault" ? failed(output.code, output.message) : output.ending;
}

/** From here on, all goes well. */
function finish(walk: Walk): Pick<ChartPath, "steps" | "ending"> {
  if (walk.snapshot.output) return { steps: walk.steps, ending: endingOf(walk.snapshot.output) };
  return finish(advance(walk, movesFrom(walk.snapshot, walk.world)[0] as Move));
}

/** Such as "new conversation: rate_limit x2, auth". */
function nameOf({ world, labels }: Walk): string {
  const runs: [label: string, count: number][] = [];
  for (const label of labels) {
    const last = runs.at(-1);
    if (last?.[0] === label) last[1]++;
    else runs.push([label, 1]);
  }
  const story = runs.map(([label, count]) => (count > 1 ? `${label} x${count}` : label)).join(", ");
  return `${world.situation.name}: ${story || "all goes well"}`;
}
