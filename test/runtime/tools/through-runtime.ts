import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { startBot } from "../../support/bot.ts";
import { scratch } from "../../support/scratch.ts";
import { plant } from "./toolbox-rig.ts";

type Call = [name: string, args: Record<string, unknown>];

/** An agent whose model makes the calls that the test names, so that they pass through pi as real ones do. */
export async function startCaller({ defaults, ...options }: Parameters<typeof startBot>[0] = {}) {
  const root = join(scratch(), "workspace");
  mkdirSync(root);
  const bot = await startBot({
    respond: "Done.",
    ...options,
    defaults: { workspace: root, sandbox: { backend: "bubblewrap" }, ...defaults },
  });

  /** The calls of one message, and the text of each result. */
  async function callAll(...calls: Call[]) {
    const prompt = `Call ${bot.provider.requestCount}.`;
    bot.provider.queue({ toolCalls: calls.map(([name, args]) => ({ name, arguments: args })) });
    await bot.session.send(prompt).result;
    const last = bot.provider.requests.findLast((request) => request.prompt.startsWith(prompt))!;
    return last.toolResults.map(({ text }) => text);
  }

  return {
    ...bot,
    root,
    callAll,
    call: async (...call: Call) => (await callAll(call))[0],
    put: (files: Parameters<typeof plant>[1]) => plant(root, files),
    contents: (path: string) => readFileSync(join(root, path), "utf8"),
  };
}
