import { expect, test, vi } from "vitest";
import { collect } from "../../support/bot.ts";
import { leasesIn } from "../../support/state-database.ts";
import { startDesk } from "./desk.ts";

const STOPS: [string, (parts: any) => unknown][] = [
  ["run.abort()", ({ run }) => run.abort()],
  ["session.abort()", ({ session }) => session.abort()],
  ["reset()", ({ session }) => session.reset()],
  ["delete()", ({ session }) => session.delete()],
  ["an interrupt", ({ session }) => session.send("Stop", { queueMode: "interrupt" }).result],
  ["close()", ({ runtime }) => runtime.close({ timeoutMs: 0 })],
];

test.each(STOPS)("%s at every event of an approved run leaves nothing hanging or done twice", async (name, stop) => {
  const results: any[] = [];
  const desk = await startDesk({
    defaults: { maxConcurrent: 1 },
    onResult: (result: any) => results.push(result),
    // After a stop the approval may be gone.
    onApproval: ({ id }: any) =>
      runtime.decide(id, { approved: true }).catch((error) => {
        if (error.code === "closed") throw error;
      }),
  });
  let { runtime } = desk;
  // Two messages that one run answers.
  const send = (key: string) =>
    ["Refund it", "Refund it, please"].map((text) =>
      runtime.session(key).send(text, { queueMode: text.endsWith("please") ? "steer" : "followup", senderId: key }),
    );
  const [whole] = send("whole");
  const events = collect(whole.lifecycle$);
  await whole.result;
  expect(events.map(({ type }) => type)).toContain("approval");

  for (const [at, event] of events.entries()) {
    const key = `chat-${at}`;
    const where = `at ${JSON.stringify(event).slice(0, 60)}`;
    const runs = send(key);
    const [run] = runs;
    let seen = 0;
    let stopped: unknown;
    run.lifecycle$.subscribe(() => {
      if (seen++ === at) stopped = stop({ run, runtime, session: runtime.session(key) });
    });
    await Promise.all(runs.map(({ result }) => result));
    await stopped;
    if (name === "close()") {
      await runtime.close();
      runtime = await desk.restart();
      await runtime.resume();
    }
    const accepted = (
      await Promise.all(
        runs.map((one) =>
          one.accepted.then(
            () => one.id,
            () => [],
          ),
        ),
      )
    ).flat();
    const reported = () => results.filter(({ runId }) => accepted.includes(runId));
    await vi.waitFor(
      async () => {
        expect(new Set(reported().map(({ runId }) => runId)), where).toEqual(new Set(accepted));
        expect([await runtime.approvals(), leasesIn(desk.stateDir)], where).toEqual([[], []]);
      },
      { timeout: 10_000, interval: 5 },
    );
    expect(
      reported().filter(({ error }) => error),
      where,
    ).toEqual([]);
    expect(desk.refunds.filter(({ senderId }) => senderId === key).length, where).toBeLessThan(2);
  }
});
