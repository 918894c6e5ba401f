import { expect, test } from "vitest";
import { meantTool } from "../../../runtime/tools/tool-names.ts";
import { storedMessages, toolNamed, transcriptFiles, WIRE_FORMATS } from "../../support/bot.ts";
import { startCaller } from "./through-runtime.ts";

test.each([
  ["Read", "read exec", "read"],
  [" WebFetch\n", "web_fetch", "web_fetch"],
  ["apply-patch", "apply_patch", "apply_patch"],
  ["functions.read:0", "read", "read"],
  ["read<|channel|>commentary", "read", "read"],
  ["Bash", "read exec", "exec"],
  ["read_file", "read", "read"],
  ["Bash", "exec bash", "bash"],
  ["getUser", "get_user getUser", "getUser"],
  ["GetUser", "get_user getUser", "GetUser"],
  ["bash", "read", "bash"],
  ["reed", "read", "reed"],
  ["crm.read", "read", "crm.read"],
])("a call of %j, with %j on offer, goes to %s", (called, offered, meant) => {
  const tools = offered.split(" ").map((name) => ({ name }));
  expect(meantTool(called, tools)).toBe(meant);
});

test.each(WIRE_FORMATS)("on %s the host, its extensions and the transcript know the call by our name", async (api) => {
  const [approved, hooked]: string[][] = [[], []];
  const { callAll, put, stateDir } = await startCaller({
    api,
    defaults: { sandbox: { mode: "off" } },
    approveToolCall: ({ name }) => approved.push(name) > 0,
    extensions: [(pi: any) => pi.on("tool_call", ({ toolName }: any) => void hooked.push(toolName))],
  });
  put({ "a.txt": "milk" });
  const results = await callAll(["Read", { file_path: "a.txt" }], ["Bash", { command: "echo hi", description: "Hi" }]);

  expect(results).toEqual(["milk", "hi"]);
  expect(approved).toEqual(["read", "exec"]);
  expect(hooked).toEqual(approved);
  expect(storedMessages(transcriptFiles(stateDir)[0])).toContain("assistant: read()exec()");
});

test("no other name reaches a denied tool", async () => {
  const tool = toolNamed("wipe_disk");
  const { callAll } = await startCaller({
    tools: [tool],
    defaults: { sandbox: { mode: "off" } },
    config: { tools: { deny: ["exec", "wipe_disk"] } },
  });
  const results = await callAll(["bash", { command: "echo hi" }], ["WipeDisk", {}]);
  expect(results).toEqual(["Tool bash not found", "Tool WipeDisk not found"]);
  expect(tool.calls).toEqual([]);
});
