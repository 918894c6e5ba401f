import { getStateNodes } from "xstate/graph";
import { type SessionState, sessionMachine } from "../../machines/index.ts";

export const STATE_NODES = [sessionMachine.root, ...getStateNodes(sessionMachine.root)];

export const LEAF_STATES = STATE_NODES.filter(({ type }) => type === "atomic").map(({ key }) => key as SessionState);
