import { Agent, getGlobalDispatcher, setGlobalDispatcher } from "undici";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { call, modelAt, scripted } from "./calls.ts";

const nodeFetch = globalThis.fetch;
afterEach(() => {
  globalThis.fetch = nodeFetch;
});

test("a host's own fetch carries our call, and stays as the host set it", async () => {
  const provider = await scripted();
  const response = new Response("the host's");
  const hosts = vi.fn<typeof fetch>((input, init) =>
    input === "own" ? Promise.resolve(response) : nodeFetch(input, init),
  );
  globalThis.fetch = hosts;
  const init = { headers: new Headers({ accept: "text/plain" }) };
  const received: Response[] = [];
  const hook = async () => void received.push(await fetch("own", init));

  const { failure } = await call(modelAt(provider.url, "openai-completions"), { onPayload: hook, onResponse: hook });

  expect(failure).toBeUndefined();
  expect(received.map((each) => each === response)).toEqual([true, true]);
  expect(hosts.mock.calls[0]![1]).toBe(init);
  expect(hosts).toHaveBeenCalledTimes(3);
  expect(globalThis.fetch).toBe(hosts);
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

  expect(paths).toEqual(["/v1/messages?beta=true", "/v1/chat/completions"]);
  expect(connected).toHaveBeenCalledOnce();
});
