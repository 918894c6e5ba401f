// Whatever a provider does, each stock client ends with exactly the text, or with one error that is fit for a user.
import { filter, firstValueFrom } from "rxjs";
import { expect, test } from "vitest";
import { chatSessionKey } from "../../../runtime/http/index.ts";
import { failureScenarios, type Scenario } from "../../../runtime/testing/index.ts";
import { startProvider, startRuntime } from "../../support/bot.ts";
import { clientsOf, handlerFor, listen, textOf } from "./rig.ts";

type Ask = (clients: ReturnType<typeof clientsOf>, prompt: string) => Promise<{ text?: string; errors: string[] }>;

const headers = { "x-session-key": "c1" };
const requestOf = (content: string) => ({ model: "main", messages: [{ role: "user" as const, content }] });

const CLIENTS: Record<string, Ask> = {
  async useChat({ uiChat }, text) {
    const chat = uiChat();
    await chat.sendMessage({ text });
    return { text: textOf(chat.messages[1]), errors: chat.error ? [chat.error.message] : [] };
  },
  async "AG-UI"({ agUi }, content) {
    const agent = agUi();
    const errors: string[] = [];
    agent.addMessage({ id: "m1", role: "user", content });
    const { newMessages } = await agent.runAgent(
      {},
      { onRunErrorEvent: ({ event }) => void errors.push(event.message) },
    );
    return { text: newMessages.map(({ content }) => content).join(""), errors };
  },
  async "openai, streamed"({ openai }, prompt) {
    let text = "";
    try {
      const chunks = await openai.chat.completions.create({ ...requestOf(prompt), stream: true }, { headers });
      for await (const { choices } of chunks) text += choices[0].delta.content ?? "";
      return { text, errors: [] };
    } catch (error: any) {
      return { text, errors: [error.message] };
    }
  },
  openai: ({ openai }, prompt) =>
    openai.chat.completions.create(requestOf(prompt), { headers }).then(
      ({ choices }) => ({ text: choices[0].message.content!, errors: [] }),
      ({ error }) => ({ errors: [error.message] }),
    ),
};

async function play(scenario: Scenario, ask: Ask) {
  const { name, expected, steps, tools } = scenario;
  const provider = await startProvider({ steps });
  const runtime = await startRuntime({ config: scenario.config(provider), tools });
  const session = runtime.session(chatSessionKey("ada", "c1"));
  for (const prompt of scenario.earlier) await session.send(prompt).result;
  const ended = firstValueFrom(runtime.lifecycle$.pipe(filter((event) => event.type === "run_end")));
  const clients = clientsOf((await listen(handlerFor(runtime))).url);

  const seen = await ask(clients, scenario.prompt);
  const { result } = await ended;
  const text = expected.status === "answered" ? expected.replies.join("\n\n") : result.text;
  expect.soft({ text, ...seen }, name).toEqual({ text, errors: expected.code ? [result.error!.userMessage] : [] });
  expect.soft([result.error?.code, provider.requestCount], name).toEqual([expected.code, steps.length]);
  const stored = (await clients.stored()).at(-1)!;
  expect.soft(stored.role === "assistant" ? textOf(stored) : "", `${name}, stored`).toBe(text);
}

// All at once, since they spend most of their time backing off.
test.each(Object.keys(CLIENTS))("every failure scenario ends well in %s", { timeout: 180_000 }, async (client) => {
  await Promise.all(failureScenarios().map((scenario) => play(scenario, CLIENTS[client])));
});
