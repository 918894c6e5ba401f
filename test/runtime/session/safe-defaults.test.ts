// A slip in a host's code must not give a visitor more than the host meant to.
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test, vi } from "vitest";
import { type AgentOptions, createRuntime } from "../../../runtime/index.ts";
import { startBot, startRuntime, textsOf, toolNamed } from "../../support/bot.ts";
import { scratch } from "../../support/scratch.ts";

const mcpServer = { command: process.execPath, args: [join(import.meta.dirname, "../tools/mcp-server.mjs")] };

async function offered(options: AgentOptions, config: object = {}, id = "shop") {
  const { provider, config: base } = await startBot({ defaults: { sandbox: { mode: "off" } } });
  const { agents, ...rest } = config as { agents?: object };
  const runtime = await startRuntime({
    config: { ...base, ...rest, agents: { ...base.agents, ...agents } },
    tools: [toolNamed("shared")],
  });
  await runtime.agent(id, options).session("visitor").send("Hi", { senderId: "v" }).result;
  return provider.requests[0]!.tools;
}

test("an agent described in code has only the tools given in code", async () => {
  const config = { tools: { alsoAllow: ["read"] }, mcp: { servers: { crm: mcpServer } } };
  expect(await offered({ tools: [toolNamed("stock")] }, config)).toEqual(["shared", "stock"]);
  expect(await offered({ toolPolicy: { alsoAllow: ["web_fetch"] } })).toEqual(["web_fetch", "shared"]);
});

test.each([
  ["its toolPolicy names a profile", { toolPolicy: { profile: "coding" } }, {}, "shop"],
  ["the configuration names a profile", {}, { tools: { profile: "coding" } }, "shop"],
  ["it is configured", { systemPrompt: "Hi" }, { agents: { list: [{ id: "shop" }] } }, "shop"],
  ["it is main", { systemPrompt: "Hi" }, {}, "main"],
] as const)("an agent has the built-in tools if %s", async (_why, options, config, id) => {
  expect(await offered(options, config, id)).toEqual(expect.arrayContaining(["exec", "read", "shared"]));
});

test("a toolPolicy narrows, and cannot undo what the configuration denies", async () => {
  const toolPolicy = { profile: "coding" as const, allow: ["group:fs"], alsoAllow: ["exec"], deny: ["write"] };
  expect(await offered({ toolPolicy }, { tools: { deny: ["exec"] } })).toEqual(["read", "edit"]);
});

test("an agent's budget ends its run", async () => {
  const { runtime } = await startBot({ respond: () => ({ toolCalls: [{ name: "stock", arguments: {} }] }) });
  const stock = toolNamed("stock");
  const shop = runtime.agent("shop", { tools: [stock], budget: { toolRounds: 2 } });
  expect((await shop.session("visitor").send("Hi").result).error?.code).toBe("budget");
  expect(stock.calls).toHaveLength(2);
});

test("an unknown agent can be read and deleted, and calls no model until it is described", async () => {
  const { runtime, provider, restart } = await startBot({ respond: "Hello." });
  await runtime.agent("shop", {}).session("visitor").send("Hi").result;
  await runtime.close();
  const next = await restart();
  const session = next.agent("shop").session("visitor");
  const run = session.send("Again");
  await expect(run.accepted).rejects.toThrow('The agent "shop" is unknown');
  expect((await run.result).error?.code).toBe("needs_agent");
  await expect(session.compact()).rejects.toThrow("is unknown");
  expect((await session.history()).map(({ text }) => text)).toEqual(["Hi", "Hello."]);
  await session.delete();
  expect([await next.sessions(), provider.requestCount]).toEqual([[], 1]);
  next.agent("shop", {});
  expect(await textsOf(session.send("Now"))).toEqual(["Hello."]);
});

