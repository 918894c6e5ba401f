import { readFileSync } from "node:fs";
import { join } from "node:path";
import { configFile, startCli } from "../support/cli.ts";
import { scratch } from "../support/scratch.ts";
import { type Answer, TOOL_RESULT, toolCall } from "./tiny-model.ts";

export const SCRIPT: readonly Answer[] = [
  { says: ["Hello", " there."] },
  { cue: "#begins", says: ["I saw the beginning."] },
  { cue: "#think", says: ["<think>", "Pondering.", "</think>", "I have thought."] },
  { cue: "#write", says: toolCall("write", { path: "note.txt", content: "Héllo 世界" }) },
  { cue: TOOL_RESULT, says: ["It is written."] },
];

/** A prompt costs the tiny model a token a byte, and its time grows with the square of that. */
export const SMALL = { agents: { defaults: { systemPromptOverride: "Be brief." } }, tools: { allow: ["write"] } };

export const serverAt = (baseUrl: string, more?: object) => ({
  models: { providers: { local: { baseUrl, ...more } } },
});

/** One session, which `pi-reactor run` is started afresh for with each message. */
export function conversation(config: object) {
  const [state, workspace] = [scratch(), scratch()];
  const flags = ["--config", configFile(config), "--state-dir", state, "--workspace", workspace, "--session", "chat"];
  const start = (input: string, ...more: string[]) => startCli(["run", ...flags, ...more], { input });
  return {
    start,
    async say(input: string, ...more: string[]) {
      const { code, stdout, stderr } = await start(input, "--json", ...more).ended;
      if (!stdout) throw new Error(stderr);
      return { code, stderr, ...JSON.parse(stdout) };
    },
    read: (name: string) => readFileSync(join(workspace, name), "utf8"),
  };
}
