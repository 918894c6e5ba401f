export { answerMachine } from "./answer/chart.ts";
export type { AnswerContext, AnswerEvent, Plan, Recovery } from "./answer/context.ts";
export type { Candidate, Route } from "./answer/route.ts";
export { deliveryMachine } from "./delivery/chart.ts";
export type { Ending } from "./ending.ts";
export { FAILURE_REASONS, type Failure, type FailureReason, THINK_LEVELS, type ThinkLevel } from "./failure.ts";
export { runMachine } from "./run/chart.ts";
export { type SessionSnapshot, sessionMachine } from "./session/chart.ts";
export { type SessionState, stateOf } from "./state.ts";
