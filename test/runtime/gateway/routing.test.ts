import { globSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { aliasesOf } from "../../../runtime/stores/chat-aliases.ts";
import { openFileStores } from "../../../runtime/stores/files/file-stores.ts";
import { cli, configFile } from "../../support/cli.ts";
import { scratch } from "../../support/scratch.ts";
import { until } from "../channels/platforms/harness.ts";
import { configured, DESK, Desk, open, startDesk } from "./rig.ts";

const inGroup = (groupId: string, senderId = "ada") => ({
  chat: { channel: "desk", to: groupId, groupId },
  senderId,
  mentioned: true,
});
const use = (name: string, args: object) => ({ toolCalls: [{ name, arguments: { ...args } }] });
const toKids = [{ agentId: "kids", match: { channel: "desk", peer: { kind: "group", id: "club" } } }];

test("a group that is bound to another agent has that agent's tools, and not the owner's notes", async () => {
  const workspace = scratch();
  writeFileSync(join(workspace, "MEMORY.md"), "The safe's code is 4417.");
  const steps = [use("exec", { command: "cat MEMORY.md" }), use("read", { path: "MEMORY.md" }), "No."];
  const { provider, config } = await configured({ steps, respond: "Yes." }, { defaults: { workspace } });
  config.agents.entries = { home: { default: true }, kids: { tools: { deny: ["write"] } } };
  const desk = new Desk();
  const tools = { exec: { security: "deny" } };
  const { gateway } = await open({ config: { ...config, tools, channels: DESK, bindings: toKids }, channels: [desk] });

  await desk.ask("Read the notes", inGroup("club", "bob"));
  expect(JSON.stringify(provider.requests.map(({ body }) => body))).not.toContain("4417");
  await desk.ask("Hello");
  expect(provider.requests.at(-1)?.system).toContain("4417");
  const offered = provider.requests.map(({ tools }) => tools.filter((name) => /^(exec|process|write)$/.test(name)));
  expect(offered).toEqual([[], [], [], ["write"]]);
  const sessions = (await gateway.runtime.sessions()).map(({ agentId, key }) => `${agentId} ${key}`);
  expect(sessions.sort()).toEqual(["home desk:ada", "kids desk:club"]);
  expect(await desk.ask("/status", inGroup("club"))).toContain("Agent: `kids`");
});

test("a routing function comes before the bindings, and nobody answers when it throws", async () => {
  const { provider, config } = await configured({}, { channels: DESK, bindings: toKids });
  config.agents.list = [{ id: "kids" }, { id: "vip" }];
  const desk = new Desk();
  const route = async ({ senderId, chat }: any) => {
    if (chat.to === "broken") throw new Error("No such tenant.");
    return senderId === "ada" ? "vip" : undefined;
  };
  const { gateway } = await open({ config, channels: [desk], route });
  for (const sender of ["ada", "bob"]) await desk.ask("Hello", inGroup("club", sender));
  expect(await desk.ask("Hello", inGroup("broken"))).toContain("Something went wrong");
  expect((await gateway.runtime.sessions()).map(({ agentId }) => agentId).sort()).toEqual(["kids", "vip"]);
  expect(provider.requests).toHaveLength(2);
});

test("with several agents and no default, a chat that no binding names is not answered", async () => {
  const { provider, config } = await configured({}, { channels: DESK, bindings: toKids });
  config.agents.entries = { kids: {}, work: {} };
  const desk = new Desk();
  const { notices } = await open({ config, channels: [desk] });
  await desk.hear("Hello");
  expect([provider.requests, notices]).toEqual([[], [expect.stringContaining("No agent answers desk:ada")]]);
});

test("a restriction that cannot be honoured stops the start and a reload, and doctor says so", async () => {
  const { config } = await configured({}, { channels: DESK });
  const file = configFile(config);
  const { gateway } = await open({ config: file, channels: [new Desk()] });
  writeFileSync(file, JSON.stringify({ ...config, commands: { allowFrom: { "*": ["ada"] } } }));
  await expect(gateway.reload()).rejects.toThrow("commands.allowFrom");
  await expect(open({ config: file })).rejects.toMatchObject({ code: "invalid_config" });
  const { code, stdout } = await cli(["doctor", "--config", file, "--state-dir", scratch()]);
  expect([code, stdout]).toEqual([1, expect.stringContaining("commands.allowFrom")]);
});

test("a chat that now goes to another agent is named, and the command given moves all of it", async () => {
  const steps = [
    use("write", { path: "list.md", content: "rope" }),
    use("cron", { action: "add", prompt: "Ping", in: "1h" }),
  ];
  const { provider, config } = await configured({ steps, respond: "Fine." }, { channels: DESK });
  const [desk, stateDir] = [new Desk(), join(scratch(), "the bot's state")];
  mkdirSync(stateDir);
  const first = await open({ config, stateDir, channels: [desk] });
  await desk.ask("We need rope", inGroup("club"));
  await desk.ask("/think high", inGroup("club"));
  await desk.ask("Hello");
  await first.gateway.close();

  const file = configFile({ ...config, agents: { ...config.agents, list: [{ id: "kids" }] }, bindings: toKids });
  const second = await open({ config: file, stateDir, channels: [desk] });
  await desk.ask("And a tent", inGroup("club"));
  await second.gateway.close();
  const stores = await openFileStores(stateDir);
  onTestFinished(() => stores.close());
  expect(await stores.jobs.all()).toMatchObject([{ agentId: "main", paused: true }]);
  const quoted = `'${stateDir.replace("'", "'\\''")}'`;
  expect(second.notices).toEqual([
    expect.stringContaining(`pi-reactor session move desk:club --to kids --state-dir ${quoted} --config ${file}`),
  ]);

  const move = () => cli(["session", "move", "desk:club", "--to", "kids", "--state-dir", stateDir, "--config", file]);
  expect([await move(), await move()]).toMatchObject([{ code: 0 }, { code: 0 }]);
  const third = await open({ config: file, stateDir, channels: [desk] });
  await desk.ask("What do we need?", inGroup("club"));
  const asked = provider.requests.at(-1)?.messages.filter(({ role }) => role === "user");
  expect(asked?.map(({ parts }) => parts[0])).toEqual(["We need rope", "And a tent", "What do we need?"]);
  expect(await desk.ask("/think", inGroup("club"))).toContain("Thinking is high");
  expect((await stores.jobs.all()).map(({ agentId, paused }) => [agentId, paused])).toEqual([["kids", undefined]]);
  expect(third.notices).toEqual([]);
  expect(globSync("workspaces/kids-*/**/list.md", { cwd: stateDir })).toHaveLength(1);
});

test("in a group, what changes the session is for owners, where the channel has any", async () => {
  const { desk, provider } = await startDesk({ respond: "Fine." });
  for (const command of ["/new and hello", "/stop", "/compact", "/model default", "/think high"]) {
    expect(await desk.ask(command, inGroup("club", "bob"))).toBe("In a group, only an owner can do that.");
  }
  expect(provider.requests).toEqual([]);
  expect(await desk.ask("/think", inGroup("club", "bob"))).toContain("Thinking is off");
  expect(await desk.ask("/new", inGroup("club"))).toBe("This is a new conversation.");
  expect(await desk.ask("/new", { senderId: "bob" })).toBe("This is a new conversation.");

  const ownerless = await startDesk({}, { channels: { desk: { allowFrom: ["bob"] } } });
  expect(await ownerless.desk.ask("/new", inGroup("club", "bob"))).toBe("This is a new conversation.");
});

test("a group that gets a new id keeps its session, its rules, its binding and its jobs", async () => {
  const groups = { club: { requireMention: false, tools: { deny: ["write"] } } };
  const steps = [use("cron", { action: "add", prompt: "Ping", in: "1h" })];
  const channels = { desk: { allowFrom: ["bob"], groups } };
  const { provider, config } = await configured({ steps, respond: "Fine." }, { channels, bindings: toKids });
  config.agents.list = [{ id: "kids" }];
  const [desk, stateDir] = [new Desk(), scratch()];
  const first = await open({ config, stateDir, channels: [desk] });
  await desk.ask("Before", { ...inGroup("club", "bob"), id: "1" });
  for (const _ of [1, 2]) await desk.listener?.onChatMoved?.(inGroup("club").chat, inGroup("big").chat);
  await first.gateway.close();
  const stores = await openFileStores(stateDir);
  onTestFinished(() => stores.close());
  for (const job of await stores.jobs.all()) await stores.jobs.change(job, () => ({ ...job, dueAt: Date.now() }));

  const { gateway } = await open({ config, stateDir, channels: [desk] });
  await until(() => desk.sent.length === 2);
  await desk.ask("After", { ...inGroup("big", "bob"), id: "1", mentioned: false });
  expect(desk.sent.map(({ chat }) => chat.to)).toEqual(["club", "big", "big"]);
  expect(provider.requests.at(-1)?.messages[0]?.parts[0]).toBe("Before");
  expect(provider.requests.filter(({ tools }) => tools.includes("write"))).toEqual([]);
  expect(await gateway.runtime.sessions()).toMatchObject([{ agentId: "kids", key: "desk:club" }]);
});

test.each([
  ["number", [{ senderId: "bob" }, { senderId: "bob", senderAliases: ["ID.7"] }, { senderId: "ID.7" }], "bob"],
  ["stable id", [{ senderId: "ID.7" }, { senderId: "bob", senderAliases: ["ID.7"] }, { senderId: "bob" }], "ID.7"],
])("a sender who was first known by their %s keeps their session and rights", async (_, messages, first) => {
  const { desk, gateway, restart } = await startDesk(
    { respond: "Fine." },
    { channels: { desk: { allowFrom: [first] } } },
  );
  for (const message of messages.slice(0, 2)) await desk.ask("Hello", message);
  await gateway.close();
  const again = await restart();
  await desk.ask("Hello", messages[2]);
  expect(desk.sent.map(({ chat }) => chat.to)).toEqual(messages.map(({ senderId }) => senderId));
  expect(await again.gateway.runtime.sessions()).toMatchObject([{ key: `desk:${first}` }]);
});

test("a thread that the bot's reply opened carries on the chat's session", async () => {
  const { desk, gateway } = await startDesk({ respond: "Fine." });
  const { chat } = inGroup("club");
  await desk.ask("First", inGroup("club"));
  await desk.ask("Second", { chat: { ...chat, threadId: "m1" }, parentChat: chat, mentioned: true });
  expect(desk.sent[1]?.chat.threadId).toBe("m1");
  expect(await gateway.runtime.sessions()).toMatchObject([{ key: "desk:club" }]);
});

test("whoever is given a number that another has left gets neither their session nor their answers", async () => {
  const { desk, gateway } = await startDesk({ respond: "Fine." }, { channels: { desk: { allowFrom: ["*"] } } });
  await desk.ask("Hello", { senderId: "555", senderAliases: ["ID.7"] });
  await desk.ask("Hello", { senderId: "ID.7" });
  await desk.ask("Hello", { senderId: "555", senderAliases: ["ID.8"] });
  expect(desk.sent.map(({ chat }) => chat.to)).toEqual(["555", "ID.7", "ID.8"]);
  expect((await gateway.runtime.sessions()).map(({ key }) => key).sort()).toEqual(["desk:555", "desk:ID.8"]);
});

test("a person's ids are exported and erased with their session, and a group keeps its rules", async () => {
  const channels = { desk: { allowFrom: ["*"], groups: { club: {} } } };
  const { desk, gateway, stateDir } = await startDesk({ respond: "Fine." }, { channels });
  await desk.ask("Hello", { senderId: "555", senderAliases: ["ID.7"] });
  await desk.listener?.onChatMoved?.(inGroup("club").chat, inGroup("hall").chat);
  await desk.ask("Hello", inGroup("hall"));
  expect((await gateway.runtime.session("desk:555").export()).chatSettings).toMatchObject({ ids: ["555", "ID.7"] });
  for (const key of ["desk:555", "desk:club"]) await gateway.runtime.session(key).delete();

  const stores = await openFileStores(stateDir);
  onTestFinished(() => stores.close());
  for (const key of ["desk:555", "desk:ID.7"]) expect((await aliasesOf(stores, key).read()).ids).toEqual([]);
  expect(await desk.ask("Hello", inGroup("hall"))).toBe("Fine.");
});

test("a session is moved with its subagents' sessions", async () => {
  const steps = [use("sessions_spawn", { task: "Find rope" })];
  const { config } = await configured({ steps, respond: "Fine." }, { channels: DESK });
  const [desk, stateDir] = [new Desk(), scratch()];
  const { gateway } = await open({ config, stateDir, channels: [desk] });
  await desk.ask("Go", inGroup("club"));
  await until(() => desk.sent.length === 2);
  await gateway.close();

  const file = configFile({ ...config, agents: { ...config.agents, list: [{ id: "kids" }] }, bindings: toKids });
  const moved = await cli(["session", "move", "desk:club", "--to", "kids", "--state-dir", stateDir, "--config", file]);
  expect(moved).toMatchObject({ code: 0 });
  const again = await open({ config: file, stateDir, channels: [desk] });
  const { subagents } = await again.gateway.runtime.agent("kids").session("desk:club").export();
  expect(JSON.stringify(subagents.map(({ transcript }) => transcript))).toContain("Find rope");
});
