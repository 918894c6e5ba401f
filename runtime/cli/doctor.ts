// `pi-reactor doctor`: why the bot might be silent, and what to do about it.
import { plural } from "../../visualizations/figures.ts";
import { paint } from "../../visualizations/paint.ts";
import { printable } from "../../visualizations/printable.ts";
import { hasCode, messageOf } from "../config/error.ts";
import { examine, type Finding } from "./doctor-checks.ts";
import { printJson } from "./output.ts";
import type { StoreFlags } from "./stored-session.ts";
import { hanging } from "./table.ts";
import { withServices } from "./with-services.ts";

const MARKS = { ok: ["green", "✓"], note: ["dim", "·"], warning: ["yellow", "!"], problem: ["red", "✗"] } as const;

/** Exits with 1 if it finds a problem. Warnings leave it at 0. */
export async function doctor(flags: StoreFlags & { readonly json?: boolean }): Promise<number> {
  const warnings: Finding[] = [];
  const warn = (text: string) => warnings.push({ topic: "Configuration", status: "warning", text });
  const found = await withServices(flags, warn, (services) => examine(services, flags.agent)).catch((error) => {
    const isConfig = hasCode(error, "invalid_config");
    return [{ topic: isConfig ? "Configuration" : "State", status: "problem", text: messageOf(error) } as const];
  });
  const findings: Finding[] = [...found.slice(0, 1), ...warnings, ...found.slice(1)];
  const counted = (wanted: Finding["status"]) => findings.filter(({ status }) => status === wanted).length;
  if (flags.json) printJson(findings);
  else {
    for (const [index, finding] of findings.entries()) print(finding, findings[index - 1]);
    const summary = `${plural(counted("problem"), "problem")} and ${plural(counted("warning"), "warning")}.`;
    console.log(`\n${counted("problem") + counted("warning") > 0 ? summary : "All is well."}`);
  }
  return counted("problem") > 0 ? 1 : 0;
}

function print({ topic, status, text, remedy }: Finding, previous: Finding | undefined): void {
  const [colour, mark] = MARKS[status];
  if (topic !== previous?.topic) console.log(paint("bold", printable(topic)));
  console.log(hanging(`  ${paint(colour, mark)} `, printable(text)));
  if (remedy) console.log(hanging("    ", paint("dim", printable(remedy))));
}