test("an unknown option is refused, and the nearest is named", async () => {
  const { runtime, session, provider } = await startBot();
  const { error } = await session.send("Hi", { toolAllow: [] } as never).result;
  expect(error).toMatchObject({ code: "invalid_option", message: expect.stringMatching(/"toolAllow".*"toolsAllow"/) });
  expect(provider.requestCount).toBe(0);
  await expect(createRuntime({ aproveToolCall() {} } as never)).rejects.toThrow(/nearest is "approveToolCall"/);
  const describing = (options: unknown) => () => runtime.agent("shop", options as never);
  expect(describing({ tool: [] })).toThrow(/nearest is "tools"/);
  expect(describing({ toolPolicy: { denied: ["exec"] } })).toThrow(/nearest is "toolPolicy.deny"/);
  expect(describing({ toolPolicy: "minimal" })).toThrow("toolPolicy must be an object");
  expect(describing({ budget: { cost: -1 } })).toThrow("budget.cost");
  expect((await runtime.agent("shop").session("chat").send("Hi").result).error?.code).toBe("needs_agent");
});

test("a tool that is given anew replaces one that reads the same", async () => {
  const call = { toolCalls: [{ name: "whose", arguments: {} }] };
  const { runtime } = await startBot({ respond: ({ toolResults: [result] }) => result?.text ?? call });
  for (const name of ["Ada", "Bob"]) {
    const shop = runtime.agent("shop", { tools: [toolNamed("whose", () => name)] });
    expect(await textsOf(shop.session(name).send("Hi"))).toEqual([name]);
  }
});

test("an agent that was put away comes back as it was given, and one with a command running stays", async () => {
  const { runtime, provider } = await startBot({
    config: { session: { idleMinutes: 0 } },
    defaults: { sandbox: { mode: "off" } },
    respond({ prompt, toolResults: [result] }) {
      const start = { name: "exec", arguments: { command: "sleep 60", background: true } };
      const list = { name: "process", arguments: { action: "list" } };
      return result?.text ?? { toolCalls: [prompt === "Start" ? start : list] };
    },
  });
  const options = { auth: { scripted: "sk-acme-0123456789" }, toolPolicy: { profile: "coding" as const } };
  const [busy, idle] = [runtime.agent("busy", options).session("chat"), runtime.agent("idle", options).session("chat")];
  options.auth.scripted = "sk-of-the-next-tenant";
  await Promise.all([busy.send("Start").result, idle.send("List").result]);
  // Nothing is kept of an agent without options, its secrets included, so this shows when the sweep has been.
  vi.stubEnv("OPENAI_API_KEY", "sk-seen-by-one-0123456789");
  await runtime.agent("passer-by").profiles();
  vi.unstubAllEnvs();
  const isForgotten = () => runtime.redact("sk-seen-by-one-0123456789") !== "[redacted]";
  expect(isForgotten()).toBe(false);
  await expect.poll(isForgotten, { timeout: 10_000 }).toBe(true);

  expect((await textsOf(busy.send("List"))).join()).toContain("running");
  expect((await idle.send("List").result).status).toBe("answered");
  expect(new Set(provider.requests.map(({ key }) => key))).toEqual(new Set(["sk-acme-0123456789"]));
  expect(runtime.redact("sk-acme-0123456789")).toBe("[redacted]");
});

test("an idle agent keeps under 5 KB", { timeout: 120_000 }, async () => {
  const { config } = await startBot({ respond: "Hello.", config: { session: { idleMinutes: 0 } } });
  const script = join(import.meta.dirname, "idle-agents.ts");
  const { stdout } = await promisify(execFile)(process.execPath, [
    "--expose-gc",
    "--no-flush-bytecode",
    // Compiled code is on the heap too, and goes on growing for thousands of runs, whichever agent makes them.
    "--no-sparkplug",
    "--no-maglev",
    "--no-turbofan",
    script,
    JSON.stringify(config),
    scratch(),
  ]);
  expect(Number(stdout)).toBeGreaterThan(0);
  expect(Number(stdout)).toBeLessThan(5000);
});
