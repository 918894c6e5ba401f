// pi's real login flows, against token servers that the test plays.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { oauth } from "../../../runtime/pi/oauth.ts";
import { startProvider, startRuntime } from "../../support/bot.ts";
import { startCli } from "../../support/cli.ts";
import { scratch } from "../../support/scratch.ts";
import { serve } from "../../support/serve.ts";
import { agentDir } from "./open-pool.ts";

afterEach(() => void vi.unstubAllEnvs().unstubAllGlobals());

test("Kimi's login shows a device code, and its token is refreshed and signs a call", async () => {
  let issued = 0;
  const host = await serve((request, response) => {
    const page = "https://login.test/device";
    const device = { device_code: "d", user_code: "WXYZ", verification_uri: page, verification_uri_complete: page };
    const tokens = () => ({
      access_token: `access-${++issued}`,
      refresh_token: "r",
      expires_in: issued === 1 ? 0.001 : 3600,
    });
    response.end(
      JSON.stringify(request.url!.endsWith("token") ? tokens() : { ...device, interval: 1, expires_in: 60 }),
    );
  });
  vi.stubEnv("KIMI_CODE_OAUTH_HOST", host);
  const stateDir = scratch();
  const { code, stdout } = await startCli(["auth", "login", "kimi-coding", "--state-dir", stateDir]).ended;
  expect([code, stdout]).toEqual([0, expect.stringMatching(/login\.test\/device.*WXYZ.*Saved kimi-coding:login/s)]);

  const provider = await startProvider();
  const providers = { "kimi-coding": { baseUrl: `${provider.url}/v1` } };
  const config = { models: { providers }, agents: { defaults: { model: "kimi-coding/kimi-for-coding" } } };
  await (await startRuntime({ config, stateDir })).session("chat").send("Hi").result;
  expect(provider.requests[0].headers.authorization).toBe("Bearer access-2");
});

test("OpenAI's login is told the same device each time, even if the first did not finish", async () => {
  const stateDir = scratch();
  const deviceOf = async () => {
    const { stdout } = await startCli(["auth", "login", "openai", "--state-dir", stateDir], { input: "" }).ended;
    return new URL(/https:\S+/.exec(stdout)![0]).searchParams.get("ext_agent_host_id");
  };
  const devices = [await deviceOf(), await deviceOf()];
  const { deviceId } = JSON.parse(readFileSync(join(agentDir(stateDir), "auth-profiles.json"), "utf8"));
  expect(devices).toEqual([`urn:uuid:${deviceId}`, `urn:uuid:${deviceId}`]);
});

test("a flow's choice is put as a numbered list, until the answer is one of them", async () => {
  const asked = vi.fn(() => Promise.reject(new Error("The test goes no further.")));
  vi.stubGlobal("fetch", asked);
  const answers = ["7", "2"];
  const shown: string[] = [];
  const dialogue = {
    open() {},
    ask: async () => answers.shift()!,
    progress: (line: string) => shown.push(line),
    deviceId: () => "",
  };
  await expect(oauth.login("openai-codex", dialogue)).rejects.toThrow("no further");
  expect(shown.join("\n")).toMatch(/1\. Browser.*2\. Device/s);
  expect([answers, String(asked.mock.calls[0])]).toEqual([[], expect.stringContaining("deviceauth")]);
});
