// The node's end: which commands its owner allowed, and running one.
import { spawn } from "node:child_process";
import { MAX_OUTPUT_BYTES } from "./protocol.ts";

/** Splits at spaces. Double quotes keep a word with spaces whole. */
export function wordsOf(command: string): string[] {
  return [...command.matchAll(/"([^"]*)"|\S+/g)].map(([word, quoted]) => quoted ?? word);
}

/**
 * A rule allows exactly its words. A last `*` allows further operands but no options, since so many programs have
 * one that runs something else (`find -exec`, `git -c`, `less +!`).
 */
export function isAllowed(argv: readonly string[], rules: readonly string[]): boolean {
  return rules.map(wordsOf).some((words) => {
    const open = words.at(-1) === "*";
    const fixed = open ? words.slice(0, -1) : words;
    if (!fixed.length || fixed.some((word, index) => word !== argv[index])) return false;
    return argv.slice(fixed.length).every((word) => open && !/^[-+]/.test(word));
  });
}

/** Resolves with the output of a command that succeeded, and rejects with that of any other. */
export function runCommand([program = "", ...args]: readonly string[], timeoutMs: number, signal: AbortSignal) {
  return new Promise<string>((resolve, reject) => {
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("PI_REACTOR_")));
    // A group of its own, so that whatever it starts can be stopped with it.
    const grouped = process.platform !== "win32";
    const child = spawn(program, args, { env, detached: grouped, stdio: ["ignore", "pipe", "pipe"] });

    const kept: Buffer[] = [];
    let size = 0;
    const keep = (chunk: Buffer) => {
      if (size < MAX_OUTPUT_BYTES) kept.push(chunk.subarray(0, MAX_OUTPUT_BYTES - size));
      size += chunk.length;
    };
    child.stdout.on("data", keep);
    child.stderr.on("data", keep);

    function finish(failure?: string) {
      clearTimeout(timer);
      signal.removeEventListener("abort", abort);
      child.stdout.destroy();
      child.stderr.destroy();
      const cut = size > MAX_OUTPUT_BYTES ? `\n[${size - MAX_OUTPUT_BYTES} more bytes are left out.]` : "";
      const output = Buffer.concat(kept).toString() + cut;
      if (failure) reject(new Error(`${failure}\n${output}`.trimEnd()));
      else resolve(output || "It succeeded, with no output.");
    }

    function stop(reason: string) {
      try {
        if (child.pid) process.kill(grouped ? -child.pid : child.pid, "SIGKILL");
      } catch {
        // It has just ended by itself.
      }
      finish(reason);
    }

    const abort = () => stop("Aborted.");
    const timer = setTimeout(stop, timeoutMs, `Stopped after ${timeoutMs / 1000} s.`);
    signal.addEventListener("abort", abort);
    child.once("error", (error) => finish(`It could not start: ${error.message}`));
    child.once("close", (code, killedBy) => finish(code === 0 ? undefined : `It exited with ${code ?? killedBy}.`));
  });
}
