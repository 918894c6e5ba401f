// The options that commands share, and the parsers of their values.
import { type Command, type CommandOptions, InvalidArgumentError, Option } from "commander";
import { THINK_LEVELS } from "../../machines/failure.ts";

/** A command that reads the configuration and the state folder. */
export function command(parent: Command, usage: string, summary: string, options?: CommandOptions): Command {
  return parent
    .command(usage, options)
    .description(summary)
    .option("-c, --config <file>", "JSON5 configuration (default: config.json5 in the state folder)", filled)
    .option("--state-dir <folder>", "where state is kept (default: $PI_REACTOR_STATE_DIR or ~/.pi-reactor)", filled);
}

export function forAgent(parent: Command, usage: string, summary: string, byDefault = "main"): Command {
  return command(parent, usage, summary).option("--agent <id>", `the agent (default: ${byDefault})`, filled);
}

/** A command that runs sessions. */
export function host(parent: Command, usage: string, summary: string): Command {
  return withInspector(command(parent, usage, summary));
}

/** A command that talks to one agent. */
export function chat(parent: Command, usage: string, summary: string, defaultSession: string): Command {
  return withInspector(withModel(forAgent(parent, usage, summary)))
    .option("-s, --session <key>", `the conversation to carry on (default: ${defaultSession})`, filled)
    .addOption(new Option("--think <level>", "the thinking level").choices(THINK_LEVELS));
}

export function withModel(target: Command): Command {
  return target
    .option("-m, --model <provider/model>", "a model or an alias", filled)
    .option("-w, --workspace <folder>", "the folder that the agent's tools work in", filled);
}

function withInspector(target: Command): Command {
  const playground = new Option("--playground", "let the inspector send, stop and approve").implies({ inspect: true });
  return target
    .option("--inspect [port]", "serve the statechart inspector on loopback", (text) => port(text) || true)
    .addOption(playground);
}

/** Takes only a number for the port, so that in `run --inspect Hello` the last word is the prompt. */
export function withInspectPort(argv: readonly string[]): string[] {
  const end = argv.includes("--") ? argv.indexOf("--") : argv.length;
  const isBare = (place: number) => place < end && argv[place] === "--inspect" && !/^\d+$/.test(argv[place + 1] ?? "");
  return argv.map((word, place) => (isBare(place) ? "--inspect=0" : word));
}

/** An empty value is a shell variable that was not set. Taken as a name, it would join what was meant to be apart. */
function filled(text: string): string {
  if (text === "") throw new InvalidArgumentError("It is empty.");
  return text;
}

export function positive(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError("Expected a number above 0.");
  return Number(text);
}

export function whole(least: number, most = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    const range = most === Number.MAX_SAFE_INTEGER ? `${least} or more` : `from ${least} to ${most}`;
    throw new InvalidArgumentError(`Expected a whole number, ${range}.`);
  };
}

export const port = whole(0, 65_535);

export function repeated(one: string, all: readonly string[] = []): string[] {
  return [...all, one];
}
