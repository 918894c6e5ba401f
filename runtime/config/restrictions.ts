// Keys that we do not know are ignored, but not one that restricts something: its author counts on it.
import { HARMLESS, isSet, KNOWN, paths } from "./openclaw-restrictions.ts";
import type { Path, Problem } from "./problem.ts";
import type { Config } from "./schema.ts";
import type { Ignored } from "./sift.ts";
import { isRecord } from "./values.ts";

const FORBIDDING =
  /\b(den(y|ied)|denylist|block(ed|list)|blacklist|bann?(ed)?|disabled?|disallow(ed)?|exclude|forbid(den)?|require|restrict\w*|only)\b/;
const PERMITTING = /\b(allow(ed|list)?|whitelist|policy|permissions?|security|approvals?|approvers)\b/;

/** For a key that no list has, as from a later OpenClaw: whether its name and value read as a restriction. */
function readsAsRestriction(key: string, value: unknown): boolean {
  const words = key.replace(/[A-Z]/g, " $&").replaceAll("_", " ").toLowerCase();
  if (FORBIDDING.test(words) && !isRecord(value)) return isSet(value);
  if (!PERMITTING.test(words) && !FORBIDDING.test(words)) return false;
  if (isRecord(value)) return Object.values(value).some((item) => readsAsRestriction(key, item));
  return Array.isArray(value)
    ? !value.includes("*")
    : ![true, "open", "allow", "all", "full"].includes(value as string);
}

const ONLY_IN_GATEWAY = paths("(bindings|broadcast|accessGroups|commands|gateway|session|messages|channels).**");
const ABOUT_TOOLS = paths("channels.*.**.(tools|toolsBySender|skills|actions|\\$include).**");

/** The restrictions among what was ignored, and those that are read but cannot be kept. */
export function unhonoured(ignored: readonly Ignored[], config: Config) {
  const isOff = ([section, id]: Path) => section === "channels" && config.channels[String(id)]?.enabled === false;
  const all = [...ignored.flatMap((key) => restrictionsIn(key, config)), ...unmatchable(config)];
  const problems = all.filter(({ path }) => !isOff(path));
  const inGateway = problems.filter(
    ({ path }) => ONLY_IN_GATEWAY.test(dotted(path)) && !ABOUT_TOOLS.test(dotted(path)),
  );
  return { inGateway, everywhere: problems.filter((problem) => !inGateway.includes(problem)) };
}

function dotted(path: Path): string {
  const keys = path.filter((key) => typeof key === "string").map((key) => key.replaceAll(".", "_"));
  return keys
    .join(".")
    .replace(/^agents\.(defaults|list|entries\.[^.]+)\./, "agent.")
    .replace(/^agent\.tools\b/, "tools");
}

function refusal(path: Path, remedy = "remove it to go without"): Problem {
  return { path, remedy: `this restriction cannot be honoured: ${remedy}` };
}

function restrictionsIn({ path, value }: Ignored, config: Config): Problem[] {
  const name = dotted(path);
  if (HARMLESS.test(name)) return [];
  const [, restricts, remedy] = KNOWN.find(([pattern]) => pattern.test(name)) ?? [];
  if (restricts) return restricts(value, config) ? [refusal(path, remedy)] : [];
  const key = path.at(-1);
  if (typeof key === "string" && readsAsRestriction(key, value)) return [refusal(path)];
  const inner = Array.isArray(value) ? [...value.entries()] : isRecord(value) ? Object.entries(value) : [];
  return inner.flatMap(([step, item]) => restrictionsIn({ path: [...path, step], value: item }, config));
}

/** Rules that name what no message can be matched with, so that its chats would get the laxer rule of the others. */
function* unmatchable({ bindings, accessGroups, agents, channels }: Config): Iterable<Problem> {
  const noAgent = (id: string | undefined) =>
    id !== undefined && id !== "main" && !agents.list.some((agent) => agent.id === id);
  const missing = (path: Path) => ({ path, remedy: "agents.entries has no such agent" });
  for (const [index, { agentId, type = "route", match }] of bindings.entries()) {
    if (noAgent(agentId)) yield missing(["bindings", index, "agentId"]);
    if (!channels[match.channel]?.enabled) continue;
    if (type !== "route") yield refusal(["bindings", index, "type"], 'only "route" is known');
    if (!["*", "default"].includes(match.accountId ?? "*")) {
      yield refusal(["bindings", index, "match", "accountId"], "a channel has one account, so leave it out");
    }
  }
  for (const [name, { type = "message.senders" }] of Object.entries(accessGroups)) {
    if (type !== "message.senders") yield refusal(["accessGroups", name, "type"], "list its members");
  }
  for (const [id, section] of Object.entries(channels)) {
    for (const [group, { topics = {} }] of Object.entries(section?.groups ?? {})) {
      for (const [topic, { agentId }] of Object.entries(topics)) {
        if (noAgent(agentId)) yield missing(["channels", id, "groups", group, "topics", topic, "agentId"]);
      }
    }
  }
  const byName = (path: Path, rooms: object | undefined, isId: RegExp) =>
    Object.keys(rooms ?? {})
      .filter((key) => key !== "*" && !isId.test(key))
      .map((key) => refusal(["channels", ...path, key], "write its id in place of its name"));
  yield* byName(["slack", "channels"], channels.slack?.channels, /^(channel:)?[CG][A-Z\d]+$/);
  yield* byName(["discord", "guilds"], channels.discord?.guilds, /^\d+$/);
  for (const [id, guild] of Object.entries(channels.discord?.guilds ?? {})) {
    yield* byName(["discord", "guilds", id, "channels"], guild.channels, /^\d+$/);
  }
}
