#!/usr/bin/env node
// Declares the commands and nothing more. Each loads its own code when it is run, so that `--help` is instant.
import { createRequire } from "node:module";
import { Argument, Command, Option } from "commander";
import { messageOf } from "../config/error.ts";
import { LOG_LEVELS } from "../diagnostics/log-lines.ts";
import { useCompileCache } from "./compile-cache.ts";
import {
  chat,
  command,
  forAgent,
  host,
  port,
  positive,
  repeated,
  whole,
  withInspectPort,
  withModel,
} from "./options.ts";
import { printError } from "./output.ts";
import { useProxyFromEnvironment } from "./proxy.ts";

const { version, description } = createRequire(import.meta.url)("pi-reactor/package.json");
const program = new Command("pi-reactor")
  .description(description)
  .version(version)
  .hook("preAction", useCompileCache)
  .hook("preAction", useProxyFromEnvironment)
  .showHelpAfterError("(--help shows the usage)");

function exit(code: number): void {
  process.exitCode = code;
}

program.commandsGroup("Talk to an agent:");

host(program, "start", "open the terminal UI, or with no key a tour").action(async (flags) =>
  exit(await (await import("./start.ts")).start(flags)),
);

chat(program, "tui", "chat in the terminal", "tui").action(async (flags) =>
  exit(await (await import("./tui.ts")).tui(flags)),
);

chat(program, "run [prompt...]", "send one message (or stdin) and print the replies", "a new one")
  .addHelpText("after", '\nA last word of "-" adds stdin to the prompt: git diff | pi-reactor run "Review this" -')
  .option("--timeout <seconds>", "give up after this long", positive)
  .option("-v, --verbose", "print tool calls on stderr")
  .option("--json", "print the result as one line of JSON in place of the replies")
  .action(async (words, flags) => exit(await (await import("./run.ts")).run(words, flags)));

const approvals = program.command("approvals").description("list and decide the tool calls that wait for a person");
const loadApprovals = () => import("./approvals.ts");

command(approvals, "list", "show each call that waits, with its id and arguments", { isDefault: true })
  .option("--json", "print JSON")
  .action(async (flags) => exit(await (await loadApprovals()).list(flags)));
command(approvals, "approve <id>", "make the call, and print the rest of the answer").action(async (id, flags) =>
  exit(await (await loadApprovals()).decide(id, { approved: true }, flags)),
);
command(approvals, "deny <id> [reason...]", "refuse the call, and print the rest of the answer").action(
  async (id, words, flags) =>
    exit(await (await loadApprovals()).decide(id, { approved: false, reason: words.join(" ") || undefined }, flags)),
);

program.commandsGroup("Host it:");

host(program, "serve", "run the gateway: channels, schedules and HTTP")
  .option("-p, --port <port>", "the port to listen on, in place of gateway.port", port)
  .action(async (flags) => exit(await (await import("./serve.ts")).serve(flags)));

host(program, "worker", "run a cluster's sessions").action(async (flags) =>
  exit(await (await import("./worker.ts")).worker(flags)),
);

program
  .command("node")
  .summary("lend this computer's commands to a gateway")
  .description("offer this computer's allowed commands to a gateway (token: $PI_REACTOR_GATEWAY_TOKEN)")
  .requiredOption("--url <url>", "the gateway's address")
  .option("--name <name>", "what the agent calls this computer (default: its host name)")
  .option("--allow <command>", "a command that the agent may run; repeat for more", repeated)
  .option("--notify-with <command>", "a command that shows notifications")
  .option("--insecure", "permit an unencrypted connection to another computer")
  .action(async (flags) => exit(await (await import("./node.ts")).runNode(flags)));

program.commandsGroup("Set it up:");

forAgent(program, "doctor", "check the set-up, and say how to mend it", "all that are configured")
  .option("--json", "print JSON")
  .action(async (flags) => exit(await (await import("./doctor.ts")).doctor(flags)));

forAgent(program, "models [filter]", "list the models that can be used")
  .option("--all", "include providers that have no key")
  .option("--json", "print JSON")
  .action(async (filter, flags) => exit(await (await import("./models.ts")).models(filter, flags)));

