import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { collect, startBot } from "../../support/bot.ts";
import { scratch } from "../../support/scratch.ts";

/** A bot on a workspace with these files. `prompt` sends a message and gives the system prompt that went with it. */
export async function briefed(files: Record<string, string | Buffer> = {}, options: any = {}) {
  const workspace = scratch();
  const write = (path: string, content: string | Buffer) => {
    mkdirSync(dirname(join(workspace, path)), { recursive: true });
    writeFileSync(join(workspace, path), content);
  };
  for (const [path, content] of Object.entries(files)) write(path, content);
  const bot = await startBot({ ...options, defaults: { workspace, ...options.defaults } });
  const events = collect(bot.runtime.events$);
  const warnings = () => events.flatMap((event: any) => (event.notice?.kind === "warning" ? event.notice.text : []));
  async function prompt(send: object = {}, key = "chat") {
    const { error } = await bot.runtime.session(key).send("Hi", send).result;
    if (error) throw new Error(error.message);
    return bot.provider.requests.at(-1)?.system ?? "";
  }
  return { ...bot, workspace, write, prompt, warnings: () => warnings().filter((text) => !/sandbox/i.test(text)) };
}

export const skill = (name: string, description = `Does ${name}.`) =>
  `---\nname: ${name}\ndescription: ${description}\n---\nTHE BODY\n`;
