import { firstValueFrom } from "rxjs";
import { expect, type TestContext, test, vi } from "vitest";
import { z } from "zod";
import { defineTool } from "../../../runtime/index.ts";
import { collect, gate, textsOf } from "../../support/bot.ts";
import { usePostgres } from "../../support/postgres.ts";
import { calls, eventually, startCluster } from "./rig.ts";

const postgres = usePostgres();
const WHOLE = ["One moment.", "Tool: Refunded."];

async function startDesk(context: TestContext, options: Parameters<typeof startCluster>[1] = {}) {
  const refunds: number[] = [];
  const refund = defineTool({
    name: "refund",
    description: "Refund an order.",
    input: z.object({ cents: z.number() }),
    needsApproval: true,
    execute: ({ cents }) => refunds.push(cents) && "Refunded.",
  });
  const respond = ({ prompt, toolResults }: any) => {
    if (toolResults.length > 0) return `Tool: ${toolResults[0].text}`;
    return prompt === "Refund" ? { text: "One moment.", ...calls("refund", { cents: 9000 }) } : `Re ${prompt}`;
  };
  const cluster = await startCluster(await postgres(context), { tools: [refund], respond, ...options });
  async function ask(sendOptions = {}) {
    const run = cluster.session.send("Refund", sendOptions);
    return { run, approval: await firstValueFrom(run.approvals$) };
  }
  const atRest = () =>
    eventually(async () => {
      expect(await cluster.rows("sessions", "WHERE expires_at > now()")).toEqual([]);
      expect(await cluster.rows("job", "WHERE name = 'sessions'")).toEqual([]);
    });
  return { ...cluster, refunds, ask, atRest };
}

test("a parked run holds no worker, job or lease, and goes on with any worker once it is approved", async (context) => {
  const onApproval = vi.fn();
  const { runtime, session, ask, atRest, refunds, workers, addWorker } = await startDesk(context, { onApproval });
  const states = collect(session.state$);
  const { run, approval } = await ask({ senderId: "u7" });
  const text = collect(run.text$);
  expect(approval).toMatchObject({ tool: "refund", args: { cents: 9000 }, runId: run.id, senderId: "u7" });
  expect(await runtime.approvals()).toEqual([approval]);
  await atRest();
  await eventually(() => expect(onApproval.mock.calls).toEqual([[approval]]));
  await workers[0].close();
  await addWorker();

  expect(await textsOf(session.send("Hello"))).toEqual(["Re Hello"]);
  expect([states.at(-1), session.activeRuns(), await session.openRuns()]).toEqual(["awaitingApproval", [], [run]]);
  expect(await runtime.decide(approval.id, { approved: true })).toBe(run);
  expect([await textsOf(run), refunds, states.at(-1)]).toEqual([WHOLE, [9000], "idle"]);
  expect([text.join(""), await runtime.approvals()]).toEqual([WHOLE.join("\n\n"), []]);
  expect(onApproval).toHaveBeenCalledOnce();
});

test("two deciders at once on two callers make one decision, and the run's own caller delivers it", async (context) => {
  const { runtime, ask, refunds, restart } = await startDesk(context, { workers: 2 });
  const others = [await restart(), await restart()];
  for (let round = 0; round < 4; round++) {
    const heard: string[] = [];
    const before = refunds.length;
    const { run, approval } = await ask({ onBlockReply: ({ text }: any) => heard.push(text) });
    const verdicts = [round % 2 === 0, round < 3];
    const decided = await Promise.all(others.map((other, at) => other.decide(approval.id, { approved: verdicts[at] })));
    const [own, ...watched] = await Promise.all([run, ...decided].map(textsOf));
    expect([heard, ...watched]).toEqual([own, own, own]);
    expect(refunds.length - before).toBe(own[1] === WHOLE[1] ? 1 : 0);
    if (verdicts[0] === verdicts[1]) expect(own[1] === WHOLE[1]).toBe(verdicts[0]);
  }
  expect(await runtime.approvals()).toEqual([]);
});

test("a worker that has onApproval is told, and a decision may overtake the parking", async (context) => {
  const { runtime, session, addWorker, refunds } = await startDesk(context, { workers: 0 });
  await addWorker({ onApproval: ({ id }) => runtime.decide(id, { approved: true }) });
  expect([await textsOf(session.send("Refund")), refunds]).toEqual([WHOLE, [9000]]);
});

