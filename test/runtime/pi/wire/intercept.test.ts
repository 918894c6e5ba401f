import { streamSimple } from "@mariozechner/pi-ai";
import { Agent, getGlobalDispatcher, setGlobalDispatcher } from "undici";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { toPiModel } from "../../../../runtime/pi/model-call.ts";
import { call, modelAt, scripted, user } from "./calls.ts";

const nodeFetch = globalThis.fetch;
afterEach(() => {
  globalThis.fetch = nodeFetch;
});

test("a host's own fetch passes through untouched, even from a hook during our call", async () => {
  const provider = await scripted();
  const response = new Response("the host's");
  const hosts = vi.fn<typeof fetch>((input, init) =>
    input === "own" ? Promise.resolve(response) : nodeFetch(input, init),
  );
  globalThis.fetch = Object.assign(hosts, { patched: true });
  const init = { headers: new Headers({ accept: "text/plain" }) };
  const received: Response[] = [];
  const hook = async () => void received.push(await fetch("own", init));

  const { failure } = await call(modelAt(provider.url, "openai-completions"), { onPayload: hook, onResponse: hook });

  expect(failure).toBeUndefined();
  expect(received.map((each) => each === response)).toEqual([true, true]);
  expect(hosts.mock.calls[0]![1]).toBe(init);
  expect(globalThis.fetch).toHaveProperty("patched", true);
});

test("a host that wraps or restores fetch later still sees our calls, and never the marker", async () => {
  const provider = await scripted({ respond: { text: "Half", end: "close" } });
  const model = modelAt(provider.url, "openai-completions");
  await call(model);
  const ours = globalThis.fetch;
  const hosts = vi.fn<typeof fetch>((input, init) => ours(input, init));

  for (const replacement of [hosts, nodeFetch, ours]) {
    globalThis.fetch = replacement;
    expect((await call(model)).failure?.reason).toBe("timeout");
  }

  expect(hosts).toHaveBeenCalledOnce();
  expect(Object.keys(hosts.mock.calls[0]![1]!.headers!).join()).not.toContain("pi-reactor");
  expect(globalThis.fetch).toBe(ours);
});

test("two copies of the library share one wrapper", async () => {
  const provider = await scripted();
  const model = modelAt(provider.url, "anthropic-messages");
  await call(model);
  const wrapper = globalThis.fetch;
  vi.resetModules();
  const copy = await import("./calls.ts");
  expect((await copy.call(model)).failure).toBeUndefined();
  expect(globalThis.fetch).toBe(wrapper);
});

test("a host's own use of pi gets every delta as before", async () => {
  const provider = await scripted({ respond: { text: ["a", "b", "c"] } });
  const model = modelAt(provider.url, "openai-completions");
  expect((await call(model)).deltas("text_delta")).toEqual(["abc"]);
  const deltas = [];
  for await (const event of streamSimple(toPiModel(model), { messages: [user("Hi")] }, { apiKey: "own" })) {
    if (event.type === "text_delta") deltas.push(event.delta);
  }
  expect(deltas).toEqual(["a", "b", "c"]);
});

test("our calls go through the host's dispatcher, and keep their connection", async () => {
  const provider = await scripted();
  const before = getGlobalDispatcher();
  onTestFinished(() => setGlobalDispatcher(before));
  const connected = vi.fn();
  const paths: string[] = [];
  const agent = new Agent({ connections: 1 }).on("connect", connected).compose((dispatch) => (options, handler) => {
    paths.push(options.path);
    return dispatch(options, handler);
  });
  setGlobalDispatcher(agent);

  for (const api of ["anthropic-messages", "openai-completions"]) {
    expect((await call(modelAt(provider.url, api))).failure).toBeUndefined();
  }

  expect(paths).toEqual(["/v1/messages", "/v1/chat/completions"]);
  expect(connected).toHaveBeenCalledOnce();
});
