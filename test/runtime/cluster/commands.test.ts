import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startBot } from "../../support/bot.ts";
import { configFile, startNode } from "../../support/cli.ts";
import { usePostgres } from "../../support/postgres.ts";
import { scratch } from "../../support/scratch.ts";
import { BUILT, said, spawnWorker, startCluster } from "./rig.ts";

const postgres = usePostgres();

function commandFor({ config, stateDir }: { config: object; stateDir: string }) {
  const flags = ["--config", configFile(config), "--state-dir", stateDir];
  return (...args: string[]) => startNode([BUILT, ...args, ...flags], { input: "" }).ended;
}

test("a conversation moves from files into a cluster, goes on there, and comes back", async (context) => {
  const respond = ({ messages }: any) => `That makes ${messages.length}.\u009b`;
  const local = await startBot({ respond });
  const cluster = await startCluster(await postgres(context), { respond, workers: 0 });
  const [onFiles, onCluster] = [commandFor(local), commandFor(cluster)];
  const [out, back] = [join(scratch(), "out.jsonl"), join(scratch(), "back.jsonl")];
  const [worker] = await Promise.all([spawnWorker(cluster.config), local.session.send("One").result]);

  expect((await onFiles("session", "export", "chat", out)).code).toBe(0);
  expect((await onCluster("session", "import", out)).code).toBe(0);
  expect((await onCluster("run", "--session", "chat", "Two")).stdout).toContain("That makes 3.");
  const { stdout } = await onCluster("session", "export", "chat");
  expect(stdout).not.toContain("\u009b");
  const records = (text: string) =>
    text
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  expect(records(stdout).slice(0, 3)).toEqual(records(readFileSync(out, "utf8")));

  writeFileSync(back, stdout);
  expect((await onFiles("session", "import", back, "--key", "copy")).code).toBe(0);
  expect(await said(local.runtime.session("copy"))).toEqual(await said(cluster.session));
  expect(new Set((await local.runtime.sessions()).map(({ sessionId }) => sessionId)).size).toBe(2);
  expect(JSON.parse((await onCluster("session", "inspect", "chat", "--json")).stdout).runs).toHaveLength(1);

  worker.child.kill("SIGTERM");
  expect((await worker.ended).code).toBe(0);
});

test("export and import overwrite nothing, and name what is wrong", async () => {
  const local = await startBot({ respond: "Fine." });
  const command = commandFor(local);
  await local.session.send("One").result;
  const [file, other] = [join(scratch(), "out.jsonl"), join(scratch(), "notes.txt")];
  writeFileSync(other, "Keep me.\n");
  await command("session", "export", "chat", file);
  const refusals = [
    [["session", "export", "chat", other], "exists"],
    [["session", "import", file], "has a conversation already"],
    [["session", "import", other, "--key", "new"], "pi session header"],
    [["session", "import", `${file}.gone`, "--key", "new"], "does not exist"],
    [["worker"], "cluster.databaseUrl"],
  ] as const;
  for (const [args, words] of refusals) {
    expect(await command(...args)).toMatchObject({ code: 1, stderr: expect.stringContaining(words) });
  }
  expect([readFileSync(other, "utf8"), (await local.runtime.sessions()).length]).toEqual(["Keep me.\n", 1]);
});