const auth = program.command("auth").description("manage provider keys and logins");
const loadAuth = () => import("./auth.ts");

forAgent(auth, "add <provider[:name]>", "store a key, read from stdin or a prompt").action(async (target, flags) =>
  exit(await (await loadAuth()).add(target, flags)),
);
forAgent(auth, "login <provider[:name]>", "log in with OAuth").action(async (target, flags) =>
  exit(await (await loadAuth()).login(target, flags)),
);
forAgent(auth, "list", "show each profile, and who is cooling down, why and until when")
  .option("--json", "print JSON")
  .action(async (flags) => exit(await (await loadAuth()).list(flags)));
forAgent(auth, "remove <profile>", "remove a stored profile").action(async (id, flags) =>
  exit(await (await loadAuth()).remove(id, flags)),
);
forAgent(auth, "reset [profile]", "end the cooldowns of a profile, of a provider, or of all").action(
  async (target, flags) => exit(await (await loadAuth()).reset(target, flags)),
);

program.commandsGroup("Look inside:");

command(program, "logs", "print the log")
  .option("-f, --follow", "keep printing lines as they come")
  .option("--filter <text>", "only lines that hold this text; repeat to narrow", repeated)
  .addOption(new Option("--level <level>", "only lines of this level and above").choices(LOG_LEVELS))
  .option("-n, --lines <count>", "how many past lines", whole(0), 100)
  .option("--json", "print the lines as they are stored")
  .action(async (flags) => exit(await (await import("./logs.ts")).logs(flags)));

const session = program.command("session").description("list, inspect, export, import and move sessions");

forAgent(session, "list", "list the stored sessions, the latest first", "all")
  .option("--json", "print JSON")
  .action(async (flags) => exit(await (await import("./session.ts")).list(flags)));
forAgent(session, "inspect <id>", "show a session's tree, tokens, attempts and damage", "any")
  .option("--all", "every entry and run, not only the latest")
  .option("--request [number|run]", "show what the model was sent last, or in that request or run")
  .option("--json", "print JSON")
  .action(async (id, flags) => exit(await (await import("./session.ts")).inspect(id, flags)));
forAgent(
  session,
  "export <id> [file]",
  "write a session's transcript as pi's JSONL, to a file or stdout",
  "any",
).action(async (id, file, flags) => exit(await (await import("./transfer.ts")).exportSession(id, file, flags)));
forAgent(session, "import <file>", "make a new session from a JSONL transcript")
  .option("--key <key>", "the session's key (default: the one that it was exported from)")
  .action(async (file, flags) => exit(await (await import("./transfer.ts")).importSession(file, flags)));
forAgent(session, "move <keys...>", "hand sessions to another agent, with their jobs and files")
  .requiredOption("--to <agent>", "the agent that gets them")
  .action(async (keys, flags) => exit(await (await import("./move.ts")).move(keys, flags)));

forAgent(program, "profile", "show where each run's time went", "any")
  .addArgument(new Argument("[pi]", "the agent's runs, which is all that there is to profile").choices(["pi"]))
  .requiredOption("-s, --session <id>", "a session's key or id")
  .option("-n, --runs <count>", "how many of the latest runs", whole(1), 20)
  .option("--json", "print JSON")
  .action(async (_subject, flags) => exit(await (await import("./profile.ts")).profile(flags)));

withModel(forAgent(program, "prompt", "print the system prompt that serve sends, and each part's size"))
  .option("-s, --session <key>", "the session whose chat, model and workspace count")
  .option("--channel <id>", "as for an owner's message there (default: the first that is configured)")
  .option("--no-gateway", "as run and tui send it, with none of serve's tools and hints")
  .addOption(new Option("--mode <mode>", "subagents get minimal").choices(["full", "minimal", "none"]))
  .option("--sizes", "print only the sizes")
  .option("--json", "print JSON")
  .action(async (flags) => exit(await (await import("./prompt.ts")).prompt(flags)));

program.helpCommand("help [command]", "show a command's options");

// Whoever reads a pipe may stop early, as `head` does.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") exit(1);
});

try {
  await program.parseAsync(withInspectPort(process.argv));
} catch (error) {
  printError(messageOf(error));
  exit(1);
}
