// Which of OpenClaw's keys restrict something, among those that mean nothing here.
import type { Config } from "./schema.ts";

type Test = (value: unknown, config: Config) => boolean;

/** `*` is any one key, and `**` any number. An agent's own settings are matched as `agent.…`, and its tools as `tools.…`. */
export const paths = (...patterns: string[]) =>
  new RegExp(
    `^(${patterns.join("|").replace(/\.\*\*|\*|\./g, (sign) => ({ ".": "\\.", "*": "[^.]+" })[sign] ?? "(\\.[^.]+)*")})$`,
  );

/** Each only grants something, governs a feature that is not here, or asks for what is always so. */
export const HARMLESS = paths(
  "(plugins|hooks|talk|tts|discovery|acp|canvasHost|ui|wizard|meta|update|diagnostics|secrets|security|approvals)",
  "(cloudWorkers|session.sharing|transcripts|(models|auth).**.(?!\\$)*)",
  "tools.(elevated|agentToAgent|codeMode|swarm|github|sessions_spawn|toolSearch|loopDetection|web.x_search)",
  "tools.(fs|exec.applyPatch).workspaceOnly",
  "tools.exec.(safeBin*|reviewer|approvalRunningNoticeMs)",
  "tools.media.(image|video|models)",
  "agent.(subagents.allowAgents|compaction.*|blockStreaming(*)?|embedded*|sandbox.ssh|sandbox.docker.readOnlyRoot)",
  "(skills.(allowBundled|install|workshop|load)|cron.(webhook*|triggers)|browser.extensionRelay|mcp.servers.*.codex)",
  "gateway.(controlUi|tailscale|remote|tools|roles|allowRealIpFallback|auth.(allowTailscale|trustedProxy)|nodes.(pairing|allowCommands))",
  "gateway.(nodes.commands.allow|http.securityHeaders|http.endpoints.responses|http.endpoints.*.images)",
  "channels.*.**.(allowBots|errorPolicy|alsoAllow|mentionPatterns|presenceEvents|blockStreaming(*)?)",
  "channels.*.(voice|reactionAllowlist|userTokenReadOnly|dangerouslyAllowNameMatching|network)",
  "channels.(feishu.tools|discord.dm.group*)",
);

const isFalse: Test = (value) => value === false;
export const isSet = (value: unknown) =>
  Boolean(value) && !(typeof value === "object" && Object.keys(value ?? {}).length === 0);
const always: Test = () => true;
const other =
  (usual: string): Test =>
  (value) =>
    value !== usual;
const mentions =
  (words: RegExp): Test =>
  (value) =>
    words.test(JSON.stringify(value));
const mayLeaveSandbox = ({ agents }: Config) =>
  [agents.defaults, ...agents.list].some(({ sandbox }) => sandbox.mode !== "all");

/** The restrictions whose names do not give them away, and those with a remedy of their own. The first match decides. */
export const KNOWN: readonly (readonly [path: RegExp, restricts: Test, remedy?: string])[] = [
  [paths("(*.**.)?\\$include"), always, "other files are not read. Put their content here"],
  [paths("broadcast"), isSet, "a chat has one agent. Name it in bindings"],
  [paths("bindings.match.*(.*)?"), always],
  [
    paths("channels.*.accounts"),
    isSet,
    "a channel has one account. Move its keys up a level, and give each other account a gateway of its own",
  ],
  [paths("channels.discord.guilds.**.tools"), isSet, "write it as channels.discord.groups.<server id>.tools"],
  [paths("channels.*.**.(tools|skills)"), (value) => Array.isArray(value) || isSet(value)],
  [
    paths("(tools|channels.*.**).toolsBySender"),
    isSet,
    "tools cannot depend on the sender. Bind their chats to another agent",
  ],
  [paths("channels.*.actions.(reactions|messages|pins|(send|edit|delete)Message)"), isFalse, 'deny the tool "message"'],
  [paths("channels.*.(configWrites|implicitMentions.*|dm.groupEnabled)", "channels.*.direct.**.enabled"), isFalse],
  [paths("channels.*.(dm.groupChannels|dynamicAgentCreation.enabled)", "channels.*.**.ignoreOtherMentions"), isSet],
  [
    paths("channels.*.execApprovals"),
    mentions(/"approvers":\[[^\]]|"enabled":false|Filter"/),
    "a channel's owners approve",
  ],
  [paths("channels.*.contextVisibility"), other("all")],
  [paths("channels.*.**.groupSessionScope"), mentions(/sender/)],
  [paths("(messages|agent).**.(visibleReplies|unmentionedInbound)"), mentions(/message_tool|room_event/)],
  [paths("agent.groupChat.historyLimit"), (value) => value === 0, "write it as messages.groupChat.historyLimit"],
  [paths("session.sendPolicy"), mentions(/"deny"/)],
  [paths("tools.exec.host"), (host, config) => host === "node" || (host === "sandbox" && mayLeaveSandbox(config))],
  [paths("tools.exec.strictInlineEval", "tools.media.audio.scope", "logging.redactPatterns"), isSet],
  [paths("tools.sessions.visibility"), (value) => value === "self"],
  [paths("(tools.web.search|agent.memory(.s|S)earch|memory.search).enabled"), isFalse, "put its tools in tools.deny"],
  [paths("cron.enabled", "skills.entries.*.enabled", "browser.evaluateEnabled", "commands.text"), isFalse],
  [paths("agent.sandbox.docker.(seccompProfile|apparmorProfile|ulimits|memorySwap|user)"), isSet],
  [paths("agent.(heartbeat.activeHours|subagents.runTimeoutSeconds)", "mcp.servers.*.toolFilter"), isSet],
  [paths("agent.contextInjection"), (value) => value === "never"],
  [paths("gateway.(tls.enabled|auth.rateLimit)"), isSet, "put a proxy in front"],
  [paths("gateway.http.endpoints.chatCompletions.enabled"), isFalse],
  [paths("gateway.nodes.(denyCommands|commands.deny)"), mentions(/"(system|\*)/), 'deny the tool "nodes"'],
];
