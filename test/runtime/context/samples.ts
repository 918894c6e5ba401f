import { agentSchema } from "../../../runtime/config/agents.ts";
import { Conversation } from "../../../runtime/context/conversation.ts";
import { RequestView } from "../../../runtime/context/request.ts";

export const settingsOf = (settings: object = {}) => agentSchema.parse({ userTimezone: "UTC", ...settings });

export const modelOf = (contextWindow = 100_000, more: object = {}): any => ({
  ref: "p/m",
  provider: "p",
  id: "m",
  contextWindow,
  maxTokens: 8192,
  ...more,
});

/** Prose of about this many tokens. */
export const words = (tokens: number) => "the cat ".repeat(tokens / 2).trim();

export const text = (text: string) => ({ type: "text", text });
export const image = { type: "image", data: "aGk=", mimeType: "image/png" };
export const call = (id: string, name = "read", args: unknown = {}) => ({
  type: "toolCall",
  id,
  name,
  arguments: args,
});
const parts = (content: any) => [content].flat().map((part) => (typeof part === "string" ? text(part) : part));

export const user = (content: any, run?: object): any => ({
  type: "message",
  message: { role: "user", content: parts(content), timestamp: 0 },
  run,
});

export const assistant = (content: any, more: object = {}, run?: object): any => ({
  type: "message",
  message: { role: "assistant", content: parts(content), provider: "p", model: "m", stopReason: "stop", ...more },
  run,
});

export const result = (toolCallId: string, content: any, more: object = {}): any => ({
  type: "message",
  message: { role: "toolResult", toolCallId, toolName: "read", content: parts(content), isError: false, ...more },
});

/** Finished turns, `ask <n>` and `answer <n>`, of about `tokens` each. */
export const turns = (count: number, tokens = 0) =>
  Array.from({ length: count }, (_, n) => [user(`ask ${n}`), assistant(`answer ${n} ${words(tokens)}`.trim())]).flat();

export function conversationOf(bodies: any[], settings: object = {}) {
  const conversation = new Conversation([]);
  const add = (...more: any[]) => more.map((body) => conversation.append(body));
  const stored = add(...bodies);
  const builder = (view: RequestView) => (options?: object) =>
    view.build({ model: modelOf(), fixedTokens: 0, now: 0, ...options });
  const fresh = () => builder(new RequestView(conversation, settingsOf(settings)));
  return { conversation, stored, add, build: fresh(), rebuild: (options?: object) => fresh()(options) };
}

/** Each message as `role: its parts`. */
export function show(messages: readonly any[]) {
  const part = (part: any) => (part.type === "toolCall" ? `${part.name}(${part.id})` : (part.text ?? `<${part.type}>`));
  return messages.map(({ role, content }) => `${role}: ${content.map(part).join("|")}`);
}
