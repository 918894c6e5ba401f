// The chat commands. They cost no model call, but for the summary that /compact asks for.
import { THINK_LEVELS } from "../../../machines/failure.ts";
import type { Runtime, Session } from "../../api.ts";
import type { Chat, OutboundReply } from "../../channels/channel.ts";
import { settingsFor } from "../../config/agent-settings.ts";
import { messageOf } from "../../config/error.ts";
import type { Preferences } from "../../stores/chat-preferences.ts";
import { modelOf } from "../model-of.ts";
import type { ChatApprovals } from "./approvals.ts";

interface CommandCall {
  /** What follows the command's name. */
  readonly argument: string;
  readonly isOwner: boolean;
  readonly runtime: Runtime;
  readonly session: Session;
  readonly preferences: Preferences;
  readonly chat: Chat;
  readonly approvals: ChatApprovals;
  abort(): Promise<void>;
}

interface Outcome {
  /** A promise is work that the chat's next message need not wait for. */
  readonly answer: string | Promise<string>;
  /** Sent after the answer. */
  readonly replies?: readonly OutboundReply[];
  readonly change?: Pick<Preferences, "model" | "thinkLevel"> | Pick<Preferences, "talk">;
}

type Handler = (call: CommandCall) => Outcome | Promise<Outcome>;

interface Command {
  readonly run: Handler;
  /** Whether it changes the session, which the members of a group share. */
  readonly changes?: (argument: string) => boolean;
}

export interface AskedCommand {
  readonly command: Command;
  readonly argument: string;
  readonly rest?: string;
}

const HELP = `Write to me, or use a command:

- \`/new\` starts a new conversation
- \`/stop\` stops the answer under way
- \`/status\` shows the model, and whether I am busy
- \`/compact\` shortens what I remember to a summary
- \`/model\` shows or changes the model
- \`/think\` shows or changes how hard I think
- \`/approvals\` shows an owner what waits for approval`;

const code = (text: string) => `\`${text}\``;

const thinkLevelOf = ({ preferences, runtime, session }: CommandCall) =>
  preferences.thinkLevel ?? settingsFor(runtime.config, session.agentId).thinkingDefault;

const modelNameOf = ({ preferences, runtime, session }: CommandCall) =>
  modelOf(runtime, session.agentId, preferences.model).then(
    ({ ref }) => code(ref),
    () => (preferences.model ? `${code(preferences.model)}, which cannot be used` : "none that can be used"),
  );

const help: Handler = () => ({ answer: HELP });

const stop: Handler = async ({ abort }) => {
  await abort();
  return { answer: "Stopped." };
};

const startAfresh: Handler = async ({ abort, session }) => {
  await abort();
  await session.reset();
  return { answer: "This is a new conversation.", change: { talk: [] } };
};

const status: Handler = async (call) => {
  const runs = call.session.activeRuns().length;
  const facts = [
    `Model: ${await modelNameOf(call)}`,
    `Thinking: ${thinkLevelOf(call)}`,
    `Now: ${runs === 0 ? "idle" : runs === 1 ? "answering" : `answering, with ${runs - 1} more waiting`}`,
    `Session: ${code(call.session.key)}`,
    ...(call.session.agentId === "main" ? [] : [`Agent: ${code(call.session.agentId)}`]),
  ];
  return { answer: facts.map((fact) => `- ${fact}`).join("\n") };
};

const compact: Handler = ({ session, argument, preferences, isOwner }) => ({
  answer: session
    .compact({ model: preferences.model, instructions: argument || undefined })
    .catch((error) => ({ ok: false, result: undefined, reason: messageOf(error) }))
    .then(({ ok, result, reason }) => {
      if (result) return `Compacted from about ${result.tokensBefore} tokens to ${result.tokensAfter}.`;
      if (ok) return "There is nothing to compact yet.";
      return isOwner ? `I could not compact the conversation. ${reason}` : "I could not compact the conversation.";
    }),
});

/** Models cost money, so whoever is not an owner chooses among those that the configuration names. */
const model: Handler = async (call) => {
  const { argument, runtime, session, isOwner } = call;
  if (argument.toLowerCase() === "default") {
    return { answer: "This chat uses the default model.", change: { model: undefined } };
  }
  const offered = await modelOf(runtime, session.agentId).then(
    (usual) => usual.offered,
    (): readonly string[] => [],
  );
  const choices = `Choose with ${code("/model <name>")}: ${[...offered, "default"].map(code).join(", ")}.`;
  if (!argument) return { answer: `The model is ${await modelNameOf(call)}. ${choices}` };
  try {
    const { ref, isKnown } = await modelOf(runtime, session.agentId, argument);
    const doubt = isKnown ? "" : ` I know no such model: if it does not answer, send ${code("/model default")}.`;
    const answer = `This chat now uses ${code(ref)}.${doubt}`;
    if (isOwner || offered.includes(ref)) return { answer, change: { model: ref } };
  } catch (error) {
    if (isOwner) return { answer: messageOf(error) };
  }
  return { answer: `That model is not on offer. ${choices}` };
};

const think: Handler = (call) => {
  const asked = call.argument.toLowerCase();
  const thinkLevel = THINK_LEVELS.find((level) => level === asked);
  if (thinkLevel) return { answer: `Thinking is now ${thinkLevel}.`, change: { thinkLevel } };
  if (asked === "default") return { answer: "Thinking is back at its default.", change: { thinkLevel: undefined } };
  const choices = [...THINK_LEVELS, "default"].map(code).join(", ");
  return { answer: `Thinking is ${thinkLevelOf(call)}. Choose with ${code("/think <level>")}: ${choices}.` };
};

/** With no id, it shows what there is to decide. */
const approving =
  (approved?: boolean): Handler =>
  async ({ isOwner, approvals, runtime, chat, argument }) => {
    if (!isOwner) return { answer: "Only an owner can do that." };
    if (approved === undefined || !argument) return approvals.list(runtime, chat);
    return { answer: await approvals.decide(runtime, argument, approved) };
  };

const always = () => true;

const COMMANDS = new Map<string, Command>([
  ["new", { run: startAfresh, changes: always }],
  ["stop", { run: stop, changes: always }],
  ["compact", { run: compact, changes: always }],
  ["model", { run: model, changes: Boolean }],
  ["think", { run: think, changes: Boolean }],
  ["approvals", { run: approving() }],
  ["approve", { run: approving(true) }],
  ["deny", { run: approving(false) }],
  ["status", { run: status }],
  ["help", { run: help }],
  // Telegram sends it when a user first opens the chat.
  ["start", { run: help }],
]);

/** Any other text that starts with a slash, such as a path, is for the model. So is what follows `/new`: `rest`. */
export function readCommand(text: string): AskedCommand | undefined {
  const [opening = "", name = ""] = /^\s*\/([a-z]+)(?:\s|$)/i.exec(text) ?? [];
  const command = COMMANDS.get(name.toLowerCase());
  const argument = text.slice(opening.length).trim();
  return command && { command, argument, rest: command.run === startAfresh ? argument : undefined };
}
