import { expect, test } from "vitest";
import { defaultAgentOf, settingsFor } from "../../../runtime/config/agent-settings.ts";
import { parseConfig, refuseForGateway } from "../../../runtime/config/load.ts";
import { heartbeatsOf } from "../../../runtime/tools/cron/heartbeat.ts";

/** `a.b.c` and a value as nested objects. */
const at = (path: string, value: unknown) => path.split(".").reduceRight((inner, key) => ({ [key]: inner }), value);

const EVERYWHERE: [string, unknown][] = [
  ["$include", "./rules.json5"],
  ["agents.$include", "./agents.json5"],
  ["tools.toolsBySender", { "*": { deny: ["exec"] } }],
  ["tools.subagents.tools.deny", ["exec"]],
  ["tools.sessions.visibility", "self"],
  ["tools.message.crossContext.allowWithinProvider", false],
  ["tools.exec.host", "node"],
  ["tools.exec.strictInlineEval", true],
  ["agents.entries.kids.tools.toolsBySender", { "id:7": { deny: ["read"] } }],
  ["agents.entries.kids.modelPolicy", { allow: ["local/*"] }],
  ["agents.defaults.heartbeat.activeHours", { start: "09:00", end: "17:00" }],
  ["agents.defaults.heartbeat.directPolicy", "block"],
  ["agents.defaults.sandbox.docker.seccompProfile", "/etc/strict.json"],
  ["agents.defaults.memorySearch.enabled", false],
  ["browser.evaluateEnabled", false],
  ["browser.ssrfPolicy.hostnameAllowlist", ["wiki.test"]],
  ["cron.enabled", false],
  ["skills.entries.payments.enabled", false],
  ["channels.telegram.direct.7.tools", { deny: ["write"] }],
  ["channels.telegram.groups.-5.toolsBySender", { "*": { deny: ["exec"] } }],
  ["channels.telegram.groups.-5.skills", []],
  ["channels.discord.guilds.1.channels.2.tools", { deny: ["exec"] }],
  ["channels.slack.actions.pins", false],
  // Keys that no OpenClaw has yet.
  ["tools.web.fetch.blockedDomains", ["bank.test"]],
  ["tools.exec.requireSecondFactor", true],
];

const IN_GATEWAY: [string, unknown][] = [
  ["broadcast", { "telegram:-5": ["a", "b"] }],
  ["commands.allowFrom", { telegram: ["7"] }],
  ["commands.text", false],
  ["session.sendPolicy", { rules: [{ action: "deny", match: { chatType: "group" } }] }],
  ["messages.groupChat.visibleReplies", "message_tool"],
  ["gateway.tls.enabled", true],
  ["gateway.nodes.denyCommands", ["system.run"]],
  ["accessGroups.staff.type", "discord.channelAudience"],
  ["channels.defaults.contextVisibility", "allowlist"],
  ["channels.telegram.accounts", { work: { dmPolicy: "disabled" } }],
  ["channels.telegram.configWrites", false],
  ["channels.whatsapp.denyFrom", ["15550100"]],
  ["channels.discord.guilds.our-club", {}],
  ["channels.discord.guilds.1.channels.lobby", { enabled: false }],
  ["channels.discord.guilds.1.ignoreOtherMentions", true],
  ["channels.discord.execApprovals", { approvers: ["7"] }],
  ["channels.slack.channels.lobby", { users: ["U7"] }],
  ["channels.slack.implicitMentions.threadParticipation", false],
  ["channels.feishu.dynamicAgentCreation.enabled", true],
  ["channels.feishu.groupSessionScope", "group_sender"],
];

const HARMLESS: [string, unknown][] = [
  ["tools.elevated", { enabled: false, allowFrom: { telegram: ["7"] } }],
  ["tools.fs.workspaceOnly", true],
  ["tools.exec", { host: "sandbox", safeBins: ["jq"], timeoutSeconds: 60 }],
  ["tools.subagents.tools.deny", []],
  ["tools.sessions.visibility", "tree"],
  ["plugins", { deny: ["calls"], allow: ["telegram"] }],
  ["commands", { native: "auto", bash: false, restart: true }],
  ["session", { dmScope: "per-channel-peer", sendPolicy: { default: "allow" } }],
  ["gateway.nodes.denyCommands", ["camera.snap"]],
  ["agents.defaults", { blockStreamingDefault: "on", modelPolicy: {}, subagents: { allowAgents: ["x"] } }],
  ["channels.discord", { allowBots: false, contextVisibility: "all", actions: { moderation: false } }],
  ["channels.telegram", { enabled: false, accounts: { work: {} } }],
  ["channels.signal.groups.family.users", ["7"]],
  ["channels.matrix.groups.lobby.denyFrom", ["7"]],
];

test.each(EVERYWHERE)("%s stops any start, by name", (path, value) => {
  expect(() => parseConfig(at(path, value))).toThrow(`${path}: this restriction cannot be honoured`);
});

