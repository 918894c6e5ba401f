import { once } from "node:events";
import { afterAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { createRuntime } from "../../runtime/index.ts";
import { freePort } from "../support/free-port.ts";
import { needs } from "../support/programs.ts";
import { scratch } from "../support/scratch.ts";
import { conversation, SCRIPT, SMALL, serverAt } from "./command.ts";
import { llamaServer, startLlamaCpp } from "./llama-cpp.ts";

const FORMATS = ["openai-completions", "openai-responses", "anthropic-messages"];
const KEY = "the-right-key";

type Server = Awaited<ReturnType<typeof startLlamaCpp>>;
let roomy: Server;
/** Has a small window, and asks for a key. */
let strict: Server;
beforeEach(async (context) => {
  needs(context, llamaServer, "llama-server on the PATH (conda-forge's llama.cpp has it)");
  roomy ??= await startLlamaCpp(SCRIPT, { window: 16_384 });
  strict ??= await startLlamaCpp(SCRIPT, { window: 4096, key: KEY });
});
afterAll(() => Promise.all([roomy?.kill(), strict?.kill()]));

const answer = (text: string) => ({ code: 0, payloads: [{ text }] });
const outcomes = ({ meta }: { meta: { calls: { outcome: string }[] } }) => meta.calls.map(({ outcome }) => outcome);

test.for(FORMATS)("a conversation with a tool call, in the window that the server states (%s)", async (api) => {
  const chat = conversation(serverAt(`${roomy.url}/v1`, api === "openai-completions" ? {} : { api }));
  const meta = { agentMeta: { model: "tiny", contextWindow: 16_384 } };
  expect(await chat.say("#think")).toMatchObject({ ...answer("I have thought."), stderr: "", meta });
  expect(await chat.say("#write", "--model", "local/any-name")).toMatchObject({
    ...answer("It is written."),
    meta: { agentMeta: { contextWindow: 16_384 } },
  });
  expect(chat.read("note.txt")).toBe("Héllo 世界");
});

test.for(FORMATS)("an overflow is compacted, and nobody is told to configure the window (%s)", async (api) => {
  // With no reserve, it is the server that finds the conversation too long.
  const agents = { defaults: { ...SMALL.agents.defaults, compaction: { reserveTokens: 1 } } };
  const chat = conversation({ ...SMALL, agents, ...serverAt(`${strict.url}/v1`, { api, apiKey: KEY }) });
  await chat.say("word ".repeat(400));
  const result = await chat.say("more ".repeat(400));
  expect(result).toMatchObject({ ...answer("Hello there."), meta: { agentMeta: { compactionCount: 1 } } });
  expect(outcomes(result)[0]).toBe("context_overflow");
  expect(result.stderr).not.toContain("contextWindow");
});

test("a refused key gives way to the next, and with no other is named as the cause", async () => {
  const config = { ...SMALL, ...serverAt(`${strict.url}/v1`) };
  const rotated = await conversation({ ...config, env: { LOCAL_API_KEYS: `a-wrong-key,${KEY}` } }).say("Hi");
  expect(rotated).toMatchObject({ ...answer("Hello there."), meta: { agentMeta: { contextWindow: 4096 } } });
  expect(outcomes(rotated)).toEqual(["auth", "ok"]);
  const refused = await conversation({ ...config, env: { LOCAL_API_KEY: "a-wrong-key" } }).say("Hi");
  expect(refused).toMatchObject({ code: 1, error: { code: "auth" } });
});

test("when the server is killed in mid-answer, the fallback carries on and nothing is said twice", async () => {
  const opening = `This paragraph counts: ${Array.from({ length: 250 }, (_, index) => index).join(" ")}.\n\n`;
  await using doomed = await startLlamaCpp([{ says: [opening, "Then "], afterwards: "rambles" }]);
  const providers = { doomed: { baseUrl: `${doomed.url}/v1` }, local: { baseUrl: `${roomy.url}/v1` } };
  const defaults = { ...SMALL.agents.defaults, model: { primary: "doomed/tiny", fallbacks: ["local/tiny"] } };
  const { child, ended } = conversation({ ...SMALL, agents: { defaults }, models: { providers } }).start("Hi");
  await once(child.stdout, "data");
  await doomed.kill();
  const { code, stdout, stderr } = await ended;
  expect(code).toBe(0);
  expect(stderr).toContain("doomed/tiny is not responding; falling back to local/tiny.");
  expect(stdout.match(/This paragraph/g)).toHaveLength(1);
  expect(stdout).toMatch(/Hello there\.\n$/);
});

test("a model that repeats itself for ever is stopped, and its repeats reach neither the chat nor the history", async () => {
  const looping = ["Let me look into that for you.", " One moment, please.\n\n"];
  await using endless = await startLlamaCpp([{ says: looping, afterwards: "repeats" }]);
  const providers = { endless: { baseUrl: `${endless.url}/v1` }, local: { baseUrl: `${roomy.url}/v1` } };
  const chat = conversation({ ...SMALL, models: { providers } });

  const stopped = await chat.say("Hi", "--model", "endless/tiny");
  expect(stopped).toMatchObject({ code: 1, error: { code: "loop" } });
  expect(outcomes(stopped)).toEqual(["loop", "loop"]);
  expect(JSON.stringify(stopped.payloads).split(looping[0]).length - 1).toBeLessThanOrEqual(1);

  const next = await chat.say("Hi", "--model", "local/tiny");
  const fresh = await chat.say("Hi", "--model", "local/tiny", "--session", "other");
  expect(next).toMatchObject(answer("Hello there."));
  expect(next.meta.agentMeta.contextTokens - fresh.meta.agentMeta.contextTokens).toBeLessThan(200);
});

test("a running host follows a server that was down, and then restarted with other windows", async () => {
  const port = await freePort();
  const defaults = { ...SMALL.agents.defaults, model: "local/tiny" };
  const config = { ...SMALL, agents: { defaults }, ...serverAt(`http://127.0.0.1:${port}/v1`) };
  const runtime = await createRuntime({ config, stateDir: scratch() });
  onTestFinished(() => runtime.close());
  const session = runtime.session("chat");

  const unanswered = session.send("Hi");
  unanswered.notices$.subscribe(() => unanswered.abort());
  expect((await unanswered.result).meta.calls[0].outcome).toBe("timeout");
  for (const window of [4096, 8192, 2048]) {
    await using _ = await startLlamaCpp(SCRIPT, { window, port });
    expect(await session.send("Hi").result).toMatchObject({
      status: "answered",
      meta: { agentMeta: { contextWindow: window } },
    });
  }
});
