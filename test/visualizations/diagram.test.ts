import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { and, createMachine, not } from "xstate";
import { CHARTS } from "../../visualizations/charts.ts";
import { graphOf } from "../../visualizations/diagram/graph.ts";
import { diagramOf } from "../../visualizations/diagram/svg.ts";

test.for(CHARTS.map((chart) => [chart.id, chart] as const))(
  "the committed diagram of the %s chart is of the chart as it is now, and has all its states",
  { timeout: 120_000 },
  async ([id, chart]) => {
    const committed = readFileSync(new URL(`../../visualizations/${id}.svg`, import.meta.url), "utf8");
    expect(committed === (await diagramOf(chart)), 'Run "npm run diagrams".').toBe(true);
    for (const node of chart.idMap.values()) {
      if (node.parent) expect(committed).toContain(`data-state="${id}.${node.path.join(".")}"`);
    }
  },
);

test("transitions between two states share an arrow, and those that go nowhere have none", async () => {
  const machine = createMachine({
    id: "m",
    initial: "a",
    on: { reset: ".a" },
    states: {
      a: { description: "<1 & 2>", on: { go: [{ guard: "isReady", target: "b" }], skip: "b", note: {} } },
      b: {
        after: { 0: { guard: "isManualCompaction", target: "a" }, 500: "a" },
        always: { guard: and(["x", not("y")]), target: "a" },
      },
    },
  });
  const arrows = graphOf(machine).arrows.map(({ lines, ...ends }) => ({
    ...ends,
    label: lines.map(({ text }) => text),
  }));
  expect(arrows).toEqual([
    { from: "m", to: "m.a", isReturn: false, label: ["reset"] },
    { from: "m.a", to: "m.b", isReturn: false, label: ["go", "[isReady],", "skip"] },
    { from: "m.b", to: "m.a", isReturn: true, label: ["[isManual", "Compaction]", "[x and not y],", "after 500"] },
  ]);
  expect(await diagramOf(machine)).toContain("<title>&#60;1 &#38; 2&#62;</title>");
});
