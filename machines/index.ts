export { FAILURE_REASONS, type Failure, type FailureReason, THINK_LEVELS, type ThinkLevel } from "./failure.ts";
export type { Candidate, Route } from "./route.ts";
export type { Ending, Plan, Recovery, RunState, SessionEvent } from "./run-state.ts";
export { type SessionSnapshot, type SessionState, sessionMachine, stateOf } from "./session.ts";
