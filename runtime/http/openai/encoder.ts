// An answer as a chat completion, whole or in chunks.
import { concat, lastValueFrom, map, type Observable, of, toArray } from "rxjs";
import type { Usage } from "../../stores/run.ts";
import { type AnswerEnd, type AnswerEvent, isEnd } from "../answer-event.ts";
import type { Answer } from "../answer-stream.ts";
import { eventOf } from "../event-stream.ts";
import { type Refusal, statusOf } from "../refusal.ts";
import type { CompletionRequest } from "./request.ts";
import { wantsJson } from "./response-format.ts";

type Failure = Pick<Refusal, "code" | "message"> & Partial<Pick<Refusal, "param" | "headers">>;

/** Of runs that fail. With any other code, the fault lies beyond this server: 502. */
const STATUSES: Readonly<Record<string, number>> = {
  context_overflow: 400,
  content_filter: 400,
  invalid_request: 400,
  call_refused: 403,
  awaiting_approval: 409,
  aborted: 409,
  rate_limit: 429,
  internal: 500,
  interrupted: 503,
  timeout: 504,
  deadline: 504,
};

export function errorResponse(failure: Failure, status = statusOf(failure.code)): Response {
  // The client sends a 409 again by itself, which cannot help.
  const headers = { ...(status === 409 && { "x-should-retry": "false" }), ...failure.headers };
  return Response.json(errorOf(failure, status), { status, headers });
}

function errorOf({ code, message, param }: Failure, status: number): object {
  const type = status >= 500 ? "server_error" : status === 429 ? "rate_limit_error" : "invalid_request_error";
  return { error: { message, type, param: param ?? null, code } };
}

function failureOf(end: Exclude<AnswerEnd, { type: "answered" }>): [Failure, status: number] {
  const { code, message } = {
    aborted: { code: "aborted", message: "The answer was stopped." },
    waiting: { code: "awaiting_approval", message: "This needs someone's approval, which cannot be given here." },
    failed: end as Failure,
  }[end.type];
  // The runtime has tried what could be tried, and another run might repeat what a tool did.
  return [{ code, message, headers: { "x-should-retry": "false" } }, STATUSES[code] ?? 502];
}

export async function completion(request: CompletionRequest, { runId, events$ }: Answer): Promise<Response> {
  const events = await lastValueFrom(events$.pipe(toArray()));
  const end = events.at(-1) as AnswerEnd;
  if (end.type !== "answered") return errorResponse(...failureOf(end));
  const content = events.map(contentReader(request)).join("");
  const reasoning = events.map((event) => (event.type === "reasoning" ? event.text : "")).join("");
  const message = { role: "assistant", content, refusal: null, ...(reasoning && { reasoning_content: reasoning }) };
  const choices = [{ index: 0, message, logprobs: null, finish_reason: "stop" }];
  return Response.json({ ...headOf(request, runId, "chat.completion"), choices, usage: usageOf(end.usage) });
}

export function completionChunks(request: CompletionRequest, { runId, events$ }: Answer): Observable<string> {
  const head = headOf(request, runId, "chat.completion.chunk");
  const contentOf = contentReader(request);
  const chunk = (delta: object, finish_reason: "stop" | null = null) =>
    eventOf({ ...head, choices: [{ index: 0, delta, finish_reason }] });

  function encode(event: AnswerEvent): string {
    if (event.type === "reasoning") return chunk({ reasoning_content: event.text });
    const content = contentOf(event);
    const text = content && chunk({ content });
    if (!isEnd(event)) return text;
    if (event.type !== "answered") return eventOf(errorOf(...failureOf(event)));
    const usage = request.stream_options?.include_usage
      ? eventOf({ ...head, choices: [], usage: usageOf(event.usage) })
      : "";
    return text + chunk({}, "stop") + usage;
  }

  return concat(of(chunk({ role: "assistant", content: "" })), events$.pipe(map(encode)), of("data: [DONE]\n\n"));
}

/** Returns a function from an event to what it adds to the content. Files and notices follow the text. */
function contentReader(request: CompletionRequest): (event: AnswerEvent) => string {
  let notes = "";
  return (event) => {
    if (event.type === "text") return event.text;
    if (event.type === "notice") notes += `\n\n${event.text}`;
    if (event.type === "file")
      notes += `\n\n${event.url.startsWith("data:") ? `${event.name} cannot be sent here.` : event.url}`;
    return event.type === "answered" && !wantsJson(request) ? notes : "";
  };
}

function headOf({ model }: CompletionRequest, runId: string, object: string): object {
  return { id: `chatcmpl-${runId}`, object, created: Math.floor(Date.now() / 1000), model };
}

function usageOf({ input = 0, output = 0, cacheRead = 0, cacheWrite = 0 }: Partial<Usage> = {}): object {
  const prompt = input + cacheRead + cacheWrite;
  return {
    prompt_tokens: prompt,
    completion_tokens: output,
    total_tokens: prompt + output,
    prompt_tokens_details: { cached_tokens: cacheRead },
  };
}
