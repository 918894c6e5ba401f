// `pi-reactor run`: one message, its replies on stdout and its notices on stderr.
import { randomUUID } from "node:crypto";
import { fstatSync } from "node:fs";
import { text as readAll } from "node:stream/consumers";
import type { ThinkLevel } from "../../machines/failure.ts";
import { ReactorError } from "../config/error.ts";
import { terminalContext } from "./approvals.ts";
import { openRuntime, printWarnings, type RuntimeFlags } from "./cli-runtime.ts";
import { type FollowFlags, followRun, replyPrinter } from "./follow-run.ts";
import { interruption } from "./interruption.ts";
import { printNote } from "./output.ts";

/** The flags of the commands that talk to an agent. */
export interface ChatFlags extends RuntimeFlags {
  readonly agent?: string;
  readonly session?: string;
  readonly workspace?: string;
  readonly model?: string;
  readonly think?: ThinkLevel;
}

interface RunFlags extends ChatFlags, FollowFlags {
  readonly timeout?: number;
}

export async function run(words: readonly string[], flags: RunFlags): Promise<number> {
  return answer(await promptOf(words), flags);
}

export async function answer(prompt: string, flags: RunFlags): Promise<number> {
  const print = replyPrinter();
  // The runtime's callback gets the rest of an answer that a crash interrupted, which comes before this one.
  const runtime = await openRuntime(flags, { onBlockReply: flags.json ? (reply) => printNote(reply.text) : print });
  printWarnings(runtime);
  const stopped = interruption();
  try {
    const agent = runtime.agent(flags.agent ?? "main", flags.workspace ? { workspace: flags.workspace } : undefined);
    const session = agent.session(flags.session ?? `cli:${randomUUID().slice(0, 8)}`);
    const sent = session.send(prompt, {
      context: terminalContext(flags.workspace),
      model: flags.model,
      thinkLevel: flags.think,
      timeoutMs: flags.timeout && flags.timeout * 1000,
      signal: stopped,
      onBlockReply: flags.json ? () => {} : print,
    });
    return await followRun(runtime, sent, flags, stopped);
  } finally {
    await runtime.close({ timeoutMs: 0 });
  }
}

/** Beside other words stdin is read only for a `-`, since a pipe that the command merely inherited may never end. */
async function promptOf(words: readonly string[]): Promise<string> {
  if (words.length === 0 || words.join() === "-") return promptFromStdin();
  if (words.at(-1) === "-") return `${words.slice(0, -1).join(" ")}\n\n${await promptFromStdin()}`;
  const stdin = fstatSync(0);
  if (stdin.isFIFO() || stdin.isFile())
    printNote('Stdin is not read. To add it to the prompt, end the words with "-".');
  return words.join(" ");
}

async function promptFromStdin(): Promise<string> {
  if (process.stdin.isTTY) {
    throw new ReactorError("empty_prompt", 'Give a prompt: pi-reactor run "Hello", or pipe one in.');
  }
  return (await readAll(process.stdin)).trimEnd();
}
