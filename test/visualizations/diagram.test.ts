import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { createMachine } from "xstate";
import { sessionMachine } from "../../machines/index.ts";
import { graphOf } from "../../visualizations/diagram/graph.ts";
import { diagramOf } from "../../visualizations/diagram/svg.ts";

test("the committed diagram is that of the chart as it is now", async () => {
  const committed = readFileSync(new URL("../../visualizations/session.svg", import.meta.url), "utf8");
  expect(committed === (await diagramOf(sessionMachine)), 'Run "npm run diagrams".').toBe(true);
});

test("transitions between two states share an arrow, and those that go nowhere have none", async () => {
  const machine = createMachine({
    initial: "a",
    states: {
      a: { description: "<1 & 2>", on: { go: [{ guard: "isReady", target: "b" }], skip: "b", note: {} } },
      b: { after: { 0: { guard: "isManualCompaction", target: "a" }, 500: "a" } },
    },
  });
  const arrows = graphOf(machine).arrows.map(({ lines, ...ends }) => ({
    ...ends,
    label: lines.map(({ text }) => text),
  }));
  expect(arrows).toEqual([
    { from: "a", to: "b", isReturn: false, label: ["go", "[isReady]", "skip"] },
    { from: "b", to: "a", isReturn: true, label: ["[isManual", "Compaction]", "after 500"] },
  ]);
  expect(await diagramOf(machine)).toContain("<title>&#60;1 &#38; 2&#62;</title>");
});
