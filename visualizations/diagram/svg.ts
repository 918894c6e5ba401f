import type { ElkExtendedEdge, ElkNode, ElkPoint, ElkShape } from "elkjs";
import type { AnyStateMachine } from "xstate";
import { type Arrow, graphOf, type State } from "./graph.ts";
import { layOut, TYPE } from "./layout.ts";

const CORNER = 7;
const HEAD = { length: 7, halfWidth: 3.5 };

const palette = (paper: string, group: string, box: string, line: string, ink: string, guard: string) => `
.paper{fill:${paper}} .group>rect{fill:${group};stroke:${line};stroke-opacity:.5} .state>rect{fill:${box};stroke:${line}}
.final>rect{stroke-width:3} .any>rect{fill:none;stroke:${line};stroke-dasharray:2 4}
text,circle{fill:${ink}} .guard{fill:${guard}} .line{stroke:${line}} .head{fill:${line}} .label>rect{fill:${group}} .outer>rect{fill:${paper}}`;

/** It brings its own background, so it is legible even where the page's theme is not the system's. */
const STYLE = `${palette("#ffffff", "#f6f8fa", "#ffffff", "#818b98", "#1f2328", "#0757ba")}
@media (prefers-color-scheme:dark){${palette("#0d1117", "#151b23", "#262f3c", "#717b88", "#e6edf3", "#79b8ff")}}
`;

/** A machine's diagram. The inspector lights it by its `data-chart`, `data-state`, `data-from` and `data-to` attributes. */
export async function diagramOf(machine: AnyStateMachine): Promise<string> {
  const graph = graphOf(machine);
  const root = await layOut(graph);
  const [width, height] = [round(root.width), round(root.height)];
  const edges = new Map(root.edges?.map((edge) => [edge.id, edge]));
  const isOuter = ({ from, to }: Arrow) => graph.states.some(({ id }) => id === from || id === to);
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" height="${height}" role="img"`,
    ` aria-label="The ${escaped(machine.id)} statechart" data-chart="${escaped(machine.id)}" text-anchor="middle"`,
    ` font-family="Helvetica,Arial,'Liberation Sans',sans-serif">`,
    `<style>${STYLE}</style>`,
    `<rect class="paper" width="${width}" height="${height}" rx="10"/>`,
    ...graph.states.map((state) => drawState(state, root)),
    ...graph.arrows.map((arrow, index) => drawArrow(arrow, edges.get(String(index)), isOuter(arrow))),
    "</svg>\n",
  ].join("\n");
}

function drawState({ id, name, kind, description, isInitial, children }: State, parent: ElkNode): string {
  const node = parent.children?.find((child) => child.id === id);
  if (!node) throw new Error(`The state ${id} was not laid out.`);
  const { x, y, width, height } = boxOf(node);
  const isGroup = kind === "group";
  const place = isGroup
    ? `x="${x + (isInitial ? 26 : 12)}" y="${y + 26.5}" text-anchor="start"`
    : `x="${round(x + width / 2 + (isInitial ? 7 : 0))}" y="${y + height / 2 + 6.5}"`;
  return [
    `<g class="${kind === "final" ? "state final" : kind}" data-state="${escaped(id)}">`,
    description ? `<title>${escaped(description)}</title>` : "",
    rect(node, kind === "final" ? height / 2 : 8),
    isInitial ? `<circle cx="${x + 15}" cy="${y + 20}" r="3.5"/>` : "",
    `<text ${place} font-size="${TYPE.state}" font-weight="600">${escaped(name)}</text>`,
    ...children.map((child) => `\n${drawState(child, node)}`),
    "</g>",
  ].join("");
}

function drawArrow({ from, to, isReturn, lines }: Arrow, edge: ElkExtendedEdge | undefined, isOuter: boolean): string {
  const [section] = edge?.sections ?? [];
  if (!section) throw new Error(`The arrow from ${from} to ${to} was not laid out.`);
  const { startPoint, endPoint, bendPoints = [] } = section;
  const [start, bends, end] = isReturn
    ? [endPoint, bendPoints.toReversed(), startPoint]
    : [startPoint, bendPoints, endPoint];
  const corners = bends.map((bend, index) => {
    const [before, after] = [bends[index - 1] ?? start, bends[index + 1] ?? end];
    const radius = Math.min(CORNER, distance(before, bend) / 2, distance(bend, after) / 2);
    return `L${point(toward(bend, before, radius))}Q${point(bend)} ${point(toward(bend, after, radius))}`;
  });
  const neck = toward(end, bends.at(-1) ?? start, HEAD.length);
  const wing = (side: number) => {
    const spread = (side * HEAD.halfWidth) / HEAD.length;
    return point({ x: neck.x + (end.y - neck.y) * spread, y: neck.y - (end.x - neck.x) * spread });
  };
  const labels = (edge?.labels ?? []).map((label) => {
    const { x, y, width } = boxOf(label);
    const texts = lines.map(({ text, isGuard }, index) => {
      const place = `x="${round(x + width / 2)}" y="${y + (index + 1) * TYPE.lineHeight - 1}"`;
      return `<text ${place}${isGuard ? ' class="guard"' : ""}>${escaped(text)}</text>`;
    });
    return `<g class="label${isOuter ? " outer" : ""}" font-size="${TYPE.label}">${rect(label, 4)}${texts.join("")}</g>`;
  });
  return [
    `<g class="arrow" data-from="${escaped(from)}" data-to="${escaped(to)}">`,
    `<path class="line" fill="none"${isReturn ? ' stroke-dasharray="4 3"' : ""} d="M${point(start)}${corners.join("")}L${point(neck)}"/>`,
    `<path class="head" d="M${point(end)}L${wing(1)}L${wing(-1)}Z"/>`,
    ...labels,
    "</g>",
  ].join("");
}

function boxOf({ x, y, width, height }: ElkShape) {
  return { x: round(x), y: round(y), width: round(width), height: round(height) };
}

function rect(shape: ElkShape, radius: number): string {
  const { x, y, width, height } = boxOf(shape);
  return `<rect x="${x}" y="${y}" width="${width}" height="${height}" rx="${radius}"/>`;
}

function toward(from: ElkPoint, to: ElkPoint, length: number): ElkPoint {
  const share = length / (distance(from, to) || 1);
  return { x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share };
}

const distance = (a: ElkPoint, b: ElkPoint) => Math.hypot(a.x - b.x, a.y - b.y);
const round = (value = 0) => Math.round(value * 2) / 2;
const point = ({ x, y }: ElkPoint) => `${round(x)} ${round(y)}`;
const escaped = (text: string) => text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
