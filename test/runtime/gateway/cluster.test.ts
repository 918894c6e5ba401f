import { expect, onTestFinished, test } from "vitest";
import { startWorker } from "../../../runtime/cluster/index.ts";
import { gate } from "../../support/bot.ts";
import { newSchema, usePostgres } from "../../support/postgres.ts";
import { scratch } from "../../support/scratch.ts";
import { PLATFORMS } from "../channels/platforms/all.ts";
import { startPlatform, until } from "../channels/platforms/harness.ts";
import { allEvents, call, configured, open } from "./rig.ts";

const postgres = usePostgres();

test("on a cluster, workers answer the chats, and another gateway carries on where one stopped", async (context) => {
  const cluster = { databaseUrl: (await postgres(context)).url, schema: newSchema() };
  const server = await startPlatform(PLATFORMS.telegram);
  const telegram = { ...server.settings, owners: [server.senders.user] };
  const { provider, config } = await configured({}, { cluster, channels: { telegram } });
  const worker = await startWorker({ config, stateDir: scratch() });
  onTestFinished(() => worker.close({ timeoutMs: 0 }));
  const next = async (text?: string) => {
    const before = server.sent.length;
    if (text) server.userSends({ text });
    await until(() => server.sent.length > before);
    return server.sent[before].text;
  };

  const first = await open({ config });
  await next("/model spare");
  const held = gate();
  const send = { name: "message", arguments: { action: "send", text: "From the worker." } };
  provider.queue({ toolCalls: [send] }, { text: "Finished.", gate: held.opened });
  expect(await next("Hello")).toBe("From the worker.");
  await first.gateway.close({ timeoutMs: 0 });
  held.open();

  const finished = next();
  const { gateway } = await open({ config });
  expect(await finished).toBe("Finished.");
  await gateway.reload();
  provider.queue({ end: "stall" });
  server.userSends({ text: "Slowly" });
  await provider.received(3);
  expect(await next("/status")).toMatch(/scripted\/spare.*answering/s);
  expect(await next("/stop")).toBe("Stopped.");
  expect(await next("/new")).toMatch(/new conversation/);
  const events = await allEvents(await call(gateway.url, "/sessions/web/messages", { text: "Hi" }));
  expect(events.filter(({ event }) => event === "reply")).toHaveLength(1);

  provider.respond({ fail: "auth" });
  expect(await next("Again")).toMatch(/did not accept my credentials/);
  await gateway.close();
  expect(server.sent).toHaveLength(7);
  expect(provider.requests.slice(0, 3).map(({ model }) => model)).toEqual(["spare", "spare", "spare"]);
});
