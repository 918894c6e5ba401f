// `npm run diagrams`: draws the charts again, after a change to one.
import { writeFile } from "node:fs/promises";
import { CHARTS } from "../charts.ts";
import { diagramOf } from "./svg.ts";

for (const chart of CHARTS) await writeFile(`visualizations/${chart.id}.svg`, await diagramOf(chart));
