import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { parseConfig } from "../../../../runtime/config/load.ts";
import { openFileStores } from "../../../../runtime/stores/files/file-stores.ts";
import { cronTool } from "../../../../runtime/tools/cron/cron-tool.ts";
import { heartbeatsOf } from "../../../../runtime/tools/cron/heartbeat.ts";
import type { ScheduledMessage } from "../../../../runtime/tools/cron/jobs.ts";
import { createScheduler } from "../../../../runtime/tools/cron/scheduler.ts";
import type { TickerOptions } from "../../../../runtime/tools/cron/ticker.ts";
import { caller } from "../../../support/call-tool.ts";
import { scratch } from "../../../support/scratch.ts";

const HOUR = 3_600_000;
const hourly = { action: "add", every: "1h", prompt: "Stretch" } as const;
const patiently = { timeout: 30_000 };

/** One process's scheduler. Unless `timed`, only `fireDue` drives it. */
async function host(options: Partial<TickerOptions> & { dir?: string; timed?: boolean } = {}) {
  const { dir = scratch() } = options;
  const stores = await openFileStores(dir);
  const sent: ScheduledMessage[] = [];
  const warnings: string[] = [];
  const scheduler = createScheduler({
    stores,
    warn: (text) => warnings.push(text),
    ...options,
    async send(message) {
      sent.push(message);
      await options.send?.(message);
    },
  });
  if (!options.timed) await scheduler.stop();
  onTestFinished(() => scheduler.stop().then(() => stores.close()));
  const ids = () => sent.map(({ options }) => options.messageId);
  return {
    ...scheduler,
    jobs: stores.jobs.all,
    dir,
    stores,
    sent,
    warnings,
    ids,
    cron: caller(cronTool(scheduler, "Asia/Tokyo")),
  };
}

describe("firing", () => {
  test("a job runs once, in its session, with its creator's rights and chat", async () => {
    const { cron, fireDue, sent, jobs } = await host();
    const lasting = { senderId: "7", toolsAllow: ["cron"], chat: { channel: "telegram", to: "7" }, context: { a: 1 } };
    const request = { ...lasting, messageId: "881", timeoutMs: 5, queueMode: "interrupt" as const, images: [] };
    await cron({ action: "add", in: "1h", prompt: "Tea" }, { agentId: "shop", isOwner: false, request });
    const { id, dueAt } = (await jobs())[0]!;
    await fireDue(dueAt - 1);
    expect(sent).toEqual([]);
    await fireDue(dueAt);
    await fireDue(dueAt + HOUR);
    expect(sent).toEqual([
      {
        agentId: "shop",
        sessionKey: "chat",
        prompt: expect.stringMatching(/^\[Scheduled job \w+, due .* Asia\/Tokyo\]\nTea$/),
        options: {
          ...lasting,
          senderIsOwner: false,
          messageId: `cron:${id}:${dueAt}`,
          trigger: "cron",
          queueMode: "followup",
        },
      },
    ]);
    expect(await jobs()).toEqual([]);
  });

  test("after a restart, a missed job runs once, is told so, and keeps its rhythm", async () => {
    const before = await host();
    await before.cron(hourly);
    const { dueAt } = (await before.jobs())[0]!;
    const after = await host({ dir: before.dir });
    await after.fireDue(dueAt + 9.5 * HOUR);
    await after.fireDue(dueAt + 9.6 * HOUR);
    expect(after.sent.map(({ prompt }) => prompt)).toEqual([expect.stringMatching(/due .*, running late: it is now/)]);
    expect((await after.jobs())[0]!.dueAt).toBe(dueAt + 10 * HOUR);
  });

  test("a process that stalls after sending and one that takes over use one id, and advance the job once", async () => {
    let wake = () => {};
    const stalled = await host({ send: () => new Promise((resolve) => (wake = resolve)) });
    await stalled.cron(hourly);
    const { dueAt } = (await stalled.jobs())[0]!;
    const firing = stalled.fireDue(dueAt);
    await vi.waitFor(() => expect(stalled.sent).toHaveLength(1), patiently);
    const other = await host({ dir: stalled.dir });
    await other.fireDue(dueAt + 5);
    expect(other.ids()).toEqual(stalled.ids());
    await other.fireDue(dueAt + HOUR);
    wake();
    await firing;
    expect((await other.jobs())[0]!.dueAt).toBe(dueAt + 2 * HOUR);
  });

  test("a refused job is kept and tried again with backoff, and holds up no other", async () => {
    let full = true;
    const { cron, fireDue, sent, warnings, jobs } = await host({
      async send({ sessionKey }) {
        if (full && sessionKey === "a") throw new Error("The queue is full.");
      },
    });
    for (const sessionKey of "abc") await cron({ action: "add", in: "1m", prompt: "Go" }, { sessionKey });
    const later = Date.now() + HOUR;
    for (const ms of [0, 500, 1000, 2000]) await fireDue(later + ms);
    full = false;
    await fireDue(later + 3000);
    expect(sent.map(({ sessionKey }) => sessionKey).join("")).toBe("abcaa");
    expect(warnings).toEqual([expect.stringContaining("The queue is full.")]);
    expect(await jobs()).toEqual([]);
  });

  test("a repeating job waits for a busy session instead of piling up", async () => {
    let busy = true;
    const { cron, fireDue, sent } = await host({ isBusy: () => busy });
    await cron(hourly);
    for (const hours of [1, 2, 3]) await fireDue(Date.now() + hours * HOUR);
    busy = false;
    await fireDue(Date.now() + 3 * HOUR);
    expect(sent).toHaveLength(1);
  });

  test("a damaged jobs.json is reported once and not overwritten", async () => {
    const dir = scratch();
    const file = join(dir, "cron/jobs.json");
    mkdirSync(join(dir, "cron"));
    writeFileSync(file, '{"version":2}');
    const { start, cron, warnings } = await host({ dir, timed: true });
    start();
    await expect(cron(hourly)).rejects.toThrow();
    await vi.waitFor(() => expect(warnings).toHaveLength(1), patiently);
    expect(readFileSync(file, "utf8")).toBe('{"version":2}');
  });
});

