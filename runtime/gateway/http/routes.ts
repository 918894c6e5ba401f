// What the token gives access to. Its holder is the host's equal, and may address any session.
import type { IncomingMessage } from "node:http";
import { concat, from, map, merge, type Observable, of } from "rxjs";
import { z } from "zod";
import { THINK_LEVELS } from "../../../machines/failure.ts";
import { defaultAgentOf } from "../../config/agent-settings.ts";
import { messageOf, ReactorError } from "../../config/error.ts";
import { problemsOf, showProblem } from "../../config/problem.ts";
import { readBody } from "../../net/request-body.ts";
import type { GatewayControl } from "../../tools/gateway.ts";
import type { Runtimes } from "../runtimes.ts";
import { type ServerEvent, streamEvents } from "./event-stream.ts";
import type { Exchange, Routes } from "./server.ts";

/** Room for the largest image that a run takes, in base64. */
const MAX_BODY_BYTES = 32 * 2 ** 20;
const DEFAULT_HISTORY = 50;

const name = z.string().min(1).max(1000).optional();

const messageSchema = z.strictObject({
  text: z.string().default(""),
  messageId: name,
  files: z.array(z.object({ name: z.string(), data: z.string(), mimeType: z.string().optional() })).optional(),
  images: z.array(z.object({ data: z.string(), mimeType: z.string() })).optional(),
  model: name,
  thinkLevel: z.enum(THINK_LEVELS).optional(),
  timeoutMs: z.number().positive().optional(),
  senderId: name,
  senderName: name,
  senderIsOwner: z.boolean().optional(),
  context: z.unknown().optional(),
});

const named = (event: string, data$: Observable<unknown>) => data$.pipe(map((data): ServerEvent => [event, data]));

export function routesFor(runtimes: Runtimes, { status, reload }: GatewayControl): Routes {
  const agentId = () => defaultAgentOf(runtimes.current.config) ?? "main";
  const sessionOf = (key: string) => runtimes.current.agent(agentId()).session(key);

  const routes: Record<string, (exchange: Exchange) => unknown> = {
    /** The run does not depend on the connection. Sending its `messageId` again streams it from its first reply. */
    async "POST /sessions/:key/messages"({ request, response, key }) {
      const { text, ...options } = await readMessage(request);
      const run = sessionOf(key).send(text, options);
      await run.accepted;
      const underWay = merge(named("notice", run.notices$), named("reply", run.replies$));
      const accepted = named("accepted", of({ runId: run.id }));
      streamEvents(response, concat(accepted, underWay, named("result", from(run.result))));
    },

    "GET /sessions/:key/replies"({ response, key }) {
      const open = named("open", of({ sessionKey: key }));
      streamEvents(response, concat(open, named("reply", sessionOf(key).replies$)));
    },

    "GET /sessions/:key/history": ({ key, query }) =>
      sessionOf(key).history({
        before: query.get("before") ?? undefined,
        limit: Number(query.get("limit") ?? DEFAULT_HISTORY),
      }),

    "POST /sessions/:key/abort": ({ key }) => runtimes.abort(key, agentId()).then(() => ({})),

    "GET /status": status,

    "POST /reload": () => reload().then(status),
  };
  return new Map(Object.entries(routes));
}

async function readMessage(request: IncomingMessage): Promise<z.output<typeof messageSchema>> {
  const body = await readBody(request, MAX_BODY_BYTES);
  if (!body) throw new ReactorError("too_large", `The body is over the limit of ${MAX_BODY_BYTES} bytes.`);
  let json: unknown;
  try {
    json = JSON.parse(body.toString());
  } catch (error) {
    throw new ReactorError("bad_request", `The body is not JSON: ${messageOf(error)}`);
  }
  const { data, error } = messageSchema.safeParse(json);
  if (data) return data;
  const problems = problemsOf(error.issues.slice(0, 5)).map(showProblem).join("; ");
  throw new ReactorError("bad_request", `Expected a message such as {"text":"Hello"}. ${problems.slice(0, 1000)}`);
}
