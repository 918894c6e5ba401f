import { expect, test } from "vitest";
import { parseConfig, refuseForGateway } from "../../../runtime/config/load.ts";
import { accessOf } from "../../../runtime/gateway/chats/access.ts";
import type { Conversation } from "../../../runtime/gateway/chats/conversation.ts";
import { agentOf } from "../../../runtime/gateway/chats/routing.ts";

/** `7` is a direct message from 7, `7@G` one in the group G, and `7@G/T` one in its topic or channel T. */
function from(channel: string, written: string, more: Partial<Conversation> = {}): Conversation {
  const [senderId = "", groupId, room] = written.split(/[@/]/);
  const where = channel === "discord" ? { to: room ?? senderId } : { to: groupId ?? senderId, threadId: room };
  const chat = { channel, groupId, ...where };
  return { chat, senderId, senderIds: [senderId], chatIds: [chat.to], sessionKey: "", ...more };
}

function load(written: object) {
  const loaded = parseConfig(written);
  refuseForGateway(loaded);
  return loaded.config;
}

const open = { groupPolicy: "open" };
const listed = { groupPolicy: "allowlist" };

test.each<[channel: string, settings: object, answered: string, ignored: string]>([
  ["telegram", { allowFrom: ["tg:7", "Telegram:8", 9] }, "7 8 9 7@-1", "6 6@-1"],
  ["telegram", { allowFrom: ["discord:7", "tg:*"] }, "", "7"],
  ["telegram", { dmPolicy: "disabled", allowFrom: ["*"], owners: [7] }, "7@-1", "7 8"],
  ["telegram", { dmPolicy: "open", allowFrom: [7] }, "7", "8"],
  ["telegram", { dmPolicy: "open", allowFrom: ["*"] }, "7", "7@-1"],
  ["telegram", { dmPolicy: "open", allowFrom: ["*"], groups: { "-1": {} } }, "7@-1", "7@-2"],
  ["telegram", { ...open, groups: { "-1": { topics: { 1: { enabled: false } } } } }, "7@-1/2", "7@-1"],
  ["telegram", { ...open, groups: { "-1": { topics: { "*": { allowFrom: [7] }, 2: {} } } } }, "7@-1/2", "8@-1/2"],
  ["telegram", { dmPolicy: "pairing" }, "", "7"],
  ["telegram", { groupPolicy: "disabled", owners: [7], groups: { "-1": open } }, "7", "7@-1 7@-2"],
  ["telegram", { ...listed, allowFrom: [7] }, "7", "7@-1"],
  ["telegram", { ...listed, allowFrom: [7], groupAllowFrom: ["tg:8"] }, "7 8@-1", "8 7@-1"],
  ["telegram", { ...listed, owners: [7], groups: { "-1": {} } }, "7@-1", "7@-2 8@-1"],
  ["telegram", { allowFrom: [7], owners: [8], groups: { "-1": {} } }, "7@-1 8@-2", "7@-2"],
  ["telegram", { allowFrom: [7], groupAllowFrom: [] }, "7", "7@-1"],
  ["telegram", { ...open, allowFrom: [7] }, "8@-1", "8"],
  ["telegram", { ...open, groups: { "-1": {}, "-2": { allowFrom: [7] } } }, "8@-1 7@-2", "8@-2 8@-3"],
  ["telegram", { allowFrom: [7], groups: { "*": {}, "-1": open, "-2": { enabled: false } } }, "8@-1 7@-3", "7@-2 8@-3"],
  [
    "telegram",
    { ...open, groups: { "-1": { topics: { 2: { allowFrom: [7] }, 3: { enabled: false } } } } },
    "8@-1 7@-1/2",
    "8@-1/2 7@-1/3",
  ],
  [
    "whatsapp",
    { allowFrom: ["+1 (555) 010-0199", "whatsapp:+4470", "4471@s.whatsapp.net"] },
    "15550100199 4470 4471",
    "4472",
  ],
  ["whatsapp", { ...listed, allowFrom: ["+7"] }, "7@g", "8@g"],
  ["discord", { allowFrom: ["user:7", "discord:8", "<@!9>"] }, "7 8 9", "6"],
  ["discord", { dm: { allowFrom: ["7"], policy: "allowlist" } }, "7", "8"],
  ["discord", { dm: { enabled: false }, allowFrom: ["7"] }, "", "7"],
  ["discord", { ...listed, allowFrom: ["7"], guilds: { 1: {} } }, "8@1/5", "8 7@2/5"],
  ["discord", { ...open, guilds: { 1: { users: ["7"] } } }, "7@1/5 8@2/5", "8@1/5"],
  [
    "discord",
    { guilds: { 1: { users: ["7"], channels: { 5: {}, 6: { users: ["*"] }, 4: { allow: false } } } } },
    "7@1/5 8@1/6",
    "8@1/5 7@1/4 7@1/3",
  ],
  ["slack", { allowFrom: ["user:U7", "slack:u8"] }, "U7 U8", "U9"],
  ["slack", { ...listed, channels: { C1: {}, C2: { users: ["U7"] } } }, "U8@C1 U7@C2", "U8@C2 U7@C3 U7"],
  ["slack", { ...open, channels: { C1: { enabled: false } } }, "U7@C2", "U7@C1"],
  ["slack", { channels: { "*": { users: ["U7"] }, C1: { requireMention: false } } }, "U7@C1 U7@C2", "U8@C1"],
  ["feishu", { allowFrom: ["feishu:ou_7"], groups: { "*": {} } }, "ou_7 ou_7@oc_1", "ou_8@oc_1"],
  [
    "feishu",
    { ...listed, groupAllowFrom: ["oc_1"], groups: { "*": {}, oc_2: {} } },
    "ou_8@oc_1 ou_8@oc_2",
    "ou_8@oc_3",
  ],
  [
    "feishu",
    { groupAllowFrom: ["oc_1", "oc_2"], groupSenderAllowFrom: ["ou_7"], groups: { oc_2: { allowFrom: ["ou_8"] } } },
    "ou_7@oc_1 ou_8@oc_2",
    "ou_8@oc_1 ou_7@oc_2",
  ],
  ["feishu", { groupPolicy: "disabled", groups: { oc_1: {} }, allowFrom: ["*"] }, "ou_7", "ou_7@oc_1"],
])("%s with %j answers %j and not %j", (channel, settings, answered, ignored) => {
  const config = load({ channels: { [channel]: settings } });
  const senders = `${answered} ${ignored}`.trim().split(" ");
  expect(senders.filter((sender) => accessOf(from(channel, sender), config).allowed).join(" ")).toBe(answered);
});