describe("the timer", () => {
  test("starts when a job is added, and leaves a far-off job alone", async () => {
    const { cron, sent } = await host({ timed: true });
    await cron({ action: "add", in: "400d", prompt: "Far" });
    await cron({ action: "add", in: "50ms", prompt: "Near" });
    await vi.waitFor(
      () => expect(sent.map(({ prompt }) => prompt)).toEqual([expect.stringMatching(/Near$/)]),
      patiently,
    );
  });

  test("notices a job that another process added", async () => {
    const running = await host({ timed: true });
    running.start();
    await (await host({ dir: running.dir })).cron({ action: "add", in: "50ms", prompt: "Go" });
    await vi.waitFor(() => expect(running.sent).toHaveLength(1), patiently);
  });

  test("keeps the process alive until the last job has run, and no longer", async () => {
    const program = `
      import { openFileStores } from "./runtime/stores/files/file-stores.ts";
      import { createScheduler } from "./runtime/tools/cron/scheduler.ts";
      const stores = await openFileStores(process.argv[1]);
      const scheduler = createScheduler({ stores, warn: console.log, send: async (job) => console.log(job.sessionKey) });
      const job = { id: "1", agentId: "main", sessionKey: "fired", prompt: "", options: {}, timezone: "UTC" };
      await stores.jobs.add({ ...job, schedule: { kind: "once" }, dueAt: Date.now() + 500 });
      scheduler.start();`;
    const args = ["--input-type=module", "-e", program, scratch()];
    expect((await promisify(execFile)(process.execPath, args, { timeout: 50_000 })).stdout).toBe("fired\n");
  });
});

