import { expect, test } from "vitest";
import { gate } from "../../support/bot.ts";
import { usePostgres } from "../../support/postgres.ts";
import { eventually, said, spawnWorker, startCluster } from "./rig.ts";

const postgres = usePostgres();

const KEYS = Array.from({ length: 200 }, (_, index) => `s${index}`);
const ROUNDS = [0, 1, 2];
const partsOf = (prompt: string) =>
  ["first", "second", "third"].map((part) => `The ${part} part of ${prompt} is this.`);

test("three workers answer 200 sessions once and in order, killed, frozen and cut off", {
  timeout: 240_000,
}, async (context) => {
  const server = await postgres(context);
  const heard = new Map(KEYS.map((key) => [key, [] as string[]]));
  const count = () => [...heard.values()].reduce((sum, texts) => sum + texts.length, 0);
  const midAnswer = gate();
  const { runtime, config, rows } = await startCluster(server, {
    workers: 0,
    record: false,
    cluster: { concurrency: 80 },
    defaults: { blockStreamingChunk: { minChars: 10, maxChars: 200 } },
    onBlockReply: ({ sessionKey, text }) => heard.get(sessionKey)!.push(text),
    // A resumed run is asked to go on, and this model starts over instead.
    respond: ({ messages }: any) => ({
      text: partsOf(
        messages.flatMap(({ role, text }: any) => (role === "user" && text.match(/s\d+-m\d/g)) || []).at(-1),
      ).join("\n\n"),
      hold: midAnswer.opened,
    }),
  });
  const [killed, frozen] = await Promise.all(ROUNDS.map(() => spawnWorker(config)));
  const send = (round: number) =>
    KEYS.map((key) => runtime.session(key).send(`${key}-m${round}`, { messageId: `m${round}` }));

  // Every session is in the middle of an answer, and no two workers have room for them all.
  const runs = [...send(0), ...send(1)];
  await expect.poll(count, { timeout: 120_000 }).toBe(2 * KEYS.length);
  killed.child.kill("SIGKILL");
  frozen.child.kill("SIGSTOP");
  midAnswer.open();
  await Promise.all(runs.slice(0, KEYS.length).map((run) => run.result));

  frozen.child.kill("SIGCONT");
  runs.push(...send(2));
  await expect.poll(count, { timeout: 120_000, interval: 5 }).toBeGreaterThan(6.5 * KEYS.length);
  await server.restart("immediate");

  await Promise.all(runs.map((run) => run.accepted));
  const results = await Promise.all(runs.map((run) => run.result));
  expect(results.filter(({ status }) => status !== "answered")).toEqual([]);
  for (const key of KEYS) {
    const prompts = ROUNDS.map((round) => `${key}-m${round}`);
    expect(heard.get(key)).toEqual(prompts.flatMap(partsOf));
    const stored = (await said(runtime.session(key))).join(" ").match(/user: \S+|The \w+ part of \S+ is this\./g);
    expect(stored).toEqual(prompts.flatMap((prompt) => [`user: ${prompt}`, ...partsOf(prompt)]));
  }
  await eventually(async () => expect(await rows("runs", "WHERE settled_order IS NULL")).toEqual([]));
  expect(frozen.output.stderr).toContain("goes back to the queue");
  expect(frozen.child.exitCode).toBeNull();
});
