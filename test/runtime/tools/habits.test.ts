// The calls that models learned from other agents' tools.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { toolNamed } from "../../support/bot.ts";
import { needs } from "../../support/programs.ts";
import { startSite } from "../../support/site.ts";
import { png } from "../sandbox/png.ts";
import { hasBubblewrap } from "./scratch-toolbox.ts";
import { startCaller } from "./through-runtime.ts";

const idOf = (text: string) => /sessionId (\w+)/.exec(text)![1];
const onHost = { defaults: { sandbox: { mode: "off" } } };

test("file tools take other agents' parameter names", async () => {
  const { call, contents } = await startCaller();
  await call("write", { filePath: "a", file_text: "1 2 3 4" });
  await call("edit", { path: "a", old_str: "1", new_str: "one" });
  await call("edit", { file_path: "a", oldString: "2", newString: "two", edits: null });
  await call("edit", { path: "a", edits: [{ old_text: "3", new_text: "three" }], oldText: "4", newText: "four" });
  expect(contents("a")).toBe("one two three four");
});

test("a file is found by the ways that its name gets written", async () => {
  const { call, put, root, contents } = await startCaller();
  put({ "a b.txt": "1", "cafe\u0301": "2", "at 9\u202fAM.txt": "3", "l’eau": "4", "@a b.txt": "5", "d/e": "6" });
  const paths = ["file:///workspace/a%20b.txt", "caf\u00e9", "at 9 AM.txt", "l'eau", "@a b.txt", "@d/e"];
  for (const [index, path] of paths.entries()) expect(await call("read", { path })).toBe(String(index + 1));

  await call("edit", { path: "caf\u00e9", oldText: "2", newText: "two" });
  await call("write", { path: "sandbox:/workspace/new", content: "x" });
  expect([contents("cafe\u0301"), contents("new")]).toEqual(["two", "x"]);
  expect(await call("read", { path: `file://${root}/../outside` })).toContain("outside the workspace");
  expect(await call("write", { path: "folder/", content: "" })).toContain("is a folder");
  expect(existsSync(join(root, "folder"))).toBe(false);
});

test("UTF-16 is read, and text that is not UTF-8 is not passed off as whole", async () => {
  const { call, put } = await startCaller();
  put({ wide: Buffer.from("\ufeffżółć", "utf16le"), latin: Buffer.from("caf\xe9", "latin1") });
  expect(await call("read", { path: "wide" })).toBe("żółć");
  expect(await call("read", { path: "latin" })).toMatch(/^caf\ufffd\n.*not UTF-8/s);
});

test.each([
  ["typographic signs", "“a” – it’s\u00a0b\n“c”\n", `"a" - it's b`, "x", "x\n“c”\n"],
  ["white space at line ends", "a  \r\nb\t\r\nc \r\n", "a\nb", "x\ny", "x\r\ny\t\r\nc \r\n"],
  ["mixed line endings", "a\nb\r\nc\nd\r\n", "b\nc\nd", "x", "a\nx\r\n"],
  ["a match that starts at a line's end", "a\r\nb\r\n", "\nb", "\nx", "a\r\nx\r\n"],
  ["an exact match before a like one", "it’s it's", "it's", "x", "it’s x"],
])("an edit sees through %s", async (_, before, oldText, newText, after) => {
  const { call, put, contents } = await startCaller();
  put({ a: before });
  await call("edit", { path: "a", oldText, newText });
  expect(contents("a")).toBe(after);
});

test("replaceAll takes no sign for a like one", async () => {
  const { call, put } = await startCaller();
  put({ a: "well-known\n" });
  expect(await call("edit", { path: "a", oldText: "—", newText: ", ", replaceAll: true })).toContain("is not in a");
});

test.each([
  ["typographic signs", "# it’s – so\nx\n", "@@\n # it's - so\n-x\n+y", "# it’s – so\ny\n"],
  [
    "the start of a line as its anchor",
    "class Ab:\n x\nclass A(B):\n x\n",
    "@@ class A\n- x\n+ y",
    "class Ab:\n x\nclass A(B):\n y\n",
  ],
  ["a blank line past the end", "a\nb\n", "@@\n a\n-b\n+c\n ", "a\nc\n"],
])("a patch may have %s", async (_, before, hunks, after) => {
  const { call, put, contents } = await startCaller({ models: [{ id: "gpt-5" }] });
  put({ a: before });
  const patch = `apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: a\n${hunks}\n*** End Patch\nEOF`;
  expect([await call("apply_patch", { patch }), contents("a")]).toEqual(["Patched:\nM a", after]);
});