describe("the tool", () => {
  test("lists, updates, runs and removes a session's own jobs", async () => {
    const { cron, sent, jobs, removeSession } = await host();
    const [id] = (await cron({ action: "add", cron: "0 9 * * *", prompt: "News" })).details.ids;
    for (const stranger of [{ sessionKey: "other" }, { agentId: "other" }]) {
      expect((await cron({ action: "list" }, stranger)).text).toMatch(/^No jobs/);
      await expect(cron({ action: "remove", id }, stranger)).rejects.toThrow("no job");
      await cron(hourly, stranger);
    }
    expect((await cron({ action: "update", id, tz: "UTC" })).text).toMatch(
      /cron 0 9 \* \* \*, next .* 09:00:00 UTC: "News"/,
    );
    const before = await jobs();
    await cron({ action: "run", id });
    expect([sent.length, await jobs()]).toEqual([1, before]);
    await cron({ action: "remove", id });
    await removeSession("main", "other");
    expect(await jobs()).toMatchObject([{ agentId: "other", sessionKey: "chat" }]);
  });

  test("in a group, nobody borrows another's rights", async () => {
    const { cron, jobs } = await host();
    const member = (senderId: string) => ({ isOwner: false, request: { senderId } });
    const [owners] = (await cron(hourly)).details.ids;
    const [anns] = (await cron(hourly, member("ann"))).details.ids;
    for (const id of [owners, anns]) {
      for (const action of ["update", "remove", "run"] as const) {
        await expect(cron({ action, id, prompt: "Mine" }, member("bob"))).rejects.toThrow("Only whoever made");
      }
    }
    await cron({ action: "update", id: anns, every: "2h" });
    await cron({ action: "update", id: owners, prompt: "New" }, { request: { toolsAllow: ["cron"] } });
    expect((await jobs()).map(({ options }) => options)).toEqual([
      { senderIsOwner: true, toolsAllow: ["cron"] },
      { senderIsOwner: false, senderId: "ann" },
    ]);
  });

  test("keeps to its limits", async () => {
    const { cron, jobs } = await host();
    await expect(cron({ ...hourly, prompt: " " })).rejects.toThrow("needs a prompt");
    await expect(cron({ ...hourly, prompt: "a".repeat(4001) })).rejects.toThrow("4000 characters");
    await expect(cron({ action: "add", in: "1s", prompt: "Again" }, { trigger: "cron" })).rejects.toThrow("1m ahead");
    await Promise.allSettled(Array.from({ length: 52 }, () => cron(hourly)));
    expect(await jobs()).toHaveLength(50);
  });

  test("holds a sender who is no owner to an hour and ten jobs, however the job is put", async () => {
    const { cron, jobs } = await host();
    const visitor = (senderId: string) => ({ isOwner: false, request: { senderId } });
    const [id] = (await cron({ action: "add", cron: "5 * * * *", prompt: "Go" }, visitor("ann"))).details.ids;
    for (const when of [{ every: "59m" }, { cron: "* * * * *" }, { cron: "0,59 9 * * *" }, { cron: "*/30 3 1 1 *" }]) {
      for (const action of ["add", "update"] as const) {
        await expect(cron({ action, id, prompt: "Go", ...when }, visitor("ann"))).rejects.toThrow("owner is 1h");
      }
    }
    for (const trigger of ["cron", "session"] as const) {
      const unprompted = { ...visitor("ann"), trigger };
      await expect(cron({ action: "add", in: "5m", prompt: "Go" }, unprompted)).rejects.toThrow("1h ahead");
      await expect(cron({ action: "run", id }, unprompted)).rejects.toThrow("cannot start a job");
    }
    await Promise.allSettled(
      Array.from({ length: 12 }, () => cron({ action: "add", in: "5m", prompt: "Go" }, visitor("ann"))),
    );
    expect(await jobs()).toHaveLength(10);
    await expect(cron(hourly, visitor("ann"))).rejects.toThrow("may have 10 jobs");
    await cron(hourly, visitor("bob"));
    await cron({ ...hourly, every: "1m" });
    expect(await jobs()).toHaveLength(12);
  });
});

describe("heartbeats", () => {
  const configured = (agents: object) => heartbeatsOf(parseConfig({ agents }).config);

  test("beat once however many were missed, under one id in every process, and skip a busy session", async () => {
    const heartbeats = configured({
      defaults: { heartbeat: { every: "1h", target: "telegram", to: "42" } },
      list: [{ id: "quiet", heartbeat: { every: "0m" } }],
    });
    let busy = false;
    const [one, two] = [await host({ heartbeats, isBusy: () => busy }), await host({ heartbeats })];
    const later = (Math.ceil(Date.now() / HOUR) + 5) * HOUR;
    await one.fireDue(later);
    await one.fireDue(later + 10);
    await two.fireDue(later + 20);
    busy = true;
    await one.fireDue(later + HOUR);
    busy = false;
    await one.fireDue(later + HOUR + 10);
    expect(one.sent).toEqual(two.sent);
    expect(one.sent).toMatchObject([
      {
        agentId: "main",
        sessionKey: "main",
        prompt: expect.stringMatching(/HEARTBEAT\.md.*HEARTBEAT_OK/),
        options: { trigger: "heartbeat", chat: { channel: "telegram", to: "42" } },
      },
    ]);
  });

  test('the target "last" is the chat that last wrote to the session', async () => {
    const heartbeats = configured({ defaults: { heartbeat: { every: "1h", target: "last", session: "home" } } });
    const { stores, fireDue, sent } = await host({ heartbeats });
    const session = stores.session({ agentId: "main", key: "home" });
    const lease = await session.acquire();
    const chat = { channel: "slack", to: "C1" };
    await session.inbox.accept(lease, { id: "1", prompt: "Hi", receivedAt: 0, resumable: true, chat, context: 7 });
    await lease.release();
    await fireDue(Date.now() + HOUR);
    expect(sent).toMatchObject([{ sessionKey: "home", options: { chat, context: 7 } }]);
  });
});
