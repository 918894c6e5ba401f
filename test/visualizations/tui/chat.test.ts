import { NEVER } from "rxjs";
import { expect, onTestFinished, test, vi } from "vitest";
import { Chat } from "../../../visualizations/tui/chat.ts";
import { gate, startBot } from "../../support/bot.ts";

test("a session that is opened in the middle of a run shows its state, and the rest of the run once", async () => {
  const { runtime, provider } = await startBot();
  const [begun, held] = [gate(), gate()];
  provider.queue(async () => {
    await begun.opened;
    return { reasoning: "Which way?", text: "Going left", hold: held.opened };
  });
  const run = runtime.session("busy").send("Go");
  await vi.waitFor(() => expect(provider.requests).toHaveLength(1), 50_000);

  const chat = new Chat({ ...runtime, warnings$: NEVER, approvals$: NEVER } as never, "busy", () => {});
  onTestFinished(() => chat.close());
  await chat.open();
  expect(chat.status.state).toBe("attempting");

  const shown = () => chat.conversation.render(40).filter(Boolean);
  begun.open();
  await vi.waitFor(() => expect(shown().join()).toContain("Going"), 50_000);
  held.open();
  await run.result;
  expect(shown()).toEqual(["› Go", "▸ Reasoning: Which way?", "  Going left"]);
});
