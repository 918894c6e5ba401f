import { randomBytes } from "node:crypto";
import type { ServerResponse } from "node:http";
import { setImmediate, setTimeout } from "node:timers/promises";
import type { Block, Completion, Format } from "./formats/format.ts";
import type { ScriptedAnswer, ScriptedError, ScriptedRequest } from "./script.ts";

/** Acts out one answer on a response. It stops early if the client hangs up. */
export async function play(answer: ScriptedAnswer, request: ScriptedRequest, format: Format, response: ServerResponse) {
  const { error, end, delayMs, pingMs } = answer;
  if (answer.gate) await Promise.allSettled([answer.gate]);
  const completion = completionOf(answer, request);

  if (completion.blocks.length === 0 || !request.stream) {
    if (error && (error.status >= 300 || error.body || !request.stream)) return sendError(response, format, error);
    if (end === "cut") return void response.destroy();
    if (end === "stall" && pingMs === undefined) return;
    if (!request.stream) return sendJson(response, 200, format.whole(completion));
  }

  const events = format.events(completion);
  response.writeHead(200, { "content-type": "text/event-stream; charset=utf-8", "cache-control": "no-cache" });
  let unsent = events.start();
  const flush = () => {
    const written = new Promise((resolve) => response.write(unsent, resolve));
    unsent = "";
    return written;
  };

  for (const [index, block] of completion.blocks.entries()) {
    unsent += events.open(block, index);
    for (const text of block.deltas) {
      if (delayMs !== undefined) {
        void flush();
        await (delayMs > 0 ? setTimeout(delayMs, undefined, { ref: false }) : setImmediate());
        if (response.destroyed) return;
      }
      unsent += events.delta(block, index, text);
    }
    if (!(error || end) || index < completion.blocks.length - 1) unsent += events.close(block, index);
  }

  if (answer.hold) await Promise.allSettled([flush(), answer.hold]);
  if (response.destroyed) return;
  if (error) return void response.end(unsent + events.error(error));
  if (end === undefined) return void response.end(unsent + events.finish());
  if (end === "close") return void response.end(unsent);
  await flush();
  if (end === "cut") return void response.destroy();
  if (pingMs !== undefined && !response.destroyed) {
    const pings = setInterval(() => response.write(format.ping), pingMs);
    response.once("close", () => clearInterval(pings));
  }
}

export function sendError(response: ServerResponse, format: Format, error: ScriptedError): void {
  const body = error.body ?? format.errorBody({ message: `Scripted error ${error.status}.`, ...error });
  sendJson(response, error.status, body, error.headers);
}

function sendJson(response: ServerResponse, status: number, body: unknown, headers?: ScriptedError["headers"]): void {
  response.writeHead(status, { "content-type": "application/json", ...headers });
  response.end(typeof body === "string" ? body : JSON.stringify(body));
}

function completionOf(answer: ScriptedAnswer, request: ScriptedRequest): Completion {
  const { toolCalls = [], deltaSize = 20, finish = "stop" } = answer;
  if (!Number.isInteger(deltaSize) || deltaSize < 1) throw new RangeError("deltaSize must be a whole number above 0.");
  const delta = new RegExp(`.{1,${deltaSize}}`, "gsu");
  const split = (text: string | readonly string[]) => (typeof text === "string" ? (text.match(delta) ?? []) : text);

  const id = randomBytes(8).toString("hex");
  const blocks: Block[] = [];
  if (answer.reasoning) blocks.push({ type: "reasoning", deltas: split(answer.reasoning) });
  if (answer.text) blocks.push({ type: "text", deltas: split(answer.text) });
  for (const [index, call] of toolCalls.entries()) {
    const json = typeof call.arguments === "string" ? call.arguments : JSON.stringify(call.arguments ?? {});
    blocks.push({ type: "tool", id: call.id ?? `call_${id}_${index}`, name: call.name, deltas: split(json) });
  }

  const characters = blocks.flatMap((block) => block.deltas).reduce((sum, text) => sum + text.length, 0);
  return {
    id,
    model: request.model,
    blocks,
    finish: finish === "stop" && toolCalls.length > 0 ? "tools" : finish,
    usage: { input: request.tokens, output: Math.ceil(characters / 4), cacheRead: 0, cacheWrite: 0, ...answer.usage },
  };
}
