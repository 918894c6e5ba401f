import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { WebSocket } from "ws";
import { runNode } from "../../../../runtime/cli/node.ts";
import { isAllowed } from "../../../../runtime/tools/nodes/commands.ts";
import { createNodeHub } from "../../../../runtime/tools/nodes/hub.ts";
import { type NodeOptions, serveAsNode } from "../../../../runtime/tools/nodes/node-client.ts";
import { nodesTool } from "../../../../runtime/tools/nodes/nodes-tool.ts";
import { caller } from "../../../support/call-tool.ts";
import { scratch } from "../../../support/scratch.ts";
import { startSite } from "../../../support/site.ts";

const token = "open-sesame";
const until = (check: () => unknown) => vi.waitFor(check, { timeout: 40_000 });

async function gateway() {
  const hub = createNodeHub({ token });
  const site = await startSite("");
  site.server.on("upgrade", hub.handleUpgrade);
  const stopped = new AbortController();
  onTestFinished(() => {
    stopped.abort();
    return hub.close();
  });
  const url = `ws://${site.host}/nodes`;
  const serve = (options: Partial<NodeOptions> = {}) =>
    serveAsNode({
      url,
      token,
      name: "laptop",
      commands: [],
      signal: stopped.signal,
      notify() {},
      log() {},
      ...options,
    });
  const paired = () => until(() => expect(hub.nodes()).toHaveLength(1));
  const nodes = caller(nodesTool(hub));
  const invoke = (command: string[], signal?: AbortSignal, timeoutSeconds?: number) =>
    nodes({ action: "invoke", node: "laptop", command, timeoutSeconds }, { signal });
  return { hub, site, url, serve, paired, nodes, invoke };
}

test.each([
  [["uptime"], true],
  [["uptime", "now"], false],
  [["df", "-h"], true],
  [["df", "-h", "/a", "b c"], true],
  [["df", "-h", "--sync"], false],
  [["df"], false],
  [["df -h"], false],
  [["/my apps/run", "go"], true],
  [["./uptime"], false],
])("%j is allowed: %s", (argv, allowed) => {
  expect(isAllowed(argv, ["uptime", "df -h *", '"/my apps/run" go', "*"])).toBe(allowed);
});

test("the command pairs, runs only what was allowed, with no shell and no token, and notifies", async () => {
  const { hub, site, paired, nodes, invoke } = await gateway();
  const args = { url: site.url, name: "laptop", allow: ["echo *", "env"], notifyWith: "true" };
  const program = `import { runNode } from "./runtime/cli/node.ts"; process.exitCode = await runNode(${JSON.stringify(args)});`;
  const child = spawn(process.execPath, ["--input-type=module", "-e", program], {
    env: { PATH: process.env.PATH, PI_REACTOR_GATEWAY_TOKEN: token },
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  let printed = "";
  child.stdout.on("data", (data) => (printed += data));
  await paired();

  expect(nodesTool(hub).ownerOnly).toBe(true);
  expect((await nodes({ action: "list" })).text).toBe(`laptop (${process.platform})`);
  expect((await nodes({ action: "describe", node: "laptop" })).text).toContain("echo *\nenv");
  expect((await invoke(["echo", "$HOME; date"])).text).toContain("\n$HOME; date\n");
  expect((await invoke(["env"])).text).not.toContain(token);
  await expect(invoke(["date"])).rejects.toThrow("not allowed");
  await nodes({ action: "notify", node: "laptop", text: "Tea\u001b[2J\ntime" });
  await until(() => expect(printed).toContain("Agent: Tea[2J time\n"));

  child.kill("SIGTERM");
  expect(await once(child, "exit")).toEqual([0, null]);
  await until(() => expect(hub.nodes()).toEqual([]));
});

test.each([
  [{}, "", "PI_REACTOR_GATEWAY_TOKEN"],
  [{}, "wrong", "refused the token"],
  [{ allow: ["*"] }, token, "only at the end"],
  [{ name: "a b" }, token, "--name"],
  [{ url: "nowhere" }, token, "Expected a URL"],
])("the command explains %j with the token %j", async (args, given, message) => {
  const { url, hub } = await gateway();
  vi.stubEnv("PI_REACTOR_GATEWAY_TOKEN", given);
  onTestFinished(() => {
    vi.unstubAllEnvs();
  });
  await expect(runNode({ url, name: "laptop", ...args })).rejects.toThrow(message);
  expect(hub.nodes()).toEqual([]);
});

test("output and time are bounded, and failures are told", async () => {
  const { serve, paired, invoke } = await gateway();
  void serve({ commands: ["seq *", "sleep *", "false", "no-such-program"] });
  await paired();
  const { text } = await invoke(["seq", "200000"]);
  expect(text.length).toBeLessThan(31_000);
  expect(text).toContain("more bytes are left out");
  await expect(invoke(["sleep", "60"], undefined, 0.2)).rejects.toThrow("Stopped after 0.2 s");
  await expect(invoke(["false"])).rejects.toThrow("exited with 1");
  await expect(invoke(["no-such-program"])).rejects.toThrow("could not start");
  await expect(invoke(["seq", "1".repeat(20_000)])).rejects.toThrow("10000 characters");
  await expect(invoke(["seq", "\0"])).rejects.toThrow("null bytes");
});

test.each(["abort", "disconnection"])("a command ends on %s, and the node serves on", async (cause) => {
  const { serve, paired, invoke, site } = await gateway();
  const pidFile = join(scratch(), "pid");
  const script = "echo $$ > $0; exec sleep 60";
  void serve({ commands: [`sh -c "${script}" *`, "true"] });
  await paired();
  const controller = new AbortController();
  const running = invoke(["sh", "-c", script, pidFile], controller.signal);
  await until(() => expect(existsSync(pidFile) && readFileSync(pidFile, "utf8")).toMatch(/\d\n/));
  if (cause === "abort") controller.abort();
  else site.sockets[0]!.destroy();
  await expect(running).rejects.toThrow(cause === "abort" ? "Aborted" : "It may have run");
  await until(() => expect(() => process.kill(Number(readFileSync(pidFile, "utf8")), 0)).toThrow());
  await paired();
  expect((await invoke(["true"])).text).toContain("succeeded");
});

test("a second node of one name replaces the first, which gives up", async () => {
  const { serve, paired, hub } = await gateway();
  const first = serve();
  await paired();
  void serve({ commands: ["true"] });
  await expect(first).rejects.toThrow("took this name");
  expect(hub.nodes()).toMatchObject([{ commands: ["true"] }]);
});

test.each([
  ["nonsense", "{", 4000],
  ["too much", "a".repeat(1_100_000), 1009],
])("a peer that sends %s is dropped, and disturbs no other", async (_, message, code) => {
  const { serve, paired, url, invoke } = await gateway();
  void serve({ commands: ["true"] });
  await paired();
  const peer = new WebSocket(url, { headers: { authorization: `Bearer ${token}` } }).on("error", () => {});
  await once(peer, "open");
  peer.send(message);
  expect([code, 1006]).toContain(await new Promise((resolve) => peer.once("close", resolve)));
  expect((await invoke(["true"])).text).toContain("succeeded");
});
