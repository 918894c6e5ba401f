// A request's body, read up to a limit and checked.
import type { z } from "zod";
import { messageOf } from "../config/error.ts";
import { problemsOf, showProblem } from "../config/problem.ts";
import { Refusal } from "./refusal.ts";

/** Room for the largest file that a run takes, in base64. */
export const MAX_BODY_BYTES = 32 * 2 ** 20;

export async function readJson({ headers, body }: Request, maxBytes = MAX_BODY_BYTES): Promise<unknown> {
  // Any site can have a browser post a form with its user's cookies, but only one that CORS allows can post JSON.
  if (headers.has("origin") && !/^application\/json\b/i.test(headers.get("content-type") ?? "")) {
    throw new Refusal("wrong_content_type", "Send the body as application/json.");
  }
  const tooLarge = () => new Refusal("too_large", `The body is over the limit of ${maxBytes} bytes.`);
  if (Number(headers.get("content-length")) > maxBytes) throw tooLarge();
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    // Some servers hang up when a body is cancelled, and then the sender cannot read the refusal.
    for await (const chunk of body?.values({ preventCancel: true }) ?? []) {
      size += chunk.length;
      if (size > maxBytes) throw tooLarge();
      chunks.push(chunk);
    }
    return JSON.parse(new TextDecoder().decode(Buffer.concat(chunks)));
  } catch (error) {
    throw error instanceof Refusal ? error : new Refusal("bad_request", `The body is not JSON: ${messageOf(error)}`);
  }
}

/** `expected` finishes the sentence "Expected …". */
export function checked<Schema extends z.ZodType>(schema: Schema, value: unknown, expected: string): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const problems = problemsOf(result.error.issues.slice(0, 5)).map(showProblem).join("; ");
  throw new Refusal("bad_request", `Expected ${expected}. ${problems.slice(0, 1000)}`);
}
