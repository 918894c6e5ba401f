import { globSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { RequestLog } from "../../../runtime/diagnostics/request-log.ts";
import { openStores } from "../../../runtime/open-stores.ts";
import { changeOf, partsOf } from "../../../visualizations/request-parts.ts";
import { collect, startBot, startRuntime, toolNamed } from "../../support/bot.ts";
import { cli, configFile } from "../../support/cli.ts";
import { usePostgres } from "../../support/postgres.ts";
import { scratch } from "../../support/scratch.ts";
import { serve } from "../../support/serve.ts";
import { PLATFORMS } from "../channels/platforms/all.ts";
import { startPlatform, until } from "../channels/platforms/harness.ts";
import { startCluster } from "../cluster/rig.ts";
import { configured, open } from "../gateway/rig.ts";

const postgres = usePostgres();

const everythingIn = (folder: string) =>
  globSync("**", { cwd: folder })
    .map((name) => join(folder, name))
    .flatMap((file) => (statSync(file).isFile() ? readFileSync(file, "latin1") : []))
    .join();

test.for(["anthropic-messages", "openai-completions", "openai-responses"])(
  "in %s, requests$ has what the provider got, and tells a request that adds from one that breaks the cache",
  async (api) => {
    const { runtime, session, provider } = await startBot({ api, tools: [toolNamed("look")] });
    // Enough for the earlier messages to be spliced into the body, and not converted again.
    for (let turn = 0; turn < 17; turn++) await session.send(`Message ${turn}`).result;
    const requests = collect(runtime.requests$);
    provider.queue({ text: "Let me see.", toolCalls: [{ name: "look", arguments: { note: "水" } }] });
    await session.send("Look").result;
    await session.send("Again").result;
    await session.send("Otherwise", { extraSystemPrompt: "It is 12:01." }).result;

    expect(requests.map(({ body }) => JSON.parse(body))).toEqual(provider.requests.slice(17).map(({ body }) => body));
    expect(JSON.stringify(requests)).not.toContain("scripted-key");
    expect(await requests[0].response).toMatchObject({
      text: "Let me see.",
      toolCalls: [{ arguments: { note: "水" } }],
    });

    const parts = requests.map(({ body }) => partsOf(body));
    const ofKind = (wanted: string) => parts[0].filter(({ kind }) => kind === wanted);
    expect(ofKind("tool").map(({ name }) => name)).toEqual(provider.requests[17].tools);
    expect(ofKind("system").map(({ text }) => text)).toEqual([provider.requests[17].system]);
    expect(ofKind("message").at(-1)?.text).toMatch(/^Look/);
    expect([1, 2, 3].map((index) => changeOf(parts[index - 1], parts[index]).broken)).toEqual([
      undefined,
      undefined,
      expect.objectContaining({ part: "the system prompt", after: expect.stringContaining("It is 12:01.") }),
    ]);
  },
);

test.for(["ollama", "google-generative-ai", "bedrock-converse-stream"])(
  "in %s too it is the conversation that the server got, and has no key",
  async (api) => {
    const got: any[] = [];
    const baseUrl = await serve(async (request, response) => {
      const body = await text(request);
      if (body.includes("Hello")) got.push(JSON.parse(body));
      response.writeHead(400).end("{}");
    });
    vi.stubEnv("AWS_BEDROCK_FORCE_HTTP1", "1");
    onTestFinished(() => void vi.unstubAllEnvs());
    const local = { api, baseUrl, apiKey: "sk-local-0123456789", models: [{ id: "model", contextWindow: 32_000 }] };
    const config: any = { models: { providers: { local } }, agents: { defaults: { model: "local/model" } } };
    const runtime = await startRuntime({ config });
    const requests = collect(runtime.requests$);
    await runtime.session("chat").send("Hello").result;
    expect(JSON.parse(requests[0].body)).toMatchObject(got[0]);
    expect(partsOf(requests[0].body).at(-1)).toMatchObject({ name: "user", text: expect.stringMatching(/^Hello/) });
    expect(JSON.stringify(requests)).not.toContain("sk-local");
  },
);

test("in a cluster, a worker keeps the requests where the caller erases them", async (context) => {
  const { runtime, session } = await startCluster(await postgres(context), { config: { logging: { requests: true } } });
  await session.send("Hello").result;
  const stores = await openStores(runtime.config, runtime.stateDir);
  onTestFinished(() => stores.close());
  const kept = () => new RequestLog(stores, expect.unreachable).read(session);
  await expect.poll(kept, { timeout: 10_000 }).toMatchObject([{ body: expect.stringContaining("Hello") }]);
  await session.delete();
  expect(await kept()).toEqual([]);
});

test("Gemini's and Bedrock's bodies come apart too, and a picture counts as a picture", () => {
  const picture = "QUJD".repeat(100_000);
  const gemini = {
    systemInstruction: { parts: [{ text: "Be brief." }] },
    tools: [{ functionDeclarations: [{ name: "a" }, { name: "b" }] }],
    contents: [{ role: "user", parts: [{ text: "See" }, { inlineData: { data: picture } }] }],
  };
  const bedrock = {
    system: [{ text: "Be brief." }, { cachePoint: { type: "default" } }],
    toolConfig: { tools: [{ toolSpec: { name: "a" } }, { toolSpec: { name: "b" } }] },
    messages: [{ role: "user", content: [{ text: "See" }, { image: { source: { bytes: picture } } }] }],
  };
  for (const body of [gemini, bedrock]) {
    const parts = partsOf(JSON.stringify(body));
    expect(parts.map(({ name }) => name)).toEqual(["settings", "a", "b", "system", "user"]);
    expect(parts[4].text).toMatch(/^See\n.*400000 characters of base64/);
    expect(parts[4].tokens).toBeLessThan(1_100);
  }
});

test("logging.requests keeps a session's last requests with no key, for the command to show, until it is deleted", async () => {
  const key = 'sk-a"quoted-0123456789';
  const auth = { profiles: { only: { provider: "scripted", type: "api_key", key } } };
  const { runtime, session, config, stateDir, restart } = await startBot({
    keys: [],
    config: { auth, logging: { requests: true } },
  });
  const runs = [];
  for (let turn = 1; turn <= 22; turn++) {
    runs.push(await session.send(`Turn ${turn}.`, { extraSystemPrompt: `Only-in-requests ${turn} ${key}` }).result);
  }
  await runtime.close();
  const flags = ["session", "inspect", "chat", "--config", configFile(config), "--state-dir", stateDir, "--request"];
  const [last, byNumber, byRun, dropped] = await Promise.all(
    [[], ["3", "--json"], [runs[9].runId.slice(0, 8), "--json"], ["2"]].map((more) => cli([...flags, ...more])),
  );
  expect(last.stdout).toMatch(/^Request 22 \(3 to 22 are kept\).*Only-in-requests 22 \[redacted\].*Turn 22\./s);
  expect(last.stdout).toMatch(/^message +43 +[\d,]+$.*The prompt cache breaks at the system prompt/ms);
  expect(JSON.parse(byNumber.stdout)).toMatchObject({ runId: runs[2].runId, body: { model: "model" } });
  expect(JSON.parse(byRun.stdout).number).toBe(10);
  expect(dropped).toMatchObject({ code: 1, stderr: expect.stringContaining("3 to 22 are kept") });

  expect(everythingIn(stateDir)).toContain("Only-in-requests");
  await (await restart({ config: { ...config, logging: {} } })).session("chat").delete();
  expect(everythingIn(stateDir)).not.toContain("Only-in-requests");
});

test("with logging.requests off nothing is kept, and the command says how to turn it on", async () => {
  const { session, stateDir } = await startBot();
  await session.send("Hello").result;
  const { code, stderr } = await cli(["session", "inspect", "chat", "--state-dir", stateDir, "--request"]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("logging.requests")]);
});

