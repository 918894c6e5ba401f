// What the token gives access to. Its holder is the host's equal, and may address any session.
import { concat, from, map, merge, type Observable, of } from "rxjs";
import { z } from "zod";
import { THINK_LEVELS } from "../../../machines/failure.ts";
import { defaultAgentOf } from "../../config/agent-settings.ts";
import { messageOf } from "../../config/error.ts";
import { checked, readJson } from "../../http/body.ts";
import { eventOf, eventStream } from "../../http/event-stream.ts";
import type { ServedRuntime } from "../../http/exchange.ts";
import { chatRoutes, type Endpoint } from "../../http/handler.ts";
import type { Sender } from "../../http/sender.ts";
import type { GatewayControl } from "../../tools/gateway.ts";
import type { Runtimes } from "../runtimes.ts";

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

const named = (name: string, data$: Observable<unknown>) => data$.pipe(map((data) => eventOf(data, name)));

export function routesFor(
  runtimes: Runtimes,
  { status, reload }: GatewayControl,
  report: (text: string) => void,
): Record<string, Endpoint> {
  const agentId = () => defaultAgentOf(runtimes.current.config) ?? "main";
  const sessionOf = (key: string) => runtimes.current.agent(agentId()).session(key);

  const current: ServedRuntime = {
    agent: (id) => runtimes.current.agent(id),
    decide: (id, decision) => runtimes.current.decide(id, decision),
    redact: (text) => runtimes.current.redact(text),
    sessions: () => runtimes.current.sessions(),
  };

  /** The server has checked the token. */
  const owner = (): Sender => ({
    senderId: "owner",
    senderIsOwner: true,
    agents: [...new Set([agentId(), ...runtimes.current.config.agents.list.map(({ id }) => id)])],
    mayDecide: true,
    showReasoning: true,
    showTools: true,
  });

  return {
    /** The run does not depend on the connection. Sending its `messageId` again streams it from its first reply. */
    async "POST /sessions/:key/messages"({ request, id }) {
      const { text, ...options } = checked(
        messageSchema,
        await readJson(request),
        'a message such as {"text":"Hello"}',
      );
      const run = sessionOf(id).send(text, options);
      await run.accepted;
      const underWay = merge(named("notice", run.notices$), named("reply", run.replies$));
      const accepted = named("accepted", of({ runId: run.id }));
      return eventStream(concat(accepted, underWay, named("result", from(run.result))), request.signal);
    },

    async "GET /sessions/:key/replies"({ request, id }) {
      const open = named("open", of({ sessionKey: id }));
      return eventStream(concat(open, named("reply", sessionOf(id).replies$)), request.signal);
    },

    async "GET /sessions/:key/history"({ id, query }) {
      const page = { before: query.get("before") ?? undefined, limit: Number(query.get("limit") ?? DEFAULT_HISTORY) };
      return Response.json(await sessionOf(id).history(page));
    },

    "POST /sessions/:key/abort": ({ id }) => runtimes.abort(id, agentId()).then(() => Response.json({})),

    "GET /status": async () => Response.json(status()),

    "POST /reload": () => reload().then(() => Response.json(status())),

    ...chatRoutes(current, {
      authenticate: owner,
      maxOpenPerSender: Infinity,
      onError: (error) => report(`An HTTP request failed: ${messageOf(error)}`),
    }),
  };
}
