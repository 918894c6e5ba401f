import { spawn } from "@lydell/node-pty";
import xterm from "@xterm/headless";
import { expect, onTestFinished, vi } from "vitest";
import { COMMAND } from "./cli.ts";

export const KEY = {
  enter: "\r",
  escape: "\u001b",
  down: "\u001b[B",
  ctrlC: "\u0003",
  ctrlD: "\u0004",
  ctrlO: "\u000f",
};

/** Runs the `pi-reactor` command in a real pseudo-terminal, with an emulator that shows what a person would see. */
export function startTerminal(args: string[], { cols = 80, rows = 40, env = {} } = {}) {
  const emulator = new xterm.Terminal({ cols, rows, allowProposedApi: true });
  const { CI: _ci, NO_COLOR: _plain, ...inherited } = process.env;
  const child = spawn(process.execPath, [...COMMAND, ...args], {
    cols,
    rows,
    name: "xterm-256color",
    env: { ...inherited, ...env },
  });
  let raw = "";
  let running = true;
  child.onData((data) => {
    raw += data;
    emulator.write(data);
  });
  const ended = new Promise<number>((resolve) =>
    child.onExit(({ exitCode }) => {
      running = false;
      resolve(exitCode);
    }),
  );
  onTestFinished(async () => {
    if (running) child.kill("SIGKILL");
    await ended;
  });

  const lines = () =>
    Array.from({ length: emulator.buffer.active.length }, (_, row) => emulator.buffer.active.getLine(row)!);
  /** The screen and its scrollback. */
  const text = () =>
    lines()
      .map((line) => line.translateToString(true).trimEnd())
      .join("\n");
  const shows = (wanted: string | RegExp) => vi.waitFor(() => expect(text()).toMatch(wanted), { timeout: 50_000 });
  return {
    ended,
    text,
    shows,
    /** Every byte that the program wrote. */
    raw: () => raw,
    /** Whether the terminal itself had to break a line, because the program drew it too wide. */
    overflows: () => lines().some((line) => line.isWrapped),
    press: (keys: string) => child.write(keys),
    /** Types a line, and enters it once it has been echoed. */
    async enter(line: string) {
      child.write(line);
      await vi.waitFor(() => expect(text()).toContain(`─\n  ${line}`), { timeout: 50_000 });
      child.write(KEY.enter);
    },
    resize(columns: number, height = rows) {
      emulator.resize(columns, height);
      child.resize(columns, height);
    },
    kill: (signal: string) => child.kill(signal),
  };
}
