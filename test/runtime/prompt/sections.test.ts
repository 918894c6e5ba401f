import { describe, expect, test } from "vitest";

import { createPrompter } from "../../../runtime/prompt/system-prompt.ts";
import { modelOf, settingsOf } from "../context/samples.ts";

const CODING = ["read", "write", "exec", "memory_search"];

async function build({ settings, tools = CODING, workspace, identity, warn = () => {}, ...input }: any = {}) {
  const prompter = createPrompter({ settings: settingsOf(settings), agentId: "main", identity, warn });
  const { text, sections } = await prompter.build({
    workspace: { root: "/no/such/folder", visibleRoot: "/workspace", sandboxed: true, writable: true, ...workspace },
    tools: tools.map((name: string) => ({ name })),
    model: modelOf(),
    request: {},
    isGroup: false,
    ...input,
  });
  return { text, names: sections.map(({ name }) => name) };
}

test("a bot with no tools is told of none", async () => {
  expect((await build({ tools: [] })).names).toEqual(["identity", "safety", "messaging", "silentReplies", "runtime"]);
});

test.each([
  ["cli", { tools: ["gateway"] }],
  ["docs", { workspace: { sandboxed: false } }],
  ["replyTags", { request: { chat: { channel: "telegram" } } }],
  ["voice", { channelHints: { voice: "Send Opus." } }],
  ["reactions", { tools: ["message"], channelHints: { reactions: "React sparingly." } }],
  ["heartbeats", { settings: { heartbeat: { every: "30m" } } }],
  ["finalTag", { request: { enforceFinalTag: true } }],
  ["extra", { request: { extraSystemPrompt: "Be brief." } }],
])("the %s section appears only when it applies", async (name, input) => {
  expect((await build()).names).not.toContain(name);
  expect((await build(input)).names).toContain(name);
});

test("a subagent gets the minimal prompt, and the mode none only who it is", async () => {
  const minimal = ["identity", "tooling", "toolCallStyle", "safety", "sandbox", "workspace", "runtime"];
  expect((await build({ request: { spawnedBy: "parent" } })).names).toEqual(minimal);
  expect((await build({ request: { promptMode: "none" }, identity: "You are Ada." })).text).toBe("You are Ada.");
});

test("a host can replace a section, leave one out, or replace them all", async () => {
  const warnings: string[] = [];
  const promptSections = { safety: "Be careful.", memory: false, saftey: "x" };
  const { text, names } = await build({ settings: { promptSections }, warn: (text: string) => warnings.push(text) });
  expect(text).toContain("## Safety\nBe careful.\n\n");
  expect(names).not.toContain("memory");
  expect(warnings).toEqual([expect.stringMatching(/saftey is ignored.*safety/)]);

  const whole = { settings: { systemPromptOverride: "Only this." }, request: { extraSystemPrompt: "And this." } };
  expect((await build(whole)).text).toBe("Only this.\n\nAnd this.");
});

describe("the sandbox section", () => {
  test.each([
    [{}, "have no"],
    [{ network: true }, "have"],
    [{ backend: "docker", docker: { network: "bots" } }, "have"],
    [{ backend: "docker", network: true, docker: { network: "none" } }, "have no"],
    [{ backend: "bubblewrap", docker: { network: "bots" } }, "have no"],
    [{ docker: { network: "bots" } }, undefined],
  ])("says of %j that commands %s network", async (sandbox, said) => {
    expect(/Commands (.*) network access/.exec((await build({ settings: { sandbox } })).text)?.[1]).toBe(said);
  });

  test("says that /tmp does not last, and is absent on the host", async () => {
    expect((await build()).text).toContain("/tmp starts empty every time");
    expect((await build({ workspace: { sandboxed: false } })).names).not.toContain("sandbox");
  });
});