test("a caller does not wait for a parked run as it closes, and the one that decides delivers the rest", async (context) => {
  const { runtime, ask, restart, atRest } = await startDesk(context);
  const { run, approval } = await ask();
  await atRest();
  await runtime.close({ timeoutMs: Infinity });
  expect((await run.result).status).toBe("suspended");
  const heard: string[] = [];
  const next = await restart({ onBlockReply: ({ text }) => heard.push(text) });
  expect([await textsOf(await next.decide(approval.id, { approved: true })), heard]).toEqual([WHOLE, WHOLE.slice(1)]);
});

test("a run that parks with no caller has its reply and its approval reach the caller that adopts it", async (context) => {
  const { runtime, session, restart, addWorker, atRest } = await startDesk(context, { workers: 0 });
  await session.send("Refund").accepted;
  await runtime.close({ timeoutMs: 0 });
  await addWorker();
  await atRest();
  const heard = new Set<string>();
  const next = await restart({
    onBlockReply: ({ text }) => heard.add(text),
    onApproval: ({ tool }) => heard.add(tool),
  });
  expect(await next.resume()).toEqual([]);
  await eventually(() => expect(heard).toEqual(new Set(["One moment.", "refund"])));
});

test("an approval expires with no caller's help, and its run has no deadline meanwhile", async (context) => {
  const { runtime, ask, refunds } = await startDesk(context, { defaults: { approvalTimeoutSeconds: 4 } });
  const { run, approval } = await ask({ timeoutMs: 3500 });
  expect([(await textsOf(run))[1], refunds]).toEqual([expect.stringContaining("nobody approved it in time"), []]);
  await expect(runtime.decide(approval.id, { approved: true })).rejects.toMatchObject({ code: "approval_expired" });
});

test.for(["run.abort", "abort", "reset", "delete"] as const)("%s refuses a call that waits", async (way, context) => {
  const { runtime, session, ask, refunds, restart, atRest } = await startDesk(context);
  const { run, approval } = await ask();
  await atRest();
  await (way === "run.abort" ? run.abort() : (await restart()).session("chat")[way]());
  expect((await run.result).status).toBe("aborted");
  await expect(runtime.decide(approval.id, { approved: true })).rejects.toMatchObject({ code: "unknown_approval" });
  expect([await textsOf(session.send("Hello")), refunds]).toEqual([["Re Hello"], []]);
  expect(await firstValueFrom(session.state$)).toBe("idle");
});

test.for(["answered", "aborted"])(
  "a message merged into a parked run waits with it, until it is %s",
  async (status, context) => {
    const held = gate();
    const { runtime, session, provider, atRest, rows } = await startDesk(context, {
      steps: [{ text: "First.", gate: held.opened }, calls("refund", { cents: 1 })],
    });
    const run = session.send("Go");
    await provider.received(1);
    const steer = session.steer("Left");
    await firstValueFrom(steer.events$);
    held.open();
    const approval = await firstValueFrom(run.approvals$);
    await atRest();
    expect(await rows("runs", "WHERE parked = 0")).toEqual([]);
    if (status === "aborted") await Promise.all([steer.abort(), steer.result]);
    await runtime.decide(approval.id, { approved: true });
    expect([(await run.result).status, (await steer.result).status]).toEqual(["answered", status]);
    await eventually(async () => expect(await rows("runs", "WHERE settled_order IS NULL")).toEqual([]));
  },
);

test("an abort that comes as the approval is being stored still refuses it", async (context) => {
  const { runtime, session, schema, atRest, refunds, rows } = await startDesk(context);
  const server = await postgres(context);
  await server.query(`CREATE FUNCTION ${schema}.slow() RETURNS trigger LANGUAGE plpgsql AS
      $$ BEGIN PERFORM pg_sleep(1); RETURN new; END $$;
    CREATE TRIGGER slow BEFORE INSERT ON ${schema}.approvals FOR EACH ROW EXECUTE FUNCTION ${schema}.slow()`);
  const run = session.send("Refund");
  await eventually(async () =>
    expect(await server.query("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'")).toHaveLength(1),
  );
  run.abort();
  expect((await run.result).status).toBe("aborted");
  await eventually(async () => expect(await rows("runs", "WHERE settled_order IS NULL")).toEqual([]));
  await atRest();
  expect([await runtime.approvals(), refunds]).toEqual([[], []]);
});
