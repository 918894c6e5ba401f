// Calls of `exec` and `process` as models learned them from Claude Code, Codex and OpenClaw, put into our terms.

import { isRecord } from "../config/values.ts";
import { type Arguments, parseOrKeep, renamed } from "./arguments.ts";

const EXEC_NAMES = { cmd: "command", cwd: "workdir", run_in_background: "background", tty: "pty" };

const KEYS = new Map(
  Object.entries({
    enter: "\n",
    tab: "\t",
    space: " ",
    escape: "\x1b",
    backspace: "\x7f",
    up: "\x1b[A",
    down: "\x1b[B",
    right: "\x1b[C",
    left: "\x1b[D",
  }),
);

/**
 * `env` becomes a part of the command. So the host approves all that will run, and a variable such as LD_PRELOAD
 * takes effect inside the sandbox, never on the program that sets it up.
 */
export function execArguments(args: unknown): Arguments {
  const { env = {}, command: given, ...rest } = renamed(args, EXEC_NAMES);
  const command = Array.isArray(given) ? given.map(quoted).join(" ") : given;
  if (typeof command !== "string") return rest;
  const variables = typeof env === "string" ? parseOrKeep(env || "{}") : env;
  if (!isRecord(variables)) throw new Error("env must be an object of variables and their values.");
  const assignments = Object.entries(variables).map(([name, value]) => {
    if (!/^[a-z_]\w*$/i.test(name)) throw new Error(`${JSON.stringify(name)} is not a variable's name.`);
    return `${name}=${quoted(value ?? "")}`;
  });
  return { ...rest, command: assignments.length > 0 ? `export ${assignments.join(" ")}; ${command}` : command };
}

export function processArguments(args: unknown): Arguments {
  const { text, literal, keys = [], ...rest } = renamed(args, { id: "sessionId", input: "data" });
  const typed = `${rest.data ?? text ?? literal ?? ""}${[keys].flat().map(keystroke).join("")}`;
  switch (rest.action) {
    case "write":
    case "paste":
    case "send-keys":
      return { ...rest, action: "write", data: typed };
    case "submit":
      return { ...rest, action: "write", data: `${typed}\n` };
    case "remove":
      return { ...rest, action: "kill" };
    default:
      return rest;
  }
}

function quoted(word: unknown): string {
  return `'${String(word).replaceAll("'", "'\\''")}'`;
}

/** A key by tmux's name for it, such as `Enter` or `C-c`. Anything else is typed as it is. */
function keystroke(key: unknown): string {
  const name = String(key).toLowerCase();
  if (/^c-[a-z]$/.test(name)) return String.fromCharCode(name.charCodeAt(2) - 96);
  return KEYS.get(name) ?? String(key);
}
