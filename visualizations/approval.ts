import { escapedJson } from "../streams/escaped-json.ts";
import { printableLine } from "./printable.ts";

export interface WaitingCall {
  readonly id: string;
  readonly callId: string;
  readonly runId: string;
  readonly sessionKey: string;
  readonly tool: string;
  readonly args: unknown;
}

/** All of the arguments, with nothing in them that a terminal would hide or obey. */
export function describeCall({ tool, sessionKey, args }: WaitingCall): string {
  const shown = escapedJson(args ?? {}, /[^\P{Cc}\n]|[\p{Cf}\p{Zl}\p{Zp}]/gu, 2);
  return `${printableLine(tool)} waits for approval in the session ${printableLine(sessionKey)}:\n${shown}`;
}