test("prompt gives the system prompt and the tools that the gateway sends, for an owner and for a guest in a group", async () => {
  const server = await startPlatform(PLATFORMS.telegram);
  const telegram = { ...server.settings, allowFrom: ["*"], owners: ["1"] };
  const defaults = { workspace: scratch(), sandbox: { mode: "off" } };
  const { provider, config } = await configured({}, { channels: { telegram }, tools: { profile: "full" }, defaults });
  const stateDir = scratch();
  const { gateway } = await open({ config, stateDir });
  await gateway.runtime.session("owner").send("Hi", { chat: { channel: "telegram", to: "1" }, onBlockReply() {} })
    .result;
  server.userSends({ where: "thread", mention: true, text: "Hi" });
  await until(() => server.sent.length === 1);
  const group = (await gateway.runtime.sessions()).find(({ key }) => key !== "owner")!;

  const flags = ["prompt", "--json", "--config", configFile(config), "--state-dir", stateDir];
  const shown = await Promise.all([cli(flags), cli([...flags, "--session", group.key])]);
  const reports = shown.map(({ stdout }) => JSON.parse(stdout));
  expect(reports.map(({ systemPrompt, tools }) => [systemPrompt, tools.map(({ name }: any) => name)])).toEqual(
    provider.requests.map(({ system, tools }) => [system, tools]),
  );
  expect(provider.requests[0].tools).toEqual(expect.arrayContaining(["gateway", "nodes", "message"]));
  expect(provider.requests[1].tools).not.toContain("gateway");
});
