import { expect, onTestFinished, test } from "vitest";
import { openFileStores } from "../../../runtime/stores/files/file-stores.ts";
import { scratch } from "../../support/scratch.ts";
import { until } from "../channels/platforms/harness.ts";
import { configured, Desk, open } from "./rig.ts";

test("jobs follow their authors' rights: paused for a stranger, kept for their return, and no longer an owner's", async () => {
  const schedule = { toolCalls: [{ name: "cron", arguments: { action: "add", prompt: "Ping", in: "1h" } }] };
  const { provider, config } = await configured(
    { steps: [schedule, "Set.", schedule, "Set."], respond: "Pong." },
    { tools: { profile: "full" } },
  );
  const [desk, stateDir] = [new Desk(), scratch()];
  const serve = async (lists: object) =>
    (await open({ config: { ...config, channels: { desk: lists } }, stateDir, channels: [desk] })).gateway;
  const pinged = () => desk.sent.filter(({ text }) => text === "Pong.").map(({ chat }) => chat.to);

  const first = await serve({ owners: ["ada"], allowFrom: ["bob"] });
  for (const senderId of ["bob", "ada"]) await desk.ask("Remind me", { senderId });
  await first.close();
  const stores = await openFileStores(stateDir);
  onTestFinished(() => stores.close());
  for (const job of await stores.jobs.all()) await stores.jobs.change(job, () => ({ ...job, dueAt: Date.now() }));

  const second = await serve({ allowFrom: ["ada"] });
  await until(() => pinged().length > 0);
  await second.close();
  expect(pinged()).toEqual(["ada"]);
  expect(provider.requests[2]?.tools).toContain("gateway");
  expect(provider.requests[4]?.tools).not.toContain("gateway");

  await serve({ allowFrom: ["ada", "bob"] });
  await until(() => pinged().length > 1);
  expect(pinged()).toEqual(["ada", "bob"]);
});
