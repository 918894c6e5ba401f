import { expect, test } from "vitest";
import { queryState } from "../../support/state-database.ts";
import { until } from "../channels/platforms/harness.ts";
import { paragraphs, startDesk } from "./rig.ts";

const bob = { senderId: "bob" };

test("/model and /think hold for that chat alone, through /new and a restart", async () => {
  const { desk, gateway, provider, restart } = await startDesk();
  expect(await desk.ask("/model spare", bob)).toContain("scripted/spare");
  expect(await desk.ask("/THINK High")).toBe("Thinking is now high.");
  await desk.ask("/new");
  await gateway.close();
  await restart();

  await desk.ask("Hello", bob);
  await desk.ask("Hello");
  expect(await desk.ask("/status")).toMatch(/scripted\/main.*Thinking: high.*desk:ada/s);
  await desk.ask("/model default", bob);
  await desk.ask("Hello", bob);
  const calls = provider.requests.map(({ model, body }: any) => [model, body.thinking?.type === "enabled"]);
  expect(calls).toEqual([
    ["spare", false],
    ["main", true],
    ["main", false],
  ]);
});

test("only an owner chooses a model that the configuration does not name, and nobody one that cannot answer", async () => {
  const { desk } = await startDesk({}, { env: { ANTHROPIC_API_KEY: "sk-never-used" } });
  expect(await desk.ask("/model anthropic/claude-opus-4-6", bob)).toMatch(/not on offer.*scripted\/spare/);
  expect(await desk.ask("/model nowhere/model")).toMatch(/Unknown provider/);
  expect(await desk.ask("/model openai/gpt-5")).toMatch(/OPENAI_API_KEY/);
  expect(await desk.ask("/think about it")).toMatch(/Thinking is off.*medium/);
  expect(await desk.ask("/model opus")).toMatch(/^Which one.*anthropic\/claude-opus-4-6/);
  expect(await desk.ask("/model")).toMatch(/^The model is `scripted\/main`/);
  expect(await desk.ask("/model anthropic/claude-opus-4-6")).toMatch(/now uses \S+$/);
  expect(await desk.ask("/model anthropic/claude-opus-9-9")).toMatch(/now uses.*no such model/);
});

test("/stop ends the answer under way and those waiting", async () => {
  const { desk, provider } = await startDesk({ steps: [{ end: "stall" }] });
  await desk.hear("one");
  await desk.hear("two");
  await provider.received(1);
  expect(await desk.ask("/status")).toContain("answering, with 1 more waiting");
  expect(await desk.ask("/stop")).toBe("Stopped.");
  expect(await desk.ask("/status")).toContain("idle");
  expect(provider.requestCount).toBe(1);
});

test("/new does not wait for an answer, passes on what follows it, and is obeyed once", async () => {
  const { desk, gateway, provider, restart } = await startDesk({ steps: [{ end: "stall" }] });
  await desk.hear("Old topic");
  await provider.received(1);
  await desk.hear("/new Fresh topic", { id: "new" });
  await until(() => desk.sent.length === 2);
  await gateway.close();

  await restart();
  await desk.hear("/new Fresh topic", { id: "new" });
  await desk.ask("Go on");
  const said = provider.requests[2].messages.filter(({ role }) => role === "user").map(({ text }) => text);
  expect(said).toEqual([expect.stringContaining("Fresh topic"), expect.stringContaining("Go on")]);
  expect(desk.sent).toHaveLength(3);
});

test("/compact summarises with the user's instructions", async () => {
  const compaction = { keepRecentTokens: 1, recentTurnsPreserve: 1 };
  const { desk, provider } = await startDesk({}, { defaults: { compaction } });
  expect(await desk.ask("/compact")).toBe("There is nothing to compact yet.");
  for (const text of paragraphs("one", "two", "three", "four")) await desk.ask(text.repeat(4));
  expect(await desk.ask("/compact keep the numbers")).toMatch(/^Compacted from about \d+ tokens to \d+\.$/);
  expect(JSON.stringify(provider.requests.at(-1)!.body)).toContain("keep the numbers");
});

test("/start is help, and other text that starts with a slash is for the model", async () => {
  const { desk, provider } = await startDesk();
  expect(await desk.ask("/start")).toContain("/compact");
  const others = ["/new/file.txt is missing", "/stopwatch", "/constructor", "say /stop"];
  for (const text of others) await desk.ask(text);
  expect(provider.requests.map(({ prompt }) => prompt)).toEqual(others);
});

test("deleting a session forgets its /model and /think", async () => {
  const { desk, gateway } = await startDesk();
  await desk.ask("/model spare");
  await desk.ask("/think high");
  await gateway.runtime.agent("other").session("desk:ada").delete();
  expect(await desk.ask("/status")).toMatch(/spare.*high/s);

  await gateway.runtime.session("desk:ada").delete();
  expect(queryState(gateway.runtime.stateDir, "SELECT name FROM documents")).toEqual([]);
  expect(await desk.ask("/status")).toMatch(/main.*off/s);
});
