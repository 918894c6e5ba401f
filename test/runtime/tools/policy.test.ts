import { expect, test, vi } from "vitest";
import { textResult } from "../../../runtime/tools/tool.ts";
import { rig } from "./scratch-toolbox.ts";
import type { Caller } from "./toolbox-rig.ts";

const tool = (name: string, more = {}) => ({
  name,
  description: name,
  parameters: { type: "object" },
  execute: () => textResult(name),
  ...more,
});

const start = (config: object, sandbox = { mode: "off" }) =>
  rig({
    config,
    defaults: { sandbox },
    builtins: [tool("session_status"), tool("web_fetch"), tool("browser"), tool("gateway", { ownerOnly: true })],
    channelTools: [tool("message")],
    hostTools: [tool("crm_Find")],
  });

const CODING = "read write edit exec process memory_search memory_get session_status web_fetch";
const chat = (groupId?: string) => ({ chat: { channel: "irc", groupId } });
const groups = {
  channels: { irc: { groups: { "*": { tools: { allow: ["read"] } }, ops: { tools: { allow: ["exec"] } } } } },
};
const agent = (tools: object) => ({ agents: { list: [{ id: "main", tools }] } });

test.each<[string, object, Caller, string]>([
  ["coding is the default", {}, {}, `${CODING} message crm_Find`],
  [
    "host and channel tools are in every profile",
    { tools: { profile: "minimal" } },
    {},
    "session_status message crm_Find",
  ],
  ["full has all", { tools: { profile: "full" } }, {}, `${CODING} browser gateway message crm_Find`],
  ["owner-only tools", { tools: { profile: "full", allow: ["gateway", "group:ui"] } }, { isOwner: false }, "browser"],
  [
    "alsoAllow adds to a profile",
    { tools: { profile: "minimal", alsoAllow: ["browser"], deny: ["CRM_*"] } },
    {},
    "session_status browser message",
  ],
  ["allow only narrows", { tools: { allow: ["read", "browser"] } }, {}, "read"],
  ["an empty allow list allows nothing", { tools: { allow: [] } }, {}, ""],
  [
    "deny wins, by alias too",
    { tools: { allow: ["group:runtime"], alsoAllow: ["exec"], deny: ["bash"] } },
    {},
    "process",
  ],
  [
    "by provider",
    { tools: { byProvider: { anthropic: { allow: ["*_get"] }, openai: { deny: ["*"] } } } },
    {},
    "memory_get",
  ],
  [
    "by model",
    { tools: { byProvider: { "anthropic/claude": { profile: "minimal" } } } },
    {},
    "session_status message crm_Find",
  ],
  ["an agent has its own profile", agent({ profile: "full", allow: ["browser"] }), {}, "browser"],
  ["an agent cannot undo a denial", { tools: { deny: ["read"] }, ...agent({ allow: ["read", "edit"] }) }, {}, "edit"],
  ["a group's own policy", groups, chat("ops"), "exec"],
  ["every other group's", groups, chat("constructor"), "read"],
  ["no group's in a direct chat", groups, chat(), `${CODING} message crm_Find`],
  ["the run's own list", {}, { toolsAllow: ["group:memory", "browser"] }, "memory_search memory_get"],
  ["no tools", {}, { disableTools: true }, ""],
  ["patches for OpenAI", {}, { model: "openai/gpt-5", toolsAllow: ["apply_patch"] }, "apply_patch"],
  ["also through a router", {}, { model: "openrouter/openai/o3", toolsAllow: ["apply_patch"] }, "apply_patch"],
  ["not for its API", {}, { model: "local/qwen3", api: "openai-completions", toolsAllow: ["apply_patch"] }, ""],
  [
    "denying write denies patches",
    { tools: { deny: ["write"] } },
    { model: "openai/gpt-5", toolsAllow: ["group:fs"] },
    "read edit",
  ],
])("%s", async (_name, config, caller, expected) => {
  expect((await start(config).names(caller)).join(" ")).toBe(expected);
});

test("the sandbox's policy binds only sandboxed sessions", async () => {
  const { names } = start({ tools: { sandbox: { tools: { allow: ["read"] } } } }, { mode: "non-main" });
  expect(await names()).toEqual(["read"]);
  expect(await names({ session: "main" })).toContain("exec");
});

test("a misspelt group is reported once", async () => {
  const { names, warnings } = start({ tools: { deny: ["group:webb"] } });
  await Promise.all([names(), names({ isOwner: false })]);
  expect(warnings).toEqual([expect.stringContaining('"group:webb"')]);
});

test("sessions with the same policy inputs get the same array, and others do not", async () => {
  const { toolbox, scope } = start(groups);
  const select = async (caller: Caller) => toolbox.select(await scope(caller));
  const first = await select({ session: "a", ...chat("one") });
  expect(await select({ session: "b", ...chat("two") })).toBe(first);
  expect(await select({ session: "a", ...chat("ops") })).not.toEqual(first);
});

test("extensions' tools pass through the policy, and a host's tool replaces ours", async () => {
  const { toolbox, scope, call, warnings } = rig({
    config: { tools: { allow: ["read", "ext*"], deny: ["ext_b"] } },
    hostTools: [tool("read")],
  });
  const selected = await toolbox.select(await scope(), [tool("ext_a"), tool("ext_b"), tool("ext c")]);
  expect(selected.map(({ name }) => name)).toEqual(["read", "ext_a"]);
  expect([await call("read", {}), warnings]).toEqual(["read", [expect.stringContaining('"ext c" is left out')]]);
});

test.each([
  [[tool("has space")], "needs a name"],
  [[tool("a"), tool("a")], "shares its name"],
  [[tool("a", { parameters: undefined })], "JSON Schema"],
  [[tool("a", { execute: undefined })], "execute"],
])("a host's tool that no provider would take is refused at once", (hostTools, problem) => {
  expect(() => rig({ hostTools })).toThrow(problem);
});

test("every built-in tool is closed, even if one fails to", async () => {
  const close = vi.fn();
  const { toolbox, warnings } = rig({
    builtins: [tool("a", { close: () => Promise.reject("stuck") }), tool("b", { close })],
  });
  await toolbox.closeSession("chat", { erase: false });
  expect([close.mock.calls, warnings]).toEqual([[["chat"]], ["A tool failed to close: stuck"]]);
});

test("the workspace tools' schemas stay under 4.5 KB", async () => {
  const { toolbox, scope } = rig({ defaults: { sandbox: { mode: "off" } } });
  expect(JSON.stringify(await toolbox.select(await scope({ model: "openai/gpt-5" }))).length).toBeLessThan(4500);
});
