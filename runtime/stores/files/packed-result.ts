// A result repeats its run's replies. They are stored already, so the stored result only points at them.
import { isDeepStrictEqual } from "node:util";
import type { RunReply, RunResult } from "../run.ts";

/** A number stands for the run's stored reply with that `seq`. */
export type PackedResult = Omit<RunResult, "payloads"> & { readonly payloads: readonly (RunReply | number)[] };

export function packResult(result: RunResult, stored: ReadonlyMap<number, RunReply>): PackedResult {
  const pack = (reply: RunReply) => (isDeepStrictEqual(stored.get(reply.seq), reply) ? reply.seq : reply);
  return { ...result, payloads: result.payloads.map(pack) };
}

export function unpackResult(result: PackedResult, stored: ReadonlyMap<number, RunReply>): RunResult {
  const unpack = (reply: RunReply | number) => (typeof reply === "number" ? (stored.get(reply) ?? []) : reply);
  return { ...result, payloads: result.payloads.flatMap(unpack) };
}
