// What a model may change in the configuration. Anything that it reads can steer it, so nothing here runs code on the
// host, moves a key, makes an owner, or widens the tools or the sandbox.
import { isDeepStrictEqual } from "node:util";
import { ReactorError } from "../../config/error.ts";
import { showPath } from "../../config/problem.ts";
import { type Config, configSchema } from "../../config/schema.ts";
import { sift } from "../../config/sift.ts";
import { isRecord } from "../../config/values.ts";
import { HIDDEN } from "./secrets.ts";

/** `*` is any one key. Everything under a listed path is included. */
const OPEN = [
  "agents.defaults.*",
  "messages",
  "session",
  "logging.level",
  "channels.*.allowFrom",
  "channels.*.historyLimit",
  "channels.*.dmHistoryLimit",
  "channels.*.groups.*.requireMention",
];
const CLOSED = ["agents.defaults.sandbox", "agents.defaults.workspace", "agents.defaults.systemAgent"];

export interface Change {
  readonly path: readonly string[];
  /** Undefined removes the key. */
  readonly value: unknown;
}

/** The changes that a JSON merge patch makes to `written`. Throws if one of them is not the model's to make. */
export function changesOf(patch: unknown, written: unknown, path: readonly string[] = []): Change[] {
  if (isRecord(patch)) {
    return Object.entries(patch).flatMap(([key, item]) => {
      if (key === "__proto__") throw refusal([...path, key], "is not a setting");
      const present = isRecord(written) && Object.hasOwn(written, key) ? written[key] : undefined;
      return changesOf(item, present, [...path, key]);
    });
  }
  const value = patch ?? undefined;
  // A model that has read a section may well send all of it back.
  if (value === HIDDEN || isDeepStrictEqual(value, written)) return [];
  const isUnder = (pattern: string) =>
    pattern.split(".").every((step, index) => index < path.length && (step === "*" || step === path[index]));
  if (!OPEN.some(isUnder) || CLOSED.some(isUnder)) {
    throw refusal(
      path,
      `can be changed only in the file. Open to a patch: ${OPEN.join(", ")}; not ${CLOSED.join(", ")}`,
    );
  }
  if (isRecord(written) && value !== undefined) throw refusal(path, "is a section: patch the keys inside it");
  if (path.at(-1) === "allowFrom" && [value].flat().includes("*") && ![written].flat().includes("*")) {
    throw refusal(path, "can be opened to everyone only in the file");
  }
  return [{ path, value }];
}

/** An entry in `groups` lets its group in, and takes the place of the rule under `"*"`. */
export function refuseNewGroups(before: Config, after: Config): void {
  for (const [id, section] of Object.entries(after.channels)) {
    const { groups = {}, groupPolicy } = before.channels[id] ?? {};
    const added = Object.keys(section?.groups ?? {}).find((group) => !Object.hasOwn(groups, group));
    const { requireMention, tools, ...access } = groups["*"] ?? {};
    const isOpen = Object.keys(groups).length === 0 || ("*" in groups && Object.keys(access).length === 0);
    if (added === undefined || (isOpen && groupPolicy === undefined)) continue;
    throw refusal(["channels", id, "groups", added], "can be added only in the file");
  }
}

/** A new reference to the environment could put a secret where the model reads it, as in its prompt. */
export function refuseNewVariables(before: unknown, after: unknown): void {
  const spare = variablesIn(before);
  for (const name of variablesIn(after)) {
    if (!spare.includes(name)) throw refusal([], `may not gain a reference to the variable ${name}`);
    spare.splice(spare.indexOf(name), 1);
  }
}

function variablesIn(written: unknown): string[] {
  const names: string[] = [];
  sift(configSchema, written, (name) => void names.push(name));
  return names;
}

function refusal(path: readonly string[], why: string): ReactorError {
  return new ReactorError("invalid_patch", `${showPath(path) || "The configuration"} ${why}. Nothing was changed.`);
}
