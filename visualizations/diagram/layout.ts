// Places a graph with ELK. Text is measured by a table of Arial's widths, so the result is the same on any machine.
import elk, { type ElkExtendedEdge, type ElkNode } from "elkjs";
import type { Arrow, Graph, State } from "./graph.ts";

export const TYPE = { state: 19, label: 16, lineHeight: 16 };

/** ELK breaks ties at random, and some outcomes are a sixth larger than others. */
const SEEDS = [1, 2, 3];

/** Labels beside the state that they leave are the easiest to find, but stand in a wide row where many leave one state. */
const LABEL_PLACES = ["source", "bottom"] as const;
type LabelPlace = (typeof LABEL_PLACES)[number];

const SPACING = {
  "elk.spacing.nodeNode": "10",
  "elk.spacing.edgeNode": "8",
  "elk.spacing.edgeEdge": "8",
  "elk.spacing.edgeLabel": "2",
  "elk.spacing.portPort": "16",
  "elk.spacing.portsSurrounding": "[top=18,left=18,bottom=18,right=18]",
  "elk.layered.spacing.nodeNodeBetweenLayers": "13",
  "elk.layered.spacing.edgeNodeBetweenLayers": "12",
  "elk.layered.spacing.edgeEdgeBetweenLayers": "8",
  "elk.layered.nodePlacement.strategy": "NETWORK_SIMPLEX",
  // A state with many arrows grows wide enough for them to run straight.
  "elk.layered.nodePlacement.networkSimplex.nodeFlexibility.default": "NODE_SIZE",
};

const OPTIONS = {
  "elk.algorithm": "layered",
  "elk.direction": "DOWN",
  "elk.hierarchyHandling": "INCLUDE_CHILDREN",
  "elk.json.shapeCoords": "ROOT",
  "elk.json.edgeCoords": "ROOT",
  "elk.padding": "[top=14,left=14,bottom=14,right=14]",
  ...SPACING,
};

/** The most compact of a few layouts. Nodes have their state's id, and edges their arrow's index. */
export async function layOut({ states, arrows }: Graph): Promise<ElkNode> {
  const engine = new elk.default();
  const attempt = (seed: number, place: LabelPlace) =>
    engine.layout<ElkNode>({
      id: "(root)",
      layoutOptions: { ...OPTIONS, "elk.randomSeed": String(seed) },
      children: states.map(nodeOf),
      edges: arrows.map((arrow, index) => edgeOf(arrow, index, place)),
    });
  // A page has less width to spare than height.
  const cost = ({ width = 0, height = 0 }: ElkNode) => width * width * height;
  const layouts = await Promise.all(LABEL_PLACES.flatMap((place) => SEEDS.map((seed) => attempt(seed, place))));
  return layouts.reduce((best, next) => (cost(next) < cost(best) ? next : best));
}

function nodeOf({ id, name, children, isInitial }: State): ElkNode {
  const title = widthOf(name, TYPE.state * 1.1) + (isInitial ? 38 : 22);
  if (children.length === 0) return { id, width: title, height: 40 };
  // Arrows come into a group all along its top, so its title stands beside its states.
  const layoutOptions = { ...SPACING, "elk.padding": `[top=12,left=${title},bottom=12,right=12]` };
  return { id, layoutOptions, children: children.map(nodeOf) };
}

/** A return is laid out backwards, so that the diagram reads downwards in the order of the source. */
function edgeOf({ from, to, isReturn, lines }: Arrow, index: number, place: LabelPlace): ElkExtendedEdge {
  const width = Math.max(0, ...lines.map(({ text }) => widthOf(text, TYPE.label))) + 6;
  const layoutOptions = {
    "elk.edgeLabels.inline": "true",
    "elk.layered.edgeLabels.centerLabelPlacementStrategy": isReturn || place === "bottom" ? "HEAD_LAYER" : "TAIL_LAYER",
  };
  const label = { text: "label", width, height: lines.length * TYPE.lineHeight + 5, layoutOptions };
  const [upper, lower] = isReturn ? [to, from] : [from, to];
  return { id: String(index), sources: [upper], targets: [lower], labels: lines.length > 0 ? [label] : [] };
}

const WIDTHS = [
  [/[ijl]/, 0.23],
  [/[ftrI.[\] ]/, 0.3],
  [/[mwMW]/, 0.84],
  [/[A-Z]/, 0.7],
  [/[cksvxyz]/, 0.5],
] as const;

function widthOf(text: string, size: number): number {
  const ems = [...text].map((letter) => WIDTHS.find(([letters]) => letters.test(letter))?.[1] ?? 0.56);
  return Math.ceil(ems.reduce((sum, em) => sum + em, 0) * size);
}
