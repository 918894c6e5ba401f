// Why a request is not served, in words that its sender may read.
import { ReactorError } from "../config/error.ts";

/** Unlike other errors, its message is fit for the client. */
export class Refusal extends ReactorError {
  /** The field of the request that is at fault. */
  readonly param: string | undefined;
  readonly headers: Readonly<Record<string, string>>;

  constructor(
    code: string,
    message: string,
    { param, headers = {} }: Partial<Pick<Refusal, "param" | "headers">> = {},
  ) {
    super(code, message);
    this.param = param;
    this.headers = headers;
  }
}

export const INTERNAL = { code: "internal", message: "Something went wrong on my side. Please try again." } as const;

const STATUSES = new Map(
  Object.entries({
    401: ["unauthorized"],
    403: ["missing_token", "forbidden"],
    404: ["not_found", "model_not_found", "unknown_approval"],
    405: ["wrong_method"],
    409: ["reloading", "message_conflict"],
    413: ["too_large", "prompt_too_long"],
    415: ["wrong_content_type"],
    429: ["queue_full", "too_many_requests"],
    500: ["internal", "needs_agent"],
    503: ["aborted", "closed", "storage"],
  }).flatMap(([status, codes]) => codes.map((code) => [code, Number(status)] as const)),
);

/** Any code that is not listed is the request's fault. */
export function statusOf(code: string): number {
  return STATUSES.get(code) ?? 400;
}

export function unsupported(param: string, why: string): Refusal {
  return new Refusal("unsupported_parameter", `"${param}" is not supported: ${why}.`, { param });
}

export function jsonRefusal({ code, message, headers }: Refusal): Response {
  return Response.json({ error: { code, message } }, { status: statusOf(code), headers });
}
