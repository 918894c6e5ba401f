import { readFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { withAgentList } from "./agent-list.ts";
import { unifyAccess } from "./channel-access.ts";
import { channelsSchema } from "./channels.ts";
import { codeOf, messageOf, ReactorError } from "./error.ts";
import { applyExecPolicy } from "./exec-policy.ts";
import { isOpenClawFile, translate } from "./openclaw.ts";
import { type Problem, problemsOf, showPath, showProblem } from "./problem.ts";
import { keyedByCurrentProvider } from "./renamed-providers.ts";
import { unhonoured } from "./restrictions.ts";
import { type Config, type ConfigInput, configSchema } from "./schema.ts";
import { sift, type Variables } from "./sift.ts";
import { expandHome } from "./state-dir.ts";
import { isRecord } from "./values.ts";

export interface LoadedConfig {
  readonly config: Config;
  /** The absolute path of the file, if it came from one. */
  readonly file?: string;
  /** The paths of the keys that mean nothing here. */
  readonly ignored: string[];
  /** Restrictions that cannot be honoured, and that matter only to whoever listens to the chats. */
  readonly gatewayProblems: readonly Problem[];
}

const MOST_PROBLEMS_SHOWN = 10;

/** Compiling a parser for each object takes far longer than using it once. */
const check = (value: unknown) => configSchema.safeParse(value, { jitless: true });

/** Takes an object, the path of a JSON5 file, or nothing: then `config.json5` in the state folder, if there is one. */
export async function loadConfig(source: ConfigInput | string | undefined, stateDir: string): Promise<LoadedConfig> {
  if (source !== undefined && typeof source !== "string") return parseConfig(source);
  const file = resolve(expandHome(source ?? join(stateDir, "config.json5")));
  let text: string;
  try {
    text = await readFile(file, "utf8");
  } catch (cause) {
    const missing = ["ENOENT", "ENOTDIR"].includes(codeOf(cause) ?? "");
    if (missing && source === undefined) return parseConfig({});
    const why = missing ? "there is no such file" : messageOf(cause);
    throw new ReactorError("invalid_config", `Cannot read the configuration ${file}: ${why}.`, { cause });
  }
  return parseConfig(await parseJson5(text, file), file);
}

/**
 * Checks a configuration and fills in its defaults, leaving `input` as it was. If it is the content of a `file`,
 * variables are expanded and relative paths start at that file's folder.
 */
export function parseConfig(input: unknown, file?: string): LoadedConfig {
  const { value, ignored, problems } = sift(configSchema, input, file ? variablesOf(input) : undefined);
  let parsed = check(value);
  // Inheriting only once all is sound reports a fault in the defaults once, not again for every agent.
  if (parsed.success && (parsed.data.agents.list.length > 0 || parsed.data.agents.entries)) {
    parsed = check(withAgentList(value as ConfigInput, isOpenClawFile(input, file)));
  }
  if (!parsed.success || problems.length > 0) {
    throw invalid([...problems, ...problemsOf(parsed.error?.issues ?? [])], file);
  }
  renameProviders(parsed.data);
  const refused = unhonoured(ignored, parsed.data);
  if (refused.everywhere.length > 0) throw invalid([...refused.everywhere, ...refused.inGateway], file);
  applyExecPolicy(parsed.data);
  unifyAccess(parsed.data, isOpenClawFile(input, file));
  resolvePaths(parsed.data, file ? dirname(file) : process.cwd());
  return {
    config: parsed.data,
    ignored: ignored.map(({ path }) => showPath(path)),
    gatewayProblems: refused.inGateway,
    ...(file && { file }),
  };
}

async function parseJson5(text: string, file: string): Promise<unknown> {
  if (text.trim() === "") return {};
  const { default: json5 } = await import("json5");
  try {
    return json5.parse(text);
  } catch (error) {
    const { lineNumber, columnNumber } = error as { lineNumber: number; columnNumber: number };
    const what = messageOf(error).replace(/^JSON5: | at \d+:\d+$/g, "");
    const hint = text.includes("\0") ? " Save it as UTF-8." : "";
    throw new ReactorError(
      "invalid_config",
      `The configuration ${file} is not valid JSON5: ${what} at line ${lineNumber}, column ${columnNumber}.${hint}`,
    );
  }
}

function variablesOf(input: unknown): Variables {
  const own = translate("env", isRecord(input) ? input.env : undefined);
  return (name) => {
    const value = process.env[name] || (isRecord(own) ? own[name] : undefined);
    return typeof value === "string" && !value.includes("${") ? value : process.env[name];
  };
}

function resolvePaths(config: Config, folder: string): void {
  const absolute = (path: string) => resolve(folder, expandHome(path));
  // A bare name is looked up on the PATH.
  const program = (path: string) => (/^[.~].*[\\/]/.test(path) ? absolute(path) : path);
  for (const agent of [config.agents.defaults, ...config.agents.list]) agent.workspace &&= absolute(agent.workspace);
  for (const server of Object.values(config.mcp.servers)) {
    if (server.cwd) server.cwd = absolute(server.cwd);
    else server.command &&= program(server.command);
  }
  config.extensions = config.extensions.map(absolute);
  config.tools.exec.pathPrepend = config.tools.exec.pathPrepend.map(absolute);
  config.logging.file &&= absolute(config.logging.file);
  config.browser.executablePath &&= program(config.browser.executablePath);
}

/** Throws if the gateway would drop a restriction. That of a channel which it does not run is not its concern. */
export function refuseForGateway({ gatewayProblems, file }: LoadedConfig, ownChannels: readonly { id: string }[] = []) {
  const running = [...Object.keys(channelsSchema.shape), ...ownChannels.map(({ id }) => id)];
  const problems = gatewayProblems.filter(({ path: [top, id] }) => top !== "channels" || running.includes(String(id)));
  if (problems.length > 0) throw invalid(problems, file);
}

function invalid(problems: readonly Problem[], file: string | undefined): ReactorError {
  const firstAtItsPath = new Map(problems.toReversed().map((problem) => [showPath(problem.path), problem]));
  const lines = [...firstAtItsPath.values()].reverse().map(showProblem);
  const more = lines.length - MOST_PROBLEMS_SHOWN;
  if (more > 0) lines.splice(MOST_PROBLEMS_SHOWN, more, `and ${more} more`);
  const list = lines.length === 1 ? ` ${lines[0]}` : lines.map((line) => `\n  ${line}`).join("");
  return new ReactorError("invalid_config", `Invalid configuration${file ? ` in ${file}` : ""}:${list}`);
}
function renameProviders({ models, auth, agents }: Config): void {
  models.providers = keyedByCurrentProvider(models.providers);
  auth.order = keyedByCurrentProvider(auth.order);
  for (const agent of [agents.defaults, ...agents.list]) agent.models = keyedByCurrentProvider(agent.models);
}
