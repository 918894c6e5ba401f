// What `doctor` looks at. It sends no model a message, and so costs nothing.
import { statSync } from "node:fs";
import { plural } from "../../visualizations/figures.ts";
import { knownProviders } from "../auth/available-profiles.ts";
import { configuredChannels } from "../channels/configured.ts";
import { defaultAgentOf, settingsFor } from "../config/agent-settings.ts";
import { messageOf } from "../config/error.ts";
import { refuseForGateway } from "../config/load.ts";
import type { Config } from "../config/schema.ts";
import { closest } from "../config/spelling.ts";
import { allowedSenders } from "../gateway/chats/access.ts";
import { describeRerouted, reroutedChats } from "../gateway/chats/stored-chats.ts";
import { catalogue } from "../pi/catalogue.ts";
import { findSandbox } from "../sandbox/find-sandbox.ts";
import type { AgentServices } from "../session/agents/agent-services.ts";
import { modelChain } from "../session/agents/model-chain.ts";
import { PACKAGES as CLUSTER_PACKAGES } from "../stores/postgres/database.ts";
import { hasBrowser } from "../tools/browser/find-browser.ts";
import { describeCooldown } from "./auth.ts";
import type { Services } from "./with-services.ts";

export interface Finding {
  readonly topic: string;
  /** A `problem` keeps the agent from answering, or a configured part from working. */
  readonly status: "ok" | "note" | "warning" | "problem";
  readonly text: string;
  readonly remedy?: string;
}

type Found = Omit<Finding, "topic">;

const uses = (channel: string) => (config: Config) => config.channels[channel]?.enabled === true;

const OPTIONAL_PACKAGES: readonly [feature: string, packages: string[], isNeeded: (config: Config) => boolean][] = [
  ["Telegram", ["grammy"], uses("telegram")],
  ["Discord", ["@discordjs/core", "@discordjs/rest", "@discordjs/ws"], uses("discord")],
  ["Slack", ["@slack/web-api", "@slack/socket-mode"], uses("slack")],
  ["Feishu", ["@larksuiteoapi/node-sdk"], uses("feishu")],
  [
    "MCP servers",
    ["@modelcontextprotocol/client"],
    ({ mcp }) => Object.values(mcp.servers).some(({ enabled }) => enabled),
  ],
  ["a cluster", CLUSTER_PACKAGES.split(" "), ({ cluster }) => cluster.databaseUrl !== undefined],
  ["the browser tool", ["playwright-core"], () => false],
  ["commands with a terminal", ["@lydell/node-pty"], () => false],
];

/** Looks at one agent, or at all that are configured. A check that throws is a problem, and the others go on. */
export async function examine(services: Services, only?: string): Promise<Finding[]> {
  const { config } = services;
  const ids =
    only === undefined
      ? [...new Set([defaultAgentOf(config) ?? [], ...config.agents.list.map(({ id }) => id)].flat())]
      : [only];
  const checks: [topic: string, check: () => Found[] | Promise<Found[]>][] = [
    ["Configuration", () => configuration(services)],
    ["State", () => state(services)],
    ...ids.flatMap((id): typeof checks => {
      const of = ids.length > 1 ? ` of the agent ${id}` : "";
      return [
        [`Credentials and models${of}`, () => strayNames(services.agent(id))],
        [`Credentials and models${of}`, () => credentials(services.agent(id))],
        [`Workspace and sandbox${of}`, () => workspace(services.agent(id))],
        [`Workspace and sandbox${of}`, () => sandbox(services.agent(id))],
      ];
    }),
    ["Channels", () => channels(config)],
    ["Channels", () => routing(services)],
    ["Optional packages", () => packages(config)],
  ];
  const results = checks.map(async ([topic, check]): Promise<Finding[]> => {
    try {
      return (await check()).map((found) => ({ topic, ...found }));
    } catch (error) {
      return [{ topic, status: "problem", text: messageOf(error) }];
    }
  });
  return (await Promise.all(results)).flat();
}

function configuration(services: Services): Found[] {
  refuseForGateway(services);
  return [
    { status: "ok", text: services.file ? `${services.file} is valid.` : "There is no file, so the defaults hold." },
  ];
}

async function routing({ stores, config, file, agent }: Services): Promise<Found[]> {
  const texts = describeRerouted(await reroutedChats(stores, config), agent("main").stateDir, file);
  if (defaultAgentOf(config) === undefined)
    texts.push("No agent is the default, so only chats that a binding names are answered.");
  return texts.map((text) => ({ status: "warning", text }));
}

async function state({ stores, agent }: Services): Promise<Found[]> {
  const { stateDir } = agent("main");
  const [sessions, unsettled] = await Promise.all([stores.list(), stores.unsettled()]);
  const found: Found[] = [
    { status: "ok", text: `${stateDir} can be written; ${plural(sessions.length, "session")} stored.` },
  ];
  if (process.platform !== "win32" && statSync(stateDir).mode & 0o077) {
    found.push({ status: "warning", text: "Other users can look into it.", remedy: `Run: chmod 700 ${stateDir}` });
  }
  if (unsettled.length > 0) {
    found.push({
      status: "note",
      text: `There are unfinished runs in ${plural(unsettled.length, "session")}.`,
      remedy: 'If no host is running, "pi-reactor serve" or runtime.resume() takes them up.',
    });
  }
  return found;
}

