import type { AnyStateMachine } from "xstate";
import { answerMachine } from "../../../machines/answer/chart.ts";
import { deliveryMachine } from "../../../machines/delivery/chart.ts";
import type { Charts } from "../../api.ts";
import { ReactorError } from "../../config/error.ts";
import { refuseUnknown } from "../../config/unknown-options.ts";

const OWN: Record<string, AnyStateMachine> = { answer: answerMachine, delivery: deliveryMachine };

/** Throws unless each is our chart with guards and delays that it has. A misspelt guard would guard nothing. */
export function checkCharts(charts: Charts = {}): Charts {
  refuseUnknown(charts, Object.keys(OWN), "charts");
  for (const [name, own] of Object.entries(OWN)) {
    const given: AnyStateMachine | undefined = charts[name as keyof Charts];
    if (given === undefined) continue;
    if (given?.config !== own.config) {
      throw new ReactorError("invalid_option", `charts.${name} must be made by ${name}Machine.provide().`);
    }
    for (const kind of ["guards", "delays"] as const) {
      refuseUnknown(given.implementations[kind], Object.keys(own.implementations[kind]), `charts.${name}.${kind}`);
    }
  }
  return charts;
}
