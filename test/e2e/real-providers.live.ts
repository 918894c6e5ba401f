// `npm run test:live`. It calls every provider whose key is in the environment, and costs a few cents for each.
// PI_REACTOR_LIVE_MODELS, a list of `provider/model` with commas between, chooses other models.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { collect, startRuntime, textsOf } from "../support/bot.ts";
import { scratch } from "../support/scratch.ts";

const BY_KEY = {
  ANTHROPIC_API_KEY: "anthropic/claude-haiku-4-5",
  OPENAI_API_KEY: "openai/gpt-5-mini",
  GEMINI_API_KEY: "google/gemini-2.5-flash",
};
const models =
  process.env.PI_REACTOR_LIVE_MODELS?.split(",") ??
  Object.entries(BY_KEY).flatMap(([key, model]) => (process.env[key] ? model : []));

test("there is a provider to call", () => {
  expect(models, `Set one of ${Object.keys(BY_KEY).join(", ")}.`).not.toEqual([]);
});

describe.for(models)("%s", { timeout: 180_000 }, (model) => {
  test("uses a tool, thinks, and remembers through a compaction", async () => {
    const workspace = scratch();
    writeFileSync(join(workspace, "note.txt"), `The password is marzipan.\n${"Nothing else of note.\n".repeat(300)}`);
    const session = (await startRuntime({ config: { agents: { defaults: { model, workspace } } } })).session("live");
    const ask = async (prompt: string) => (await textsOf(session.send(prompt, { thinkLevel: "low" }))).join();

    expect(await ask("Read note.txt and tell me the password.")).toMatch(/marzipan/i);
    await ask("Say thanks.");
    expect(await session.compact()).toMatchObject({ ok: true, compacted: true });
    expect(await ask("Without using a tool: what was the password?")).toMatch(/marzipan/i);
  });

  test("a refused key is classified, and is not repeated in the error", async () => {
    const runtime = await startRuntime({ config: { agents: { defaults: { model } } } });
    const run = runtime
      .agent("wrong", { auth: { [model.split("/")[0]]: "sk-not-a-real-key" } })
      .session("live")
      .send("Hi");
    const events = collect(run.events$);
    expect((await run.result).error?.code).toBe("auth");
    expect(JSON.stringify(events)).not.toContain("sk-not-a-real-key");
  });
});
