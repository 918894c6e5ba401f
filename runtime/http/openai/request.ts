// A request for a chat completion. Fields that only tune a model are left to the agent's own settings.
import { z } from "zod";
import type { AttachedFile } from "../../stores/run.ts";
import { checked } from "../body.ts";
import { fileAt, fileOf } from "../files.ts";
import { unsupported } from "../refusal.ts";

/** A conversation that is not kept is stored message by message. */
const MAX_MESSAGES = 2000;

const OWN_TOOLS = "the agent has its own tools, and cannot call a client's";

/** For each field that would change the answer's form: the value that changes nothing, and why no other will do. */
const REFUSED: Readonly<Record<string, readonly [harmless: readonly unknown[], why: string]>> = {
  tools: [[], OWN_TOOLS],
  functions: [[], OWN_TOOLS],
  tool_choice: [["none", "auto"], OWN_TOOLS],
  function_call: [["none", "auto"], OWN_TOOLS],
  web_search_options: [[], OWN_TOOLS],
  n: [[1], "a message gets one answer"],
  stop: [[""], "an answer is sent whole"],
  logprobs: [[false], "an answer may come from several models"],
  top_logprobs: [[0], "an answer may come from several models"],
  logit_bias: [[{}], "an answer may come from several models"],
  modalities: [[["text"]], "answers are text"],
  audio: [[], "answers are text"],
  moderation: [[], "the host decides what is screened"],
};

const requestSchema = z.looseObject({
  model: z.string(),
  messages: z.array(z.unknown()).min(1),
  stream: z.boolean().nullish(),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).nullish(),
  response_format: z
    .discriminatedUnion("type", [
      z.object({ type: z.enum(["text", "json_object"]) }),
      z.object({ type: z.literal("json_schema"), json_schema: z.object({ schema: z.looseObject({}).optional() }) }),
    ])
    .nullish(),
});

const partSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ type: z.literal("refusal"), refusal: z.string() }),
  z.object({ type: z.literal("image_url"), image_url: z.object({ url: z.string() }) }),
  z.object({ type: z.literal("input_audio"), input_audio: z.object({ data: z.string(), format: z.string() }) }),
  z.object({ type: z.literal("file"), file: z.object({ file_data: z.string(), filename: z.string().nullish() }) }),
]);

const messagesSchema = z.object({
  messages: z
    .array(
      z.object({
        role: z.enum(["system", "developer", "user", "assistant", "tool", "function"]),
        content: z.union([z.string(), z.array(partSchema)]).nullish(),
        tool_calls: z.array(z.unknown()).nullish(),
      }),
    )
    .max(MAX_MESSAGES),
});

export type CompletionRequest = z.output<typeof requestSchema>;

export interface ChatMessage {
  readonly role: "system" | "user" | "assistant";
  readonly text: string;
  readonly files: readonly AttachedFile[];
}

export function checkedRequest(body: unknown): CompletionRequest {
  const request = checked(requestSchema, body, "a request for a chat completion");
  for (const [name, [harmless, why]] of Object.entries(REFUSED)) {
    const value = JSON.stringify(request[name] ?? null);
    if (![null, [], ...harmless].some((other) => JSON.stringify(other) === value)) throw unsupported(name, why);
  }
  return request;
}

export function checkedMessages(messages: readonly unknown[]): ChatMessage[] {
  return checked(messagesSchema, { messages }, "messages of text, images and files").messages.map((message) => {
    const { role, content } = message;
    if (role === "tool" || role === "function" || message.tool_calls?.length)
      throw unsupported("tool_calls", OWN_TOOLS);
    const parts = Array.isArray(content) ? content.map(contentOf) : [content ?? ""];
    return {
      role: role === "developer" ? "system" : role,
      text: parts.filter((part) => typeof part === "string").join("\n"),
      files: parts.filter((part) => typeof part !== "string"),
    };
  });
}

function contentOf(part: z.output<typeof partSchema>): string | AttachedFile {
  switch (part.type) {
    case "text":
      return part.text;
    case "refusal":
      return part.refusal;
    case "image_url":
      return fileAt(part.image_url.url);
    case "input_audio":
      return fileOf(part.input_audio.data, `audio/${part.input_audio.format}`);
    case "file": {
      const { file_data: data, filename } = part.file;
      return data.includes(":") ? fileAt(data, filename) : fileOf(data, undefined, filename);
    }
  }
}
