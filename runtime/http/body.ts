// A request's body, read up to a limit and checked.
import type { z } from "zod";
import { messageOf } from "../config/error.ts";
import { problemsOf, showProblem } from "../config/problem.ts";
import { Refusal } from "./refusal.ts";

/** Room for the largest file that a run takes, in base64. */
export const MAX_BODY_BYTES = 32 * 2 ** 20;

/** Parsing and checking cost by the value, and a body can have millions. A chat's message has about twenty. */
const MAX_VALUES = 250_000;

export async function readJson(request: Request): Promise<unknown> {
  return parsed(await readBytes(request, MAX_BODY_BYTES));
}

/** For a sender who is not trusted, and whose browser may not be acting for them. */
export async function readSendersJson(request: Request, maxBytes: number): Promise<unknown> {
  const { headers } = request;
  // Any site can have a browser post a form with its user's cookies, but only one that CORS allows can post JSON.
  if (headers.has("origin") && !/^application\/json\b/i.test(headers.get("content-type") ?? "")) {
    throw new Refusal("wrong_content_type", "Send the body as application/json.");
  }
  const bytes = await readBytes(request, maxBytes);
  if (hasTooManyValues(bytes)) throw new Refusal("too_large", `The body has over ${MAX_VALUES} values.`);
  return parsed(bytes);
}

async function readBytes({ headers, body }: Request, maxBytes: number): Promise<Buffer> {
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
    return Buffer.concat(chunks);
  } catch (error) {
    throw error instanceof Refusal ? error : new Refusal("bad_request", "The body did not arrive whole.");
  }
}

function parsed(bytes: Buffer): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(bytes));
  } catch (error) {
    throw new Refusal("bad_request", `The body is not JSON: ${messageOf(error)}`);
  }
}

const [QUOTE, BACKSLASH, COMMA, BRACKET, BRACE] = Buffer.from('"\\,[{');

function hasTooManyValues(json: Buffer): boolean {
  if (json.length <= MAX_VALUES) return false;
  let values = 0;
  let inString = false;
  for (let at = 0; at < json.length && values <= MAX_VALUES; at++) {
    const byte = json[at];
    if (byte === BACKSLASH) at++;
    else if (byte === QUOTE) inString = !inString;
    else if (!inString && (byte === COMMA || byte === BRACKET || byte === BRACE)) values++;
  }
  return values > MAX_VALUES;
}

/** `expected` finishes the sentence "Expected …". */
export function checked<Schema extends z.ZodType>(schema: Schema, value: unknown, expected: string): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const problems = problemsOf(result.error.issues.slice(0, 5)).map(showProblem).join("; ");
  throw new Refusal("bad_request", `Expected ${expected}. ${problems.slice(0, 1000)}`);
}
