import { expect, onTestFinished, test, vi } from "vitest";
import { toolNamed, WIRE_FORMATS } from "../../support/bot.ts";
import { briefed, skill } from "./briefed.ts";

/** pi moves Anthropic's cache marker to the last message, which is no part of what is cached. */
const bytes = (value: unknown) => JSON.stringify(value, (key, inner) => (key === "cache_control" ? undefined : inner));

test.each(WIRE_FORMATS)("%s: each request begins with the last, over days, senders and a restart", async (api) => {
  vi.useFakeTimers({ toFake: ["Date"], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  const files = { "AGENTS.md": "Be kind.", "skills/b/SKILL.md": skill("b"), "skills/a/SKILL.md": skill("a") };
  const bot = await briefed(files, {
    api,
    tools: [toolNamed("dig")],
    steps: ["One.", { text: "Digging.", toolCalls: [{ name: "dig", arguments: { note: "x" } }] }],
  });
  let { runtime } = bot;
  for (const senderName of ["Ada", "Bo", "Cy", "Di"]) {
    if (senderName === "Di") runtime = await runtime.close().then(() => bot.restart());
    await runtime.session("chat").send("Hi", { senderName, messageId: senderName }).result;
    bot.write(`${senderName}.txt`, "Not a context file.");
    vi.setSystemTime(Date.now() + 90_000_000);
  }

  const { requests } = bot.provider;
  expect(requests).toHaveLength(5);
  requests.slice(1).forEach(({ body }, index) => {
    const last = requests[index].body;
    expect(bytes({ ...body, messages: body.messages.slice(0, last.messages.length) })).toBe(bytes(last));
  });
  expect(requests[4].messages.at(-1)?.text).toMatch(/\[Sent .* by "Di"\]$/);
});

test("with the coding tools, the prompt and the schemas are under 14 KB", async () => {
  const { prompt, provider } = await briefed({}, { defaults: { sandbox: { mode: "off" } } });
  const system = await prompt();
  expect(provider.requests[0].tools).toContain("exec");
  expect(Buffer.byteLength(system + JSON.stringify(provider.requests[0].body.tools))).toBeLessThan(14_000);
});