/** Profiles and orders that name nothing, so that calls go out with another key than was meant, or with none. */
async function strayNames({ config, profiles }: AgentServices): Promise<Found[]> {
  const known = knownProviders(config, catalogue);
  const usable = await profiles.status();
  const unused = usable
    .filter(({ provider }) => !known.includes(provider))
    .map(({ id, provider }) => ({
      text: `${id} is never used: its provider is unknown.`,
      remedy: `The nearest are ${closest(provider, known, 3).join(", ")}.`,
    }));
  const missing = Object.entries(config.auth.order).flatMap(([provider, order]) =>
    order
      .filter((id) => !usable.some((profile) => profile.id === id && profile.provider === provider))
      .map((id) => ({
        text: `auth.order.${provider} names ${id}, which is not in use.`,
        remedy: '"pi-reactor auth list" shows the profiles.',
      })),
  );
  return [...unused, ...missing].map((found) => ({ status: "warning", ...found }));
}

async function credentials(agent: AgentServices): Promise<Found[]> {
  const found: Found[] = [];
  const chain = await modelChain(agent, undefined, (text) => found.push({ status: "warning", text }));
  const known = knownProviders(agent.config, catalogue);
  const profiles = (await agent.profiles.status()).filter(({ provider }) => known.includes(provider));
  const remedy = "Wait, or to try it now: pi-reactor auth reset";
  for (const { id, type, source, cooldowns } of profiles) {
    if (cooldowns.length === 0) found.push({ status: "ok", text: `${id} (${type}, from the ${source}) is ready.` });
    for (const cooldown of cooldowns) {
      found.push({ status: "warning", text: `${id} is ${describeCooldown(cooldown)}.`, remedy: `${remedy} ${id}` });
    }
  }
  const isReady = chain.some(({ ref, provider }) =>
    profiles.some(
      (profile) => profile.provider === provider && profile.cooldowns.every(({ model = ref }) => model !== ref),
    ),
  );
  const names = chain.map(({ ref }) => ref).join(", then ");
  if (isReady) return [...found, { status: "ok", text: `The model is ${names}.` }];
  return [...found, { status: "problem", text: `No key is ready for ${names}.`, remedy }];
}

async function workspace({ toolbox, settings }: AgentServices): Promise<Found[]> {
  await toolbox.workspace("main");
  const text = settings.workspace
    ? `The workspace is ${settings.workspace}.`
    : "Workspaces are kept in the state folder.";
  return [{ status: "ok", text }];
}

async function sandbox({ id, config, settings: { sandbox: settings } }: AgentServices): Promise<Found[]> {
  const denied = [config.tools, settingsFor(config, id).tools].flatMap((policy) => policy?.deny ?? []);
  if (denied.includes("exec")) return [{ status: "ok", text: "Commands are denied." }];
  if (settings.mode === "off") {
    const remedy = 'Unless you trust everyone who can write to the agent, set sandbox.mode to "all".';
    return [{ status: "warning", text: "The sandbox is off: commands run on this machine.", remedy }];
  }
  const { sandbox, problems } = await findSandbox(settings, { secrets: [], pathPrepend: [] });
  const backend = settings.backend === "docker" || problems.length > 0 ? "Docker" : "bubblewrap";
  if (sandbox) return [{ status: "ok", text: `Commands run in a sandbox, on ${backend}.` }];
  return [
    {
      status: "warning",
      text: `No sandbox works, so the agent has no exec tool (${problems.join("; ")}).`,
      remedy: "Install bubblewrap (apt install bubblewrap), or start Docker.",
    },
  ];
}

async function channels(config: Config): Promise<Found[]> {
  // Making them checks their settings, and connects to nothing.
  await configuredChannels(config);
  return Object.entries(config.channels).flatMap(([id, channel]): Found[] => {
    if (!channel?.enabled) return [];
    const senders = allowedSenders(channel);
    if (senders.size === 0) {
      return [
        { status: "warning", text: `${id} answers nobody.`, remedy: `List sender ids in channels.${id}.allowFrom.` },
      ];
    }
    return [{ status: "ok", text: `${id} answers ${senders.has("*") ? "anyone" : plural(senders.size, "sender")}.` }];
  });
}

function packages(config: Config): Found[] {
  const installed = OPTIONAL_PACKAGES.filter(([, names]) => names.every(isInstalled));
  const missing = OPTIONAL_PACKAGES.filter((entry) => !installed.includes(entry));
  const found = missing.map(([feature, names, isNeeded]): Found => {
    const remedy = `Run: npm install ${names.join(" ")}`;
    if (isNeeded(config))
      return { status: "problem", text: `The configuration needs the package for ${feature}.`, remedy };
    return { status: "note", text: `Not installed for ${feature}.`, remedy };
  });
  if (installed.length > 0) {
    found.unshift({ status: "ok", text: `Installed for ${installed.map(([feature]) => feature).join(", ")}.` });
  }
  if (config.browser.enabled && !hasBrowser(config.browser)) {
    const remedy = "Install Chromium (apt install chromium), or set browser.executablePath.";
    found.push({ status: "note", text: "No browser was found for the browser tool.", remedy });
  }
  return found;
}

/** Takes a package as `npm install` does, which may be with a version. */
function isInstalled(wanted: string): boolean {
  try {
    return Boolean(import.meta.resolve(wanted.replace(/@\d+$/, "")));
  } catch {
    return false;
  }
}
