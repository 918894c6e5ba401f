// `npm run test:package`. It installs from the npm registry, so it is not part of `npm test`.
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { startProvider } from "../support/bot.ts";
import { scratch } from "../support/scratch.ts";

const root = fileURLToPath(new URL("../..", import.meta.url));
const exec = promisify(execFile);

const HOST = `
import { createRuntime, runEmbeddedPiAgent, type RunResult } from "pi-reactor";
import "pi-reactor/channels/discord";
import "pi-reactor/channels/feishu";
import "pi-reactor/channels/slack";
import "pi-reactor/channels/whatsapp";
import "pi-reactor/gateway";
import "pi-reactor/http";
import { telegramChannel } from "pi-reactor/channels/telegram";
import { startWorker } from "pi-reactor/cluster";
import { startInspector } from "pi-reactor/inspector";
import { sessionMachine } from "pi-reactor/machines";
import { toReplies } from "pi-reactor/streams";
import { startScriptedProvider } from "pi-reactor/testing";

const provider = await startScriptedProvider({ steps: ["From send.", "From the embedded runner."] });
const runtime = await createRuntime({ config: provider.config() });
const inspector = await startInspector(runtime, { port: 0 });
const result: RunResult = await runtime.session("chat").send("Hi").result;
const embedded = await runEmbeddedPiAgent({ sessionFile: "session.jsonl", config: provider.config(), prompt: "Hi" });
console.log(result.payloads[0]?.text, embedded.payloads[0]?.text, (await fetch(inspector.url)).status);
console.log([telegramChannel, startWorker, toReplies].map((value) => typeof value).join(), sessionMachine.id);
await Promise.all([inspector.close(), runtime.close(), provider.close()]);
`;

const SOURCES = {
  "a tarball": async (cwd: string) => {
    const { stdout } = await exec("npm", ["pack", "--silent", root], { cwd });
    return `./${stdout.trim().split("\n").at(-1)}`;
  },
  git: async () => `git+${pathToFileURL(root).href}`,
};

test.each(Object.entries(SOURCES))(
  "installed from %s, a strict host compiles and runs, and so does the command",
  { timeout: 600_000 },
  async (_name, source) => {
    const cwd = scratch();
    const compilerOptions = {
      strict: true,
      skipLibCheck: false,
      module: "nodenext",
      target: "es2023",
      types: ["node"],
    };
    writeFileSync(join(cwd, "package.json"), '{ "type": "module" }');
    writeFileSync(join(cwd, "tsconfig.json"), JSON.stringify({ compilerOptions }));
    writeFileSync(join(cwd, "host.ts"), HOST);
    await exec("npm", ["install", await source(cwd), "typescript", "@types/node@26"], { cwd });
    const compiled = await exec("npx", ["tsc", "--listFiles"], { cwd }).catch(({ stdout }) =>
      expect.unreachable(stdout),
    );
    expect(compiled.stdout).toContain("pi-reactor/dist");
    expect(compiled.stdout).not.toContain("@earendil-works");

    const host = await exec(process.execPath, ["host.js"], { cwd });
    expect(host).toEqual({
      stdout: "From send. From the embedded runner. 200\nfunction,function,function session\n",
      stderr: "",
    });

    const provider = await startProvider({ respond: "From the command." });
    const env = { ...process.env, ANTHROPIC_API_KEY: "sk-test", ANTHROPIC_BASE_URL: provider.url };
    expect((await exec("npx", ["pi-reactor", "run", "Hi"], { cwd, env })).stdout).toBe("From the command.\n");
  },
);
