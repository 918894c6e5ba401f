// `pi-reactor session inspect --request`: what the model was sent.
import { paint } from "../../visualizations/paint.ts";
import { printable, printableLine } from "../../visualizations/printable.ts";
import { changeOf, describeChange, partsOf, tokensOf } from "../../visualizations/request-parts.ts";
import { ReactorError } from "../config/error.ts";
import type { KeptRequest } from "../diagnostics/request-log.ts";
import { localTime, printJson } from "./output.ts";
import { printTable } from "./table.ts";

/** `name` is a request's number, or the id of a run or the start of that. `true` is the last request. */
export function printRequest(kept: readonly KeptRequest[], name: string | true, asJson = false): void {
  const request = findRequest(kept, name);
  const earlier = kept.findLast(({ number, purpose }) => number < request.number && purpose === request.purpose);
  const parts = partsOf(request.body);
  const change = earlier && changeOf(partsOf(earlier.body), parts);
  if (asJson) {
    printJson({ ...request, body: JSON.parse(request.body), parts, change });
    return;
  }

  const { number, provider, model, profileId, purpose, runId, at, url } = request;
  const lines = [
    `Request ${number} (${keptRange(kept)}), for the ${purpose} of run ${runId}, at ${localTime(at)}`,
    `${provider}/${model} as ${profileId}: POST ${url}`,
  ];
  console.log(lines.map(printableLine).join("\n"));
  for (const { kind, name, text } of parts) {
    console.log(
      `\n${paint("bold", printableLine(`── ${kind === name ? kind : `${kind}: ${name}`}`))}\n${printable(text)}`,
    );
  }
  console.log();
  const rows = [...Map.groupBy(parts.slice(1), ({ kind }) => kind), ["total", parts.slice(1)] as const].map(
    ([kind, some]) => [kind, String(some.length), tokensOf(some).toLocaleString("en")],
  );
  printTable([["PART", "COUNT", "~TOKENS"], ...rows], ["COUNT", "~TOKENS"]);
  if (!change) return;
  console.log(`\n${printableLine(describeChange(change, parts))}`);
  const { broken } = change;
  if (broken)
    console.log(
      `  was: ${printableLine(broken.lead + broken.before)}\n  now: ${printableLine(broken.lead + broken.after)}`,
    );
}

function findRequest(kept: readonly KeptRequest[], name: string | true): KeptRequest {
  if (kept.length === 0) {
    const remedy = 'Set "logging.requests" to true in the configuration, and send it a message.';
    throw new ReactorError("invalid_argument", `No request of this session is kept. ${remedy}`);
  }
  if (name === true) return kept.at(-1) as KeptRequest;
  // A run's id may start with digits too, but not with as few as a request's number has.
  const found = /^\d{1,7}$/.test(name)
    ? kept.find(({ number }) => number === Number(name))
    : kept.findLast(({ runId }) => name && runId.startsWith(name));
  if (found) return found;
  const remedy = `Give a number (${keptRange(kept)}), or a run's id.`;
  throw new ReactorError("invalid_argument", `No request "${name}" is kept. ${remedy}`);
}

const keptRange = (kept: readonly KeptRequest[]) => `${kept[0]?.number} to ${kept.at(-1)?.number} are kept`;
