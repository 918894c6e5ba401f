// The slash commands. One that throws has its message shown.
import type { SelectItem } from "@earendil-works/pi-tui";
import { THINK_LEVELS } from "../../machines/failure.ts";
import { ago, count } from "../figures.ts";
import type { Chat } from "./chat.ts";

export interface Controls {
  readonly chat: Chat;
  /** Undefined if the user calls the choice off. */
  pick(title: string, items: readonly SelectItem[], current?: string): Promise<string | undefined>;
  quit(): void;
}

interface Command {
  readonly name: string;
  readonly argumentHint?: string;
  readonly description: string;
  /** It changes what a run under way is working on. */
  readonly needsIdle?: boolean;
  run(controls: Controls, argument: string): unknown;
}

const KEYS = [
  ["Enter", "Send, or steer the answer under way"],
  ["Alt+Enter", "New line"],
  ["Esc", "Abort the answer"],
  ["Ctrl+O", "Unfold or fold reasoning and tool output"],
  ["Up, Down", "Earlier messages"],
  ["Ctrl+C", "Clear the line, else abort, else quit"],
] as const;

export const COMMANDS: readonly Command[] = [
  {
    name: "help",
    description: "List the commands and keys",
    run({ chat }) {
      const commands = COMMANDS.map(({ name, argumentHint = "", description }) => [
        `/${name} ${argumentHint}`,
        description,
      ]);
      const rows = [...commands, [], ...KEYS].map(([what = "", meaning = ""]) => `${what.padEnd(19)}${meaning}`);
      chat.note(rows.join("\n"));
    },
  },
  {
    name: "approve",
    description: "Make the tool call that waits for approval",
    run: (controls) => decide(controls, true),
  },
  {
    name: "deny",
    argumentHint: "[reason]",
    description: "Refuse it, and tell the model why",
    run: (controls, reason) => decide(controls, false, reason || undefined),
  },
  {
    name: "approvals",
    description: "Show the calls that wait, in all sessions",
    async run({ chat }) {
      const waiting = await chat.host.approvals();
      for (const call of waiting) chat.showWaiting(call);
      if (waiting.length === 0) chat.note("No call waits for approval.");
    },
  },
  {
    name: "model",
    argumentHint: "[name]",
    description: "Choose the model",
    async run({ chat, pick }, argument) {
      const choices = async () =>
        (await chat.host.models()).map(({ ref, contextWindow }) => item(ref, `${count(contextWindow)} context`));
      const name = argument || (await pick("Model", await choices(), chat.status.model));
      if (name === undefined) return;
      await chat.chooseModel(name);
      chat.note(`The model is now ${chat.model}.`);
    },
  },
  {
    name: "think",
    argumentHint: "[level]",
    description: "Choose the thinking level",
    async run({ chat, pick }, argument) {
      const choices = THINK_LEVELS.map((level) => item(level));
      const name = argument || (await pick("Thinking level", choices, chat.thinkLevel));
      if (name === undefined) return;
      const level = THINK_LEVELS.find((level) => level === name);
      if (!level) throw new Error(`The thinking levels are ${THINK_LEVELS.join(", ")}.`);
      chat.chooseThinking(level);
      chat.note(`The thinking level is now ${level}.`);
    },
  },
  {
    name: "compact",
    argumentHint: "[focus]",
    description: "Summarise the older history to free the context",
    needsIdle: true,
    async run({ chat }, argument) {
      const { ok, reason, result } = await chat.session.compact({
        model: chat.model,
        instructions: argument || undefined,
      });
      if (result) chat.status.contextTokens = result.tokensAfter;
      else if (ok && reason) chat.note(reason);
    },
  },
  {
    name: "sessions",
    argumentHint: "[key]",
    description: "Switch to another session, or start one by its key",
    needsIdle: true,
    async run({ chat, pick }, argument) {
      const choices = async () => (await chat.host.sessions()).map(({ key, updatedAt }) => item(key, ago(updatedAt)));
      const key = argument || (await pick("Session", await choices(), chat.session.key));
      if (key === undefined) return;
      await chat.open(key);
      chat.note(`This is the session ${key}.`);
    },
  },
  {
    name: "branch",
    argumentHint: "[entry]",
    description: "Carry on from an earlier answer",
    needsIdle: true,
    async run({ chat, pick }, argument) {
      const entryId = argument || (await pick("Carry on after the answer to", await earlierAnswers(chat)));
      if (entryId === undefined) return;
      await chat.session.branch(entryId);
      await chat.open();
      chat.note("Carrying on from here. What followed stays in the transcript, on a branch of its own.");
    },
  },
  {
    name: "new",
    description: "Archive this conversation and start afresh",
    needsIdle: true,
    async run({ chat }) {
      await chat.session.reset();
      await chat.open();
      chat.note("This is a new conversation.");
    },
  },
  { name: "quit", description: "Leave (also Ctrl+D)", run: ({ quit }) => quit() },
];

/** Whether the line is meant as a command. One that starts with a path, such as `/etc/hosts`, is a message. */
export function isCommand(line: string): boolean {
  return /^\/[a-z]*(\s|$)/i.test(line);
}

export async function runCommand(controls: Controls, line: string): Promise<void> {
  const [word = ""] = line.split(/\s/, 1);
  const command = COMMANDS.find(({ name }) => `/${name}` === word.toLowerCase());
  if (!command) throw new Error(`There is no command ${word}. /help lists them.`);
  if (command.needsIdle && controls.chat.isBusy) throw new Error(`Wait for the answer, or press Esc, before ${word}.`);
  await command.run(controls, line.slice(word.length).trim());
}

async function decide({ chat, pick }: Controls, approved: boolean, reason?: string): Promise<void> {
  const calls = [...chat.waiting.values()];
  if (calls.length === 0) throw new Error("No call waits here. /approvals shows those of all sessions.");
  const choices = calls.map(({ id, tool, args }) => ({ value: id, label: tool, description: JSON.stringify(args) }));
  const id = calls.length === 1 ? calls[0]?.id : await pick(approved ? "Approve" : "Deny", choices);
  const call = calls.find((one) => one.id === id);
  if (call) await chat.decide(call, approved, reason);
}

function item(value: string, description?: string): SelectItem {
  return { value, label: value, description };
}

/** The answer that ended each turn before the latest, newest first. */
async function earlierAnswers({ session }: Chat): Promise<SelectItem[]> {
  const history = await session.history();
  let question = "";
  const answers = history.flatMap(({ id, role, text }, index) => {
    if (role === "user") question = text;
    if (role === "user" || history[index + 1]?.role !== "user") return [];
    return { value: id, label: question.slice(0, 200), description: text.slice(0, 200) };
  });
  return answers.reverse();
}