test("Discord's roles let a member in, and a thread has its channel's rule", () => {
  const config = load({ channels: { discord: { guilds: { 1: { roles: ["3"], channels: { 5: {} } } } } } });
  const allowed = (more: Partial<Conversation>) => accessOf(from("discord", "7@1/99", more), config).allowed;
  expect(allowed({ senderRoles: ["3"], parentId: "5" })).toBe(true);
  expect(allowed({ senderRoles: ["4"], parentId: "5" })).toBe(false);
  expect(allowed({ senderRoles: ["3"], parentId: "6" })).toBe(false);
});

test("access groups, the channels' default policy and OpenClaw's owners", () => {
  const config = load({
    accessGroups: { staff: { type: "message.senders", members: { telegram: [7], "*": [8], slack: [9] } } },
    commands: { ownerAllowFrom: ["telegram:7", "discord:8", "telegram:9"] },
    channels: {
      defaults: { groupPolicy: "disabled" },
      telegram: { allowFrom: ["accessGroup:staff", "accessGroup:none"] },
    },
  });
  expect(["7", "8", "9", "7@-1"].map((sender) => accessOf(from("telegram", sender), config))).toMatchObject([
    { allowed: true, isOwner: true },
    { allowed: true, isOwner: false },
    { allowed: false },
    { allowed: false },
  ]);
});

test("the narrowest binding wins, whatever the order", async () => {
  const matches = {
    channel: { channel: "discord", accountId: "*" },
    account: { channel: "discord" },
    guild: { channel: "discord", guildId: "1" },
    roles: { channel: "discord", guildId: "1", roles: ["3"] },
    direct: { channel: "discord", peer: { kind: "direct", id: "*" } },
    room: { channel: "discord", peer: { kind: "channel", id: "5" } },
    thread: { channel: "discord", peer: { kind: "channel", id: "channel:98" } },
    person: { channel: "discord", peer: { kind: "direct", id: "7" } },
    team: { channel: "slack", teamId: "T1" },
    group: { channel: "telegram", peer: { kind: "group", id: "-1" } },
    topic: { channel: "telegram", peer: { kind: "group", id: "-1:topic:2" } },
  };
  const config = load({
    agents: { list: Object.keys(matches).map((id) => ({ id })) },
    bindings: Object.entries(matches).map(([agentId, match]) => ({ agentId, match })),
    channels: { discord: {}, telegram: { groups: { "-1": { topics: { 4: { agentId: "team" } } } } } },
  });
  const cases: [Conversation, string][] = [
    [from("discord", "7@2/6"), "account"],
    [from("discord", "7@1/6"), "guild"],
    [from("discord", "7@1/6", { senderRoles: ["3"] }), "roles"],
    [from("discord", "7@1/5", { senderRoles: ["3"] }), "room"],
    [from("discord", "7@1/99", { parentId: "5" }), "room"],
    [from("discord", "7@1/98", { parentId: "5" }), "thread"],
    [from("discord", "8"), "direct"],
    [from("discord", "7"), "person"],
    [from("slack", "U7", { teamId: "T1" }), "team"],
    [from("slack", "U7", { teamId: "T2" }), "main"],
    [from("telegram", "7@-1/3"), "group"],
    [from("telegram", "7@-1/2"), "topic"],
    [from("telegram", "7@-1/4"), "team"],
    [from("telegram", "-1"), "main"],
  ];
  expect(await Promise.all(cases.map(([source]) => agentOf(source, config)))).toEqual(cases.map(([, id]) => id));
});

test("a file named openclaw.json answers in no group that it does not list", () => {
  const allowedBy = (file: string) =>
    accessOf(from("telegram", "7@-1"), parseConfig({ channels: { telegram: { allowFrom: [7] } } }, file).config)
      .allowed;
  expect(["/home/ada/openclaw.json", "/home/ada/bot.json5"].map(allowedBy)).toEqual([false, true]);
});

test("a forum's General topic is bound as the topic 1", async () => {
  const bind = (agentId: string, id: string) => ({
    agentId,
    match: { channel: "telegram", peer: { kind: "group", id } },
  });
  const config = load({
    agents: { list: [{ id: "group" }, { id: "general" }] },
    bindings: [bind("group", "-1"), bind("general", "-1:topic:1")],
  });
  const agents = ["7@-1", "7@-1/2"].map((sender) => agentOf(from("telegram", sender), config));
  expect(await Promise.all(agents)).toEqual(["general", "group"]);
});
