import { getStateNodes } from "xstate/graph";
import { answerMachine } from "../../machines/answer/chart.ts";
import { stateOf } from "../../machines/state.ts";

export const STATE_NODES = [answerMachine.root, ...getStateNodes(answerMachine.root)];

const statesOfType = (wanted: string) =>
  STATE_NODES.filter(({ type }) => type === wanted).map(({ key }) => stateOf({ value: key }));

/** The answer chart's states, by the names that hosts see. */
export const WORKING_STATES = statesOfType("atomic");
export const FINAL_STATES = statesOfType("final");
