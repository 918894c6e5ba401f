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
  const escaped = (sign: string) =>
    sign.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  const shown = JSON.stringify(args ?? {}, null, 2).replace(/[^\P{Cc}\n]|[\p{Cf}\p{Zl}\p{Zp}]/gu, escaped);
  return `${printableLine(tool)} waits for approval in the session ${printableLine(sessionKey)}:\n${shown}`;
}
