import { chmodSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { gate } from "../../support/bot.ts";
import { scratch } from "../../support/scratch.ts";
import { PLATFORMS } from "../channels/platforms/all.ts";
import { startPlatform, until } from "../channels/platforms/harness.ts";
import { call, configured, DESK, Desk, open } from "./rig.ts";

const reference = (name: string) => `\${${name}}`;

/** The model passes each message to the tool as its arguments, and the test reads what came back. */
async function startOperator(more: object = {}) {
  const results: string[] = [];
  const respond = ({ prompt, toolResults }: any) => {
    if (!prompt.startsWith("{")) return "Hello.";
    if (toolResults.length === 0) return { toolCalls: [{ name: "gateway", arguments: prompt }] };
    results.push(toolResults[0].text);
    return "Done.";
  };
  const { provider, config } = await configured(
    { respond },
    { channels: DESK, tools: { alsoAllow: ["gateway"] }, ...more },
  );
  const file = join(scratch(), "bot.json5");
  const text = `// My bot.\n${JSON.stringify(config, null, 2).replace('"defaults": {', '"defaults": { // Cheap ones.')}\n`;
  writeFileSync(file, text);
  const link = join(scratch(), "config.json5");
  symlinkSync(file, link);
  const desk = new Desk();
  const opened = await open({ config: link, channels: [desk] });
  const use = async (action: string, patch?: object) => {
    await desk.ask(JSON.stringify({ action, patch: JSON.stringify(patch) }));
    return results.at(-1)!;
  };
  return { ...opened, provider, desk, file, link, text, use };
}

test("the configuration is read with every secret hidden", async () => {
  const { use } = await startOperator({
    env: { FRIEND: "s3cret-env" },
    auth: { profiles: { "openai:work": { key: "s3cret-profile" } } },
    channels: {
      desk: { owners: ["ada"], allowFrom: [reference("FRIEND")], dsn: "s3cret-own" },
      slack: {
        enabled: false,
        botToken: "s3cret-bot",
        appToken: reference("FRIEND"),
        apiRoot: "http://u:s3cret@127.0.0.1",
      },
    },
    mcp: {
      servers: {
        a: { enabled: false, command: "server", args: ["--pass", "s3cret-arg"], env: { PIN: 73_737_373 } },
        b: { enabled: false, url: "http://127.0.0.1/s3cret-path/mcp", headers: { "x-id": "s3cret-header" } },
      },
    },
    browser: { cdpUrl: "ws://127.0.0.1/?id=s3cret" },
    defaults: { sandbox: { env: { A: "s3cret-sandbox" } }, compaction: { reserveTokens: 4321 } },
    hooks: { anything: "s3cret-ignored" },
  });
  const shown = await use("config");
  expect(shown).not.toMatch(/s3cret|73737373|scripted-key|the-gateway-token/);
  expect(JSON.parse(shown)).toMatchObject({
    agents: { defaults: { model: { primary: "scripted/main" }, compaction: { reserveTokens: 4321 } } },
    channels: { desk: { owners: ["ada"] }, slack: { botToken: "[hidden]", appToken: reference("FRIEND") } },
  });
  expect(JSON.parse(await use("status"))).toMatchObject({ status: "ok", channels: { desk: "listening" } });
});

test("a patch keeps the file's comments, references, link and mode, and a reload applies it", async () => {
  const { use, desk, provider, file, link, text } = await startOperator({
    env: { FRIEND: "bob" },
    channels: { desk: { owners: ["ada"], allowFrom: [reference("FRIEND")] } },
  });
  chmodSync(file, 0o640);
  const patch = {
    agents: { defaults: { model: { primary: "scripted/spare", fallbacks: null }, userTimezone: "Europe/Warsaw" } },
    channels: { desk: { allowFrom: [reference("FRIEND"), "cy"] } },
    gateway: { auth: { token: "[hidden]" } },
  };
  expect(await use("patch", patch)).toMatch(/^Saved/);
  const saved = readFileSync(file, "utf8");
  for (const kept of ["// My bot.", "// Cheap ones.", reference("FRIEND"), "the-gateway-token"]) {
    expect(saved).toContain(kept);
  }
  expect(readFileSync(`${file}.bak`, "utf8")).toBe(text);
  expect([lstatSync(link).isSymbolicLink(), statSync(file).mode & 0o777]).toEqual([true, 0o640]);

  expect(await use("reload")).toMatch(/^Reloaded/);
  for (const senderId of ["ada", "bob", "cy"]) expect(await desk.ask("Hi", { senderId })).toBe("Hello.");
  expect(provider.requests.slice(-4).map(({ model }) => model)).toEqual(["main", "spare", "spare", "spare"]);
  expect(desk.texts.filter((said) => said === "Done.")).toHaveLength(2);
});

test("a patch that is invalid, or would widen the agent's powers, changes nothing", async () => {
  const { use, file, text } = await startOperator();
  const defaults = (value: object) => ({ agents: { defaults: value } });
  const refused: [object | undefined, RegExp][] = [
    [undefined, /needs a JSON object/],
    [defaults({ thinkingDefault: "hard" }), /agents.defaults.thinkingDefault: expected/],
    [defaults({ colour: "red" }), /no setting agents.defaults.colour/],
    [defaults({ model: { primary: "nowhere/model" } }), /Unknown provider/],
    [defaults({ model: "scripted/spare" }), /patch the keys inside/],
    [defaults({ systemPromptOverride: reference("PATH") }), /reference to the variable PATH/],
    [defaults({ systemPromptOverride: { source: "env", id: "PATH" } }), /reference to the variable PATH/],
    [defaults({ sandbox: { mode: "off" } }), /only in the file/],
    [defaults({ workspace: "elsewhere" }), /only in the file/],
    [{ agents: null }, /only in the file/],
    [{ tools: { profile: "full" } }, /only in the file/],
    [{ mcp: { servers: { a: { command: "true" } } } }, /only in the file/],
    [{ models: { providers: { scripted: { baseUrl: "http://127.0.0.1:1" } } } }, /only in the file/],
    [{ channels: { desk: { owners: ["eve"] } } }, /only in the file/],
    [{ channels: { desk: { allowFrom: ["*"] } } }, /only in the file/],
    [JSON.parse('{"agents":{"defaults":{"__proto__":{"a":1}}}}'), /not a setting/],
  ];
  for (const [patch, why] of refused) expect(await use("patch", patch)).toMatch(why);
  expect(readFileSync(file, "utf8")).toBe(text);
  expect(readdirSync(dirname(file))).toEqual(["bot.json5"]);
});

test("a reload of a broken file is refused, and the gateway goes on as it was", async () => {
  const { gateway, desk, file } = await startOperator();
  writeFileSync(file, "{ agents: ");
  const response = await call(gateway.url, "/reload", "");
  expect([response.status, await response.text()]).toEqual([400, expect.stringContaining("not valid JSON5")]);
  expect(await desk.ask("Hi")).toBe("Hello.");
});

test("across a reload, an answer under way finishes once, and /stop still reaches one", async () => {
  const { gateway, desk, provider } = await startOperator();
  const held = gate();
  provider.queue({ text: "Slow.", gate: held.opened }, { end: "stall" });
  await desk.hear("one");
  await provider.received(1);
  await desk.hear("stalls", { senderId: "bob" });
  await provider.received(2);

  await gateway.reload();
  await expect(gateway.reload()).rejects.toMatchObject({ code: "reloading" });
  await desk.ask("/stop", { senderId: "bob" });
  const next = desk.hear("two");
  held.open();
  await next;
  await until(() => desk.sent.length === 3);
  await gateway.close();
  expect(desk.texts).toEqual(["Stopped.", "Slow.", "Hello."]);
  expect(provider.requestCount).toBe(3);
});

test("a reload starts a channel that was added, leaves its connection alone, and stops it when it is removed", async () => {
  const server = await startPlatform(PLATFORMS.slack);
  const { gateway, file } = await startOperator();
  const { config } = await configured({});
  const reloadWith = async (slack?: object) => {
    writeFileSync(file, JSON.stringify({ ...config, channels: { slack } }));
    await until(() =>
      gateway.reload().then(
        () => true,
        (error) => error.code !== "reloading" && Promise.reject(error),
      ),
    );
  };
  const socket = () => [...(server as any).sockets][0];

  await reloadWith(server.settings);
  const first = socket();
  await reloadWith({ ...server.settings, allowFrom: [server.senders.user] });
  server.userSends({ text: "Hello" });
  await until(() => server.sent.length === 1);
  expect(socket()).toBe(first);

  await reloadWith(undefined);
  await until(() => server.socketCount === 0);
  expect(gateway.status().channels).toEqual({ desk: "listening" });
});

test("a patch of more than 100 values is refused whole", async () => {
  const { use, file, text } = await startOperator();
  const groups = Object.fromEntries(Array.from({ length: 101 }, (_, n) => [`g${n}`, { requireMention: false }]));
  expect(await use("patch", { channels: { desk: { groups } } })).toContain("may change 100 values");
  expect(readFileSync(file, "utf8")).toBe(text);
});
