// The chat commands. They cost no model call, but for the summary that /compact asks for.
import { THINK_LEVELS } from "../../../machines/failure.ts";
import type { Runtime } from "../../api.ts";
import { settingsFor } from "../../config/agent-settings.ts";
import { messageOf } from "../../config/error.ts";
import type { Preferences } from "../../stores/chat-preferences.ts";
import { modelOf } from "../model-of.ts";

interface CommandCall {
  /** What follows the command's name. */
  readonly argument: string;
  readonly isOwner: boolean;
  readonly runtime: Runtime;
  readonly sessionKey: string;
  readonly preferences: Preferences;
  abort(): Promise<void>;
}

interface Outcome {
  /** A promise is work that the chat's next message need not wait for. */
  readonly answer: string | Promise<string>;
  readonly change?: Pick<Preferences, "model" | "thinkLevel">;
}

export type Command = (call: CommandCall) => Outcome | Promise<Outcome>;

const HELP = `Write to me, or use a command:

- \`/new\` starts a new conversation
- \`/stop\` stops the answer under way
- \`/status\` shows the model, and whether I am busy
- \`/compact\` shortens what I remember to a summary
- \`/model\` shows or changes the model
- \`/think\` shows or changes how hard I think`;

const code = (text: string) => `\`${text}\``;

const thinkLevelOf = ({ preferences, runtime }: CommandCall) =>
  preferences.thinkLevel ?? settingsFor(runtime.config, "main").thinkingDefault;

const modelNameOf = ({ preferences, runtime }: CommandCall) =>
  modelOf(runtime, preferences.model).then(
    ({ ref }) => code(ref),
    () => (preferences.model ? `${code(preferences.model)}, which cannot be used` : "none that can be used"),
  );

const help: Command = () => ({ answer: HELP });

const stop: Command = async ({ abort }) => {
  await abort();
  return { answer: "Stopped." };
};

const startAfresh: Command = async ({ abort, runtime, sessionKey }) => {
  await abort();
  await runtime.session(sessionKey).reset();
  return { answer: "This is a new conversation." };
};

const status: Command = async (call) => {
  const runs = call.runtime.session(call.sessionKey).activeRuns().length;
  const facts = [
    `Model: ${await modelNameOf(call)}`,
    `Thinking: ${thinkLevelOf(call)}`,
    `Now: ${runs === 0 ? "idle" : runs === 1 ? "answering" : `answering, with ${runs - 1} more waiting`}`,
    `Session: ${code(call.sessionKey)}`,
  ];
  return { answer: facts.map((fact) => `- ${fact}`).join("\n") };
};

const compact: Command = ({ runtime, sessionKey, argument, preferences, isOwner }) => ({
  answer: runtime
    .session(sessionKey)
    .compact({ model: preferences.model, instructions: argument || undefined })
    .catch((error) => ({ ok: false, result: undefined, reason: messageOf(error) }))
    .then(({ ok, result, reason }) => {
      if (result) return `Compacted from about ${result.tokensBefore} tokens to ${result.tokensAfter}.`;
      if (ok) return "There is nothing to compact yet.";
      return isOwner ? `I could not compact the conversation. ${reason}` : "I could not compact the conversation.";
    }),
});

/** Models cost money, so whoever is not an owner chooses among those that the configuration names. */
const model: Command = async (call) => {
  const { argument, runtime, isOwner } = call;
  if (argument.toLowerCase() === "default") {
    return { answer: "This chat uses the default model.", change: { model: undefined } };
  }
  const offered = await modelOf(runtime).then(
    (usual) => usual.offered,
    (): readonly string[] => [],
  );
  const choices = `Choose with ${code("/model <name>")}: ${[...offered, "default"].map(code).join(", ")}.`;
  if (!argument) return { answer: `The model is ${await modelNameOf(call)}. ${choices}` };
  try {
    const { ref, isKnown } = await modelOf(runtime, argument);
    const doubt = isKnown ? "" : ` I know no such model: if it does not answer, send ${code("/model default")}.`;
    const answer = `This chat now uses ${code(ref)}.${doubt}`;
    if (isOwner || offered.includes(ref)) return { answer, change: { model: ref } };
  } catch (error) {
    if (isOwner) return { answer: messageOf(error) };
  }
  return { answer: `That model is not on offer. ${choices}` };
};

const think: Command = (call) => {
  const asked = call.argument.toLowerCase();
  const thinkLevel = THINK_LEVELS.find((level) => level === asked);
  if (thinkLevel) return { answer: `Thinking is now ${thinkLevel}.`, change: { thinkLevel } };
  if (asked === "default") return { answer: "Thinking is back at its default.", change: { thinkLevel: undefined } };
  const choices = [...THINK_LEVELS, "default"].map(code).join(", ");
  return { answer: `Thinking is ${thinkLevelOf(call)}. Choose with ${code("/think <level>")}: ${choices}.` };
};

// Telegram sends /start when a user first opens the chat.
const COMMANDS = new Map(Object.entries({ new: startAfresh, stop, status, compact, model, think, help, start: help }));

/** Any other text that starts with a slash, such as a path, is for the model. So is what follows `/new`: `rest`. */
export function readCommand(text: string): { command: Command; argument: string; rest?: string } | undefined {
  const [opening = "", name = ""] = /^\s*\/([a-z]+)(?:\s|$)/i.exec(text) ?? [];
  const command = COMMANDS.get(name.toLowerCase());
  const argument = text.slice(opening.length).trim();
  return command && { command, argument, rest: command === startAfresh ? argument : undefined };
}