test.each(IN_GATEWAY)("%s stops the gateway, by name, and not a host that has its own", (path, value) => {
  const loaded = parseConfig(at(path, value));
  expect(() => refuseForGateway(loaded)).toThrow(`${path}: this restriction cannot be honoured`);
});

test.each(HARMLESS)("%s restricts nothing that is here", (path, value) => {
  expect(() => refuseForGateway(parseConfig(at(path, value)))).not.toThrow();
});

test.each([
  [{ agentId: "nobody", match: { channel: "telegram" } }, "bindings[0].agentId"],
  [{ agentId: "main", type: "acp", match: { channel: "telegram" } }, "bindings[0].type"],
  [{ agentId: "main", match: { channel: "telegram", accountId: "work" } }, "bindings[0].match.accountId"],
  [{ agentId: "main", match: { channel: "telegram", language: "fr" } }, "bindings[0].match.language"],
])("a binding that cannot be followed is named: %j", (binding, path) => {
  expect(() => refuseForGateway(parseConfig({ channels: { telegram: {} }, bindings: [binding] }))).toThrow(path);
});

test("commands that must run in a sandbox are not run without one", () => {
  const config = { tools: { exec: { host: "sandbox" } }, agents: { defaults: { sandbox: { mode: "off" } } } };
  expect(() => parseConfig(config)).toThrow("tools.exec.host");
});

test.each([
  [{ security: "deny", ask: "always" }, "deny"],
  [{ security: "allowlist" }, "deny"],
  [{ security: "allowlist", ask: "on-miss" }, "ask"],
  [{ security: "full", ask: "always" }, "ask"],
  [{ security: "full", ask: "on-miss" }, "run"],
  [{ ask: "always" }, "ask"],
  [{ mode: "deny" }, "deny"],
  [{ mode: "allowlist" }, "deny"],
  [{ mode: "auto" }, "ask"],
  [{ mode: "full" }, "run"],
])("tools.exec %j means %s, for all agents or for one", (exec, meant) => {
  const verdict = ({ deny, ask }: { deny?: string[]; ask?: string[] } = {}) =>
    deny?.includes("exec") ? "deny" : ask?.includes("exec") ? "ask" : "run";
  const { config } = parseConfig({ agents: { entries: { kids: { tools: { exec } } } } });
  expect(verdict(parseConfig({ tools: { exec } }).config.tools)).toBe(meant);
  expect([verdict(config.tools), verdict(settingsFor(config, "kids").tools)]).toEqual(["run", meant]);
});

test("a tool is denied by OpenClaw's name for it", () => {
  const { config } = parseConfig({ tools: { deny: ["view_image", "automations", "bundle-mcp"] } });
  expect(config.tools.deny).toEqual(expect.arrayContaining(["image", "cron", "*__*"]));
});

test.each([
  [{}, "main"],
  [{ list: [{ id: "a" }] }, "main"],
  [{ list: [{ id: "a" }, { id: "b", default: true }] }, "b"],
  [{ entries: { a: {} } }, "a"],
  [{ entries: { a: {}, main: {} } }, "main"],
  [{ entries: { main: {}, a: { default: true } } }, "a"],
  [{ entries: { a: {}, b: {} } }, undefined],
  [{ ownership: "explicit", entries: { a: {}, main: {} } }, undefined],
  [{ ownership: "explicit", defaults: { systemAgent: { agentId: "b" } }, entries: { a: {}, b: {} } }, "b"],
])("the default agent of %j is %s", (agents, id) => {
  expect(defaultAgentOf(parseConfig({ agents }).config)).toBe(id);
});

test("an entry gets neither the default agent's files, its heartbeat, nor fallbacks that it did not name", () => {
  const defaults = { workspace: "/srv/w", heartbeat: { every: "1h" }, model: { primary: "a/1", fallbacks: ["a/2"] } };
  const { config } = parseConfig({
    agents: { defaults, entries: { home: { default: true }, kids: { model: "b/1" } } },
  });
  expect(settingsFor(config, "home")).toMatchObject({ workspace: "/srv/w", model: defaults.model });
  expect(settingsFor(config, "kids").workspace).toBe("/srv/w/kids");
  expect(settingsFor(config, "kids").model).toEqual({ primary: "b/1" });
  expect(heartbeatsOf(config).flatMap(({ agentId, every }) => (every ? [agentId] : []))).toEqual(["home"]);
});

test("a file that OpenClaw wrote has its stricter defaults: the agent that it lists, and no group that it does not", () => {
  const written = { agents: { list: [{ id: "home" }] }, channels: { telegram: {} } };
  const { config } = parseConfig({ meta: { lastTouchedVersion: "2026.4.25" }, ...written });
  expect([defaultAgentOf(config), config.channels.telegram?.groupPolicy]).toEqual(["home", "allowlist"]);
});
