// `pi-reactor node`: lends this computer's allowed commands to a gateway.
import { hostname } from "node:os";
import { printableLine } from "../../visualizations/printable.ts";
import { ReactorError } from "../config/error.ts";
import { runCommand, wordsOf } from "../tools/nodes/commands.ts";
import { serveAsNode } from "../tools/nodes/node-client.ts";
import { allowedCommands, NODES_PATH, nodeName } from "../tools/nodes/protocol.ts";
import { interruption } from "./interruption.ts";

interface NodeArguments {
  /** The gateway's address. */
  readonly url: string;
  readonly name?: string;
  readonly allow?: readonly string[];
  /** A command that is given each notification as its last argument. */
  readonly notifyWith?: string;
  /** Permits an unencrypted connection to another computer. */
  readonly insecure?: boolean;
}

const NOTIFY_TIMEOUT_MS = 10_000;
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** Runs until it is interrupted. The token comes from the environment, since any user can read a command line. */
export async function runNode(args: NodeArguments): Promise<number> {
  await serveAsNode({
    ...settingsFrom(args),
    signal: interruption(),
    log: (text) => console.log(printableLine(text)),
    async notify(text, signal) {
      // The prefix also keeps the text from being read as an option.
      const line = `Agent: ${printableLine(text)}`;
      console.log(line);
      if (args.notifyWith) await runCommand([...wordsOf(args.notifyWith), line], NOTIFY_TIMEOUT_MS, signal);
    },
  });
  return 0;
}

function settingsFrom({ url, name = hostname(), allow: commands = [], insecure }: NodeArguments) {
  const token = process.env.PI_REACTOR_GATEWAY_TOKEN?.trim();
  if (!token) throw misuse("Set PI_REACTOR_GATEWAY_TOKEN to the gateway's token.");
  if (!nodeName.safeParse(name).success) throw misuse("--name takes up to 64 letters, digits, dots and dashes.");
  if (!allowedCommands.safeParse(commands).success)
    throw misuse("--allow takes up to 100 commands of 1000 characters.");
  for (const words of commands.map(wordsOf)) {
    if (!words[0] || words[0] === "*" || words.slice(0, -1).includes("*")) {
      throw misuse('--allow takes a program and its arguments, with * only at the end: "df -h *".');
    }
  }

  if (!/^(http|ws)s?:\/\//.test(url) || !URL.canParse(url))
    throw misuse("Expected a URL such as wss://bot.example.com.");
  const address = new URL(url.replace(/^http/, "ws"));
  if (address.pathname === "/") address.pathname = NODES_PATH;
  if (address.protocol === "ws:" && !LOOPBACK.test(address.hostname) && !insecure) {
    throw misuse(
      "That would send the token unencrypted. Use wss://, an SSH tunnel, or --insecure on a trusted network.",
    );
  }
  return { url: address.href, token, name, commands };
}

function misuse(message: string) {
  return new ReactorError("usage", message);
}
