// What the page can ask for, and with a playground what it can do.
import { z } from "zod";
import { errorGist } from "../error-gist.ts";
import type { InspectedSession } from "./inspected-runtime.ts";
import type { Command, Conversation, Fault, SessionName } from "./protocol.ts";
import type { Recorder } from "./recorder.ts";

/** A scripted provider of pi-reactor/testing fits. */
interface FaultyProvider {
  queue(step: (typeof FAULTS)[Fault]): void;
}

export type Playground = boolean | { readonly provider: FaultyProvider };

const FAULTS = {
  rate_limit: { fail: "rate_limit", retryAfterSeconds: 15 },
  overflow: { fail: "context_overflow" },
  cut: { text: "Here is the start of an answer, which is about to be cut o", deltaSize: 4, delayMs: 60, end: "cut" },
} as const;

const SHOWN = { messages: 200, runs: 100 };

const session = z.object({ agentId: z.string(), key: z.string() });

const commandSchema: z.ZodType<Command> = z.discriminatedUnion("type", [
  z.object({ type: z.literal("conversation"), session }),
  z.object({ type: z.literal("request"), session, id: z.string() }),
  z.object({ type: z.literal("save"), session, runId: z.string() }),
  z.object({ type: z.literal("send"), session, text: z.string() }),
  z.object({ type: z.literal("stop"), session }),
  z.object({ type: z.literal("decide"), id: z.string(), approved: z.boolean() }),
  z.object({ type: z.literal("fail"), fault: z.literal(Object.keys(FAULTS) as Fault[]) }),
]);

/** Resolves with the answer, or rejects with what the page is to show. */
export async function obey(given: unknown, recorder: Recorder, playground: Playground): Promise<unknown> {
  const { data: command, error } = commandSchema.safeParse(given);
  if (error) throw new Error(`That is not a command: ${z.prettifyError(error)}`);
  const { runtimes, history, requests, scripts } = recorder;
  const sessionOf = (name: SessionName, runtime = runtimes.current) => {
    const { agentId, key } = history.find(name, runtimes.redact)?.row ?? name;
    return runtime.agent(agentId).session(key);
  };

  if (command.type === "conversation" || command.type === "request" || command.type === "save") {
    if (!requests || !scripts) throw new Error('This inspector was started without "requests: true".');
    if (command.type === "conversation") return conversationOf(sessionOf(command.session));
    if (command.type === "save") return scripts.save(sessionOf(command.session), command.runId);
    return requests.show(history.find(command.session, runtimes.redact), command.id);
  }

  if (!playground) throw new Error("This inspector has no playground.");
  switch (command.type) {
    case "send":
      // With a callback of its own, no reply reaches the host's, and so none reaches a real chat.
      return sessionOf(command.session).send(command.text, { onBlockReply() {} }).accepted;
    case "stop":
      return void (await Promise.all(runtimes.open.map((runtime) => sessionOf(command.session, runtime).abort())));
    case "decide":
      return void (await runtimes.current.decide(command.id, { approved: command.approved }));
    case "fail":
      if (playground === true) throw new Error("This playground has no scripted provider.");
      return playground.provider.queue(FAULTS[command.fault]);
  }
}

async function conversationOf(session: InspectedSession): Promise<Conversation> {
  const [messages, runs] = await Promise.all([
    session.history({ limit: SHOWN.messages + 1 }),
    session.recentRuns(SHOWN.runs),
  ]);
  return {
    isCut: messages.length > SHOWN.messages,
    messages: messages
      .slice(-SHOWN.messages)
      .map(({ role, text, timestamp, runId }) => ({ role, text, timestamp, runId })),
    failures: runs.flatMap(({ id, receivedAt, error }) =>
      error ? { runId: id, timestamp: receivedAt, error: `${error.code}: ${errorGist(error.message)}` } : [],
    ),
  };
}
