import { firstValueFrom } from "rxjs";
import { expect, test } from "vitest";
import { startBot, textsOf } from "../../support/bot.ts";

test("openRuns() gives the runs under way and in line, and none that has ended", async () => {
  const { session, provider } = await startBot({ steps: ["Done.", { end: "stall" }] });
  await session.send("One").result;
  const runs = [session.send("Two"), session.send("Three")];
  await provider.received(2);
  expect(await session.openRuns()).toEqual(runs);
  await session.abort();
  expect(await session.openRuns()).toEqual([]);
});

test.each(["resume", "send", "abort"])("a run that waits for resume() is open, and follows %s", async (way) => {
  const { runtime, session, provider, restart } = await startBot({ steps: [{ end: "stall" }, "Done."] });
  const { id } = session.send("One", { messageId: "1" });
  await provider.received(1);
  await runtime.close({ timeoutMs: 0 });

  const next = await restart();
  const chat = next.session("chat");
  const [run] = await chat.openRuns();
  expect([run.id, chat.run(id), await firstValueFrom(chat.state$)]).toEqual([id, run, "idle"]);
  if (way === "resume") expect(await next.resume()).toEqual([run]);
  if (way === "send") expect(chat.send("One", { messageId: "1" })).toBe(run);
  if (way === "abort") run.abort();
  expect([(await run.result).status, await textsOf(run)]).toEqual(
    way === "abort" ? ["aborted", []] : ["answered", ["Done."]],
  );
});
