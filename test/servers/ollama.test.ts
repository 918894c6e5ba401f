import { afterAll, beforeEach, expect, test } from "vitest";
import { freePort } from "../support/free-port.ts";
import { needs } from "../support/programs.ts";
import { conversation, SCRIPT, SMALL, serverAt } from "./command.ts";
import { ollamaProgram, startOllama } from "./ollama.ts";

let ollama: Awaited<ReturnType<typeof startOllama>>;
let loadsBefore = 0;
beforeEach(async (context) => {
  needs(context, ollamaProgram, "ollama on the PATH (conda-forge has it)");
  ollama ??= await startOllama();
  loadsBefore = ollama.loads().length;
});
afterAll(() => ollama?.kill());

const windowsLoaded = () => ollama.loads().slice(loadsBefore);
const answer = (text: string) => ({ code: 0, payloads: [{ text }] });

/** A conversation with a new model, which the configuration names and says no more of. */
async function talkTo(name: string, options: Parameters<typeof ollama.create>[2], defaults = {}, provider = {}) {
  await ollama.create(name, SCRIPT, options);
  const agents = { defaults: { ...SMALL.agents.defaults, model: `local/${name}`, ...defaults } };
  return conversation({ ...SMALL, agents, ...serverAt(`${ollama.url}/v1`, provider) });
}

test("its address alone gives a conversation with a tool call, for which the model is loaded once", async () => {
  await ollama.create("first", SCRIPT, { tools: true });
  const chat = conversation(serverAt(`${ollama.url}/v1`));
  const greeted = await chat.say("Hi");
  expect(greeted).toMatchObject({ ...answer("Hello there."), meta: { agentMeta: { contextWindow: 65_536 } } });
  expect(greeted.meta.calls[0].usage.input).toBeGreaterThan(4096);
  expect(await chat.say("#write")).toMatchObject(answer("It is written."));
  expect(chat.read("note.txt")).toBe("Héllo 世界");
  expect(windowsLoaded()).toEqual([16_384]);
});

const DESCRIBED = { api: "openai-responses", models: [{ id: "rooted", contextWindow: 32_768 }] };

test.for([{}, { api: "ollama" }, { api: "anthropic-messages" }, DESCRIBED])(
  "so does one without /v1, with %j",
  async (more) => {
    await ollama.create("rooted", SCRIPT, { tools: true });
    const chat = conversation({ ...SMALL, ...serverAt(ollama.url, more) });
    const result = await chat.say(`#write ${"x".repeat(4200)}`, "--model", "local/rooted");
    expect(result).toMatchObject(answer("It is written."));
    expect(result.meta.calls[0].usage.input).toBeGreaterThan(4200);
  },
);

test("a prompt longer than we estimated arrives whole, and a short one then keeps the larger window", async () => {
  const chat = await talkTo("long", { tools: true }, {}, { models: [{ id: "long", maxTokens: 100 }] });
  const result = await chat.say(`#begins ${"word ".repeat(1250)}`);
  expect(result).toMatchObject({ ...answer("I saw the beginning."), stderr: "", meta: { calls: [{ outcome: "ok" }] } });
  expect(result.meta.calls[0].usage.input).toBeGreaterThan(6250);
  expect(await chat.say("Hi", "--session", "other")).toMatchObject(answer("Hello there."));
  expect(windowsLoaded().at(-1)).toBe(8192);
});

test("a prompt past the model's own length is refused", async () => {
  const chat = await talkTo("short", { tools: true, contextLength: 2048 });
  const refused = { code: 1, payloads: [], error: { code: "context_overflow" } };
  expect(await chat.say(`#begins ${"word ".repeat(500)}`)).toMatchObject(refused);
});

test("a conversation that outgrows the model is compacted", async () => {
  const chat = await talkTo("outgrown", { tools: true, contextLength: 4096 });
  const results = [];
  for (let turn = 0; turn < 4; turn++) results.push(await chat.say("word ".repeat(200)));
  expect(results).toMatchObject(Array(4).fill(answer("Hello there.")));
  expect(results.map(({ stderr }) => stderr).join("")).toContain("Compacted the conversation");
});

test.for([
  ["entry", {}, { models: [{ id: "entry", contextWindow: 3072 }] }],
  ["agent", { contextTokens: 3072 }, {}],
  ["param", { models: { "local/param": { params: { num_ctx: 3072, top_p: 0.5, stop: "zzz" } } } }, {}],
] as const)("no larger window is asked for than is configured (%s)", async ([name, defaults, provider]) => {
  const chat = await talkTo(name, { tools: true }, defaults, provider);
  expect(await chat.say("Hi")).toMatchObject(answer("Hello there."));
  expect(windowsLoaded()).toEqual([3072]);
});

test("a model without tools chats with one notice, and reads what tools did before it", async () => {
  const chat = await talkTo("handy", { tools: true });
  await chat.say("#write");
  await ollama.create("plain", [{ says: ["Hello."] }, { cue: "note.txt", says: ["I see the note."] }]);
  expect(await chat.say("Hi", "--model", "local/plain", "--think", "high")).toMatchObject({
    ...answer("I see the note."),
    stderr: "local/plain does not support tools, so it answers without them.\n",
    meta: { calls: [{ outcome: "ok", thinkLevel: "off" }] },
  });
});

test("a model that can think is asked to, and its reasoning stays out of the reply", async () => {
  const chat = await talkTo("thinker", { tools: true, thinking: true });
  const thought = { ...answer("I have thought."), meta: { calls: [{ outcome: "ok", thinkLevel: "high" }] } };
  expect(await chat.say("#think", "--think", "high")).toMatchObject(thought);
});

test("as a fallback it gets the whole prompt too", async () => {
  await ollama.create("spare", SCRIPT, { tools: true });
  const providers = {
    down: { baseUrl: `http://127.0.0.1:${await freePort()}` },
    local: { baseUrl: `${ollama.url}/v1` },
  };
  const defaults = { ...SMALL.agents.defaults, model: { primary: "down/any", fallbacks: ["local/spare"] } };
  const chat = conversation({ ...SMALL, agents: { defaults }, models: { providers } });
  expect(await chat.say(`#begins ${"word ".repeat(1000)}`)).toMatchObject(answer("I saw the beginning."));
});

test("a model that is not installed is named in the error", async () => {
  const { error } = await conversation(serverAt(ollama.url)).say("Hi", "--model", "local/absent");
  expect(error).toMatchObject({ code: "model_not_found", message: expect.stringContaining("absent") });
});
