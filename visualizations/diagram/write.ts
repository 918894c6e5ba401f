// `npm run diagrams`: draws the session chart again, after a change to it.
import { writeFile } from "node:fs/promises";
import { sessionMachine } from "../../machines/index.ts";
import { diagramOf } from "./svg.ts";

await writeFile("visualizations/session.svg", await diagramOf(sessionMachine));
