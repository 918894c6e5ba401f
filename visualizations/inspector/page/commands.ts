import type { Command, Conversation, ShownRequest } from "../protocol.ts";

interface Answers {
  conversation: Conversation;
  request: ShownRequest;
}

type AnswerTo<Type> = Type extends keyof Answers ? Answers[Type] : unknown;

/** Rejects with the server's reason. */
export async function ask<Given extends Command>(command: Given): Promise<AnswerTo<Given["type"]>> {
  const sent = fetch(new URL("command", import.meta.url), { method: "POST", body: JSON.stringify(command) });
  const response = await sent.catch((cause) => Promise.reject(new Error("The inspector is not answering.", { cause })));
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
