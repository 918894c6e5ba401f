// One function from `Request` to `Response` for all three protocols: routing, the sender, the limits and refusals.
import { finalize } from "rxjs";
import { hasCode, ReactorError } from "../config/error.ts";
import { refuseUnknown } from "../config/unknown-options.ts";
import { agUi } from "./ag-ui/routes.ts";
import { aiSdk } from "./ai-sdk/routes.ts";
import { MAX_BODY_BYTES, readSendersJson } from "./body.ts";
import { eventStream } from "./event-stream.ts";
import type { Protocol, Route, ServedRuntime } from "./exchange.ts";
import type { Handler } from "./node-listener.ts";
import { OpenRequests } from "./open-requests.ts";
import { openAi } from "./openai/routes.ts";
import { INTERNAL, jsonRefusal, Refusal } from "./refusal.ts";
import { createRouter } from "./router.ts";
import { type Authenticate, senderOf } from "./sender.ts";

export interface HandlerOptions {
  readonly authenticate: Authenticate;
  /** What every path starts with, such as `/bot`. */
  readonly basePath?: string;
  readonly maxBodyBytes?: number;
  /** How many requests may be open at once. A stream counts until it ends. */
  readonly maxOpen?: number;
  readonly maxOpenPerSender?: number;
  /** Hears the faults that a client is told nothing about. By default they are printed. */
  readonly onError?: (error: unknown) => void;
}

const DEFAULT_LIMITS = { maxBodyBytes: MAX_BODY_BYTES, maxOpen: 10_000, maxOpenPerSender: 1000 };

export function createHandler(runtime: ServedRuntime, options: HandlerOptions): Handler {
  const route = createRouter(chatRoutes(runtime, options));
  return async (request) => {
    const url = new URL(request.url);
    try {
      const { route: serve, id } = route(request.method, url.pathname);
      return await serve({ request, id, query: url.searchParams });
    } catch (error) {
      if (error instanceof Refusal) return jsonRefusal(error);
      throw error;
    }
  };
}

/** A route that needs nothing but its request. */
export type Endpoint = (call: { request: Request; id: string; query: URLSearchParams }) => Promise<Response>;

/** The handler's routes, for a router that has others too. None of them rejects. */
export function chatRoutes(runtime: ServedRuntime, options: HandlerOptions): Record<string, Endpoint> {
  const { authenticate, basePath, onError, maxBodyBytes, ...limits } = checkedOptions(options);
  const open = new OpenRequests(limits);

  function report(error: unknown): void {
    Promise.try(onError, error).catch(() => {});
  }

  function refusalOf(error: unknown): Refusal {
    if (error instanceof Refusal) return error;
    if (hasCode(error, "closed")) return new Refusal("closed", "I am shutting down. Please try again in a moment.");
    report(error);
    return new Refusal(INTERNAL.code, INTERNAL.message);
  }

  function endpoint(protocol: Protocol, route: Route): Endpoint {
    return async (call) => {
      const { request } = call;
      try {
        const sender = await senderOf(request, authenticate, report);
        if (sender instanceof Response) return sender;
        using held = new DisposableStack();
        held.defer(open.enter(sender.senderId));
        const answer = await route({
          ...call,
          runtime,
          sender,
          report,
          json: () => readSendersJson(request, maxBodyBytes),
        });
        if (answer instanceof Response) return uncached(answer);
        const stream = held.move();
        return eventStream(answer.pipe(finalize(() => stream.dispose())), request.signal, protocol.streamHeaders);
      } catch (error) {
        return uncached(protocol.refuse(refusalOf(error)));
      }
    };
  }

  const routes = [aiSdk, agUi, openAi()].flatMap((protocol) =>
    Object.entries(protocol.routes).map(([name, route]) => [
      name.replace(" ", ` ${basePath}`),
      endpoint(protocol, route),
    ]),
  );
  return Object.fromEntries(routes);
}

function checkedOptions(options: HandlerOptions): Required<HandlerOptions> {
  const refuse = (why: string) => new ReactorError("invalid_option", why);
  if (typeof options?.authenticate !== "function") {
    throw refuse("createHandler needs authenticate: a function that names a request's sender, or refuses it.");
  }
  refuseUnknown(options, ["authenticate", "basePath", "onError", ...Object.keys(DEFAULT_LIMITS)]);
  const { authenticate, basePath = "", onError = console.error } = options;
  if (!/^(\/[\w.~-]+)*\/?$/.test(basePath)) throw refuse(`basePath must be a path such as "/bot", not "${basePath}".`);
  const limits = { ...DEFAULT_LIMITS };
  for (const name of Object.keys(limits) as (keyof typeof limits)[]) {
    limits[name] = options[name] ?? limits[name];
    if (!(limits[name] >= 1)) throw refuse(`${name} must be a number, 1 or more.`);
  }
  return { authenticate, basePath: basePath.replace(/\/$/, ""), onError, ...limits };
}

function uncached(response: Response): Response {
  response.headers.set("cache-control", "no-store");
  response.headers.set("x-content-type-options", "nosniff");
  return response;
}
