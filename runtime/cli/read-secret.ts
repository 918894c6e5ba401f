import { createInterface } from "node:readline/promises";
import { Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { ReactorError } from "../config/error.ts";

/** From a pipe, or typed unseen. Never from an argument, which the shell's history and `ps` would show. */
export async function readSecret(prompt: string): Promise<string> {
  const secret = (process.stdin.isTTY ? await typeUnseen(prompt) : await text(process.stdin)).trim();
  if (secret === "") throw new ReactorError("invalid_key", "No key was given. Type it at the prompt, or pipe it in.");
  if (/[^!-~]/.test(secret)) {
    throw new ReactorError("invalid_key", "That is not a key: it has spaces, line breaks or non-ASCII text in it.");
  }
  return secret;
}

async function typeUnseen(prompt: string): Promise<string> {
  const nowhere = new Writable({ write: (_chunk, _encoding, done) => done() });
  const terminal = createInterface({ input: process.stdin, output: nowhere, terminal: true });
  process.stderr.write(`${prompt} `);
  try {
    return await new Promise<string>((resolve) => terminal.once("line", resolve).once("close", () => resolve("")));
  } finally {
    terminal.close();
    process.stderr.write("\n");
  }
}