test("a read or a command sees the changes that stand before it in the message", async () => {
  const { callAll } = await startCaller(onHost);
  const results = await callAll(
    ["write", { path: "deep/er/a", content: "one" }],
    ["edit", { path: "deep/er/a", oldText: "one", newText: "two" }],
    ["read", { path: "deep/er/a" }],
    ["exec", { command: "cat deep/er/a" }],
  );
  expect(results.slice(2)).toEqual(["two", "two"]);
});

test("exec takes variables and a list of words, and the host approves the whole command", async (context) => {
  needs(context, hasBubblewrap, "bubblewrap");
  const seen: any[] = [];
  const { call } = await startCaller({ approveToolCall: ({ params }) => seen.push(params) > 0 });
  const env = { A: "it's $HOME", N: 2 };
  expect(await call("exec", { command: 'echo "$A" $N', env, timeout: "30", workdir: null })).toBe("it's $HOME 2");
  expect(seen[0]).toEqual({ command: expect.stringMatching(/^export A=.*N=/), timeout: 30 });
  expect(await call("exec", { cmd: ["sh", "-c", "echo 'a  b'"] })).toBe("a  b");
  expect(await call("exec", { command: "true", env: { "A B": "" } })).toContain('"A B" is not a variable');
});

test("process takes OpenClaw's actions, in a later run", async () => {
  const { call } = await startCaller(onHost);
  const command = 'read -r a; read -r b; echo "got $a,$b"';
  const sessionId = idOf(await call("exec", { command, run_in_background: "true" }));
  await call("process", { action: "paste", sessionId, text: "tea" });
  await call("process", { action: "submit", session_id: sessionId });
  await call("process", { action: "send-keys", sessionId, keys: ["j", "am", "Enter"] });
  expect(await call("process", { action: "poll", sessionId, timeout: "30000" })).toMatch(/^got tea,jam\n.*code 0/);

  const other = idOf(await call("exec", { command: "sleep 100", background: true }));
  expect(await call("process", { action: "remove", sessionId: other })).toContain("killed");
});

test("a subagent takes a thinking level and a time limit, and blank options are no options", async () => {
  const { call, provider } = await startCaller({
    models: [{ id: "main", reasoning: true }],
    respond: ({ prompt, body }) =>
      prompt === "Task" && !JSON.stringify(body).includes("Well?") ? { end: "stall" } : "Done.",
  });
  const args = { task: "Task", label: "a", model: "", thinking: "low", runTimeoutSeconds: 2 };
  const sessionKey = /Started (\S+)\./.exec(await call("sessions_spawn", args))![1];
  const report = () => provider.requests.find(({ prompt }) => prompt.startsWith("The subagent"))?.prompt;
  await expect.poll(report, { timeout: 20_000 }).toContain("did not finish");
  expect(provider.requests.find(({ prompt }) => prompt.startsWith("Task"))?.body.thinking.type).toBe("enabled");

  expect(await call("sessions_send", { sessionKey, message: "Well?", timeoutSeconds: null })).toBe("Done.");
  expect(await call("sessions_history", { sessionKey: "", limit: null })).toContain("user: Call 0.");
});

test("web_fetch gives no more than maxChars", async () => {
  const site = await startSite((_, response) => response.end("x".repeat(500)));
  const fetch = { maxChars: 300, ssrfPolicy: { allowedHostnames: [site.host] } };
  const { call } = await startCaller({ config: { tools: { web: { fetch } } } });
  expect(await call("web_fetch", { url: site.url, maxChars: "100", extractMode: null })).toContain("offset=100 ");
  expect(await call("web_fetch", { url: site.url, maxChars: 9000 })).toContain("offset=300 ");
});

test("image takes several pictures, and is offered only where a model can see", async () => {
  const { call, put, provider } = await startCaller({ models: [{ id: "main", input: ["text", "image"] }] });
  put({ "a.png": png(1, 1), "b.png": png(2, 2) });
  expect(await call("image", { path: "a.png", images: ["file:///workspace/b.png"] })).toBe("Done.");
  expect(JSON.stringify(provider.requests[1].body).match(/image\/png/g)).toHaveLength(2);

  const blind = await startCaller({ models: [{ id: "main", input: ["text"] }] });
  await blind.session.send("Hello").result;
  expect(blind.provider.requests[0].tools).not.toContain("image");
});

test("an image that was cut short reaches no model, from a message or from a tool", async () => {
  const cut = png(50, 50).subarray(0, 45);
  const content = [{ type: "image", data: cut.toString("base64"), mimeType: "image/png" }];
  const { call, put, session, provider } = await startCaller({
    models: [{ id: "main", input: ["text", "image"] }],
    tools: [{ ...toolNamed("camera"), execute: () => ({ content }) as any }],
  });
  put({ "cut.png": cut });
  expect(await call("camera", {})).toContain("it is damaged");
  await session.send("Look at cut.png").result;
  expect(JSON.stringify(provider.requests.map(({ body }) => body))).not.toContain("image/png");
});
