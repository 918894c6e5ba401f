import { execFile, spawn } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { WebSocketServer } from "ws";
import { browserSchema } from "../../../../runtime/config/browser.ts";
import { browserTool } from "../../../../runtime/tools/browser/browser-tool.ts";
import { findChromium } from "../../../../runtime/tools/browser/find-browser.ts";
import { startGuardProxy } from "../../../../runtime/tools/browser/guard-proxy.ts";
import { caller } from "../../../support/call-tool.ts";
import { needs } from "../../../support/programs.ts";
import { scratch } from "../../../support/scratch.ts";
import { startSite } from "../../../support/site.ts";
import { startCaller } from "../through-runtime.ts";

// Every page here is at a literal address, so a name can only be Chromium calling home. It goes nowhere.
const lookedUp = vi.hoisted(() => [] as string[]);
vi.mock("node:dns", () => ({
  lookup(name: string, _options: unknown, done: (error: Error) => void) {
    lookedUp.push(name);
    setImmediate(done, new Error("no names in tests"));
  },
}));

const chromium = findChromium(browserSchema.parse({}));
beforeEach((context) => needs(context, chromium, "Chromium"));
afterEach(() => expect(lookedUp.splice(0)).toEqual([]));

const browserFor = (hosts: string[], settings = {}) =>
  caller(browserTool(browserSchema.parse({ ssrfPolicy: { allowedHostnames: hosts }, ...settings })));
const refOf = (label: string, snapshot: string) => new RegExp(`"${label}".*?\\[ref=(\\w+)\\]`).exec(snapshot)![1];

test("is not offered when turned off", () => {
  expect(browserTool(browserSchema.parse({ enabled: false }))).toBeUndefined();
});

test("shows a page whose tags never close as deep as it can, and says so", async () => {
  const site = await startSite((_, response) => {
    response.writeHead(200, { "content-type": "text/html" }).end(`<h1>Forum</h1>${"<div>post".repeat(300)}`);
  });
  const { text } = await browserFor([site.host])({ action: "open", url: site.url });
  expect(text).toContain('heading "Forum"');
  expect(text).toContain("more than 120 levels deep is left out");
});

test("fills in a form, keeps tabs, takes a picture, and keeps sessions apart", async () => {
  const site = await startSite(({ url, headers }, response) => {
    response.writeHead(200, { "content-type": "text/html", "set-cookie": "seen=yes" });
    response.end(`<title>Shop</title><h1>${url} ${headers.cookie ?? "stranger"}</h1>
      <form action="/order" onsubmit="return confirm('Sure?')"><input name="who" aria-label="Name">
      <select name="size" aria-label="Size"><option>S<option>L</select><button>Order</button></form>`);
  });
  const browser = browserFor([site.host]);
  const { text } = await browser({ action: "open", url: site.url });
  await browser({ action: "act", kind: "type", ref: refOf("Name", text), text: "Ann" });
  await browser({ action: "act", kind: "select", ref: refOf("Size", text), text: "L" });
  const ordered = await browser({ action: "act", kind: "click", ref: refOf("Order", text) });
  expect(ordered.text).toContain('heading "/order?who=Ann&size=L seen=yes"');
  expect(ordered.text).toContain("Accepted a dialog: Sure?");
  await expect(browser({ action: "act", kind: "click", ref: "e999" })).rejects.toThrow("Take a new snapshot");
  expect(site.requests.flatMap(({ rawHeaders }) => rawHeaders).join()).not.toMatch(/proxy-/i);

  expect((await browser({ action: "screenshot" })).content).toEqual([
    { type: "image", mimeType: "image/jpeg", data: expect.stringMatching(/^\/9j\//) },
  ]);
  const [, other] = await Promise.all([
    browser({ action: "open", url: `${site.url}/two`, newTab: true }),
    browser({ action: "open", url: site.url }, { sessionKey: "other" }),
  ]);
  expect(other.text).toContain("/ stranger");
  expect((await browser({ action: "tabs" })).text).toMatch(/Tab 1: Shop .*\nTab 2 \(current\): Shop .*\/two/);
  expect((await browser({ action: "close" })).text).toContain("Tab 1 (current)");
  expect((await browser({ action: "close" })).text).toBe("No tabs are open.");
});

test("takes calls in OpenClaw's words", async () => {
  const site = await startSite('<form action="/find"><input name="q" aria-label="Query"></form>');
  const { call } = await startCaller({
    config: { tools: { alsoAllow: ["browser"] }, browser: { ssrfPolicy: { allowedHostnames: [site.host] } } },
  });
  const ref = refOf("Query", await call("browser", { action: "navigate", targetUrl: site.url, kind: "", tab: null }));
  const request = { kind: "type", ref, text: 42, submit: true };
  expect(await call("browser", { action: "act", targetId: "1", request })).toContain("/find?q=42");
  expect(await call("browser", { action: "press", key: "Tab" })).toMatch(/textbox "Query" \[active\]/);
});

test("no request of a page reaches a private address that is not allowed", async () => {
  const secret = await startSite("secret");
  const udp = createSocket("udp4").bind(0, "127.0.0.1");
  await once(udp, "listening");
  onTestFinished(() => void udp.close());
  const datagrams = vi.fn();
  udp.on("message", datagrams);
  const page = `<img src="${secret.url}/i"><iframe src="${secret.url}/f"></iframe><script>
    const socket = (url) => new Promise((done) => Object.assign(new WebSocket(url), { onmessage: (e) => done(e.data), onerror: () => done("no") }));
    const worker = new Worker(URL.createObjectURL(new Blob(['fetch("${secret.url}/w").catch(() => postMessage(0))'])));
    const peer = new RTCPeerConnection({ iceServers: [{ urls: "stun:127.0.0.1:${udp.address().port}" }] });
    peer.createDataChannel("d");
    peer.setLocalDescription();
    Promise.all([
      socket("ws://" + location.host), socket("ws://${secret.host}"),
      ...["/hop", "https://${secret.host}"].map((url) => fetch(url, { mode: "no-cors" }).then(() => "yes", () => "no")),
      new Promise((done) => worker.onmessage = () => done("no")),
      new Promise((done) => peer.onicecandidate = ({ candidate }) => done(candidate ? "yes" : "no")),
    ]).then((results) => document.body.append("Results: " + results));</script>`;
  const site = await startSite(({ url }, response) =>
    url === "/hop"
      ? response.writeHead(302, { location: secret.url }).end()
      : response.writeHead(200, { "content-type": "text/html" }).end(page),
  );
  new WebSocketServer({ server: site.server }).on("connection", (socket) => socket.on("error", () => {}).send("hello"));
  const browser = browserFor([site.host]);

  await browser({ action: "open", url: site.url });
  expect((await browser({ action: "act", kind: "wait", text: "Results" })).text).toContain("hello,no,no,no,no,no");
  await expect(browser({ action: "open", url: `${site.url}/hop` })).rejects.toThrow(
    `${secret.host} is a private address`,
  );
  await expect(browser({ action: "open", url: secret.url })).rejects.toThrow("private address");
  const file = join(scratch(), "page.html");
  writeFileSync(file, "secret");
  await expect(browser({ action: "open", url: `file://${file}` })).rejects.toThrow("http or https");
  expect([secret.sockets, datagrams.mock.calls]).toEqual([[], []]);
});

test("the proxy serves nobody but its browser", async () => {
  const site = await startSite("secret");
  const proxy = await startGuardProxy(true, () => {});
  onTestFinished(proxy.close);
  const [plain] = await once(request(proxy.settings.server, { path: site.url }).end(), "response");
  const [tunnel] = await once(request(proxy.settings.server, { method: "CONNECT", path: site.host }).end(), "connect");
  expect([plain.statusCode, tunnel.statusCode, site.sockets]).toEqual([407, 407, []]);
});

test("an abort frees a session whose page hangs", async () => {
  const controller = new AbortController();
  const site = await startSite(({ url }, response) => {
    response.writeHead(200, { "content-type": "text/html" });
    response.end(url === "/hang" ? "<script>for (;;);</script>" : "<h1>Fine</h1>");
    if (url === "/hang") controller.abort(new Error("enough"));
  });
  const browser = browserFor([site.host]);
  await expect(browser({ action: "open", url: `${site.url}/hang` }, controller)).rejects.toThrow("enough");
  expect((await browser({ action: "open", url: site.url })).text).toContain("Fine");
});

test("a sandboxed session uses the bridge, still guarded, and leaves it running", async () => {
  const switches = ["--headless", "--no-sandbox", "--remote-debugging-port=0", "--user-agent=bridged"];
  const offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  const bridge = spawn(chromium!, [...switches, ...offline, `--user-data-dir=${scratch()}`, "about:blank"], {
    detached: true,
    env: { PATH: process.env.PATH },
  });
  onTestFinished(() => void process.kill(-bridge.pid!, "SIGKILL"));
  let log = "";
  bridge.stderr.on("data", (data) => (log += data));
  const bridgeUrl = await vi.waitFor(() => /(ws:\S+)\n/.exec(log)![1], { timeout: 40_000 });
  const [site, secret] = [await startSite("<h1>Hi</h1>"), await startSite("secret")];
  const browser = browserFor([site.host], { bridgeUrl });
  const from = { workspace: { sandboxed: true } };

  await browser({ action: "open", url: site.url }, from);
  expect(site.requests[0]!.headers["user-agent"]).toBe("bridged");
  await expect(browser({ action: "open", url: secret.url }, from)).rejects.toThrow("private address");
  await browser({ action: "close" }, from);
  expect((await browser({ action: "open", url: site.url }, from)).text).toContain("Hi");
});

test("a bridge that is no browser is named without its token", async () => {
  const site = await startSite((_, response) => response.writeHead(404).end());
  const failure = await browserFor([], { cdpUrl: `ws://${site.host}/?token=abc` })({ action: "tabs" }).catch(String);
  expect(failure).toContain(`No browser answers at ${site.host}`);
  expect(failure).not.toContain("abc");
});

test("an open browser does not keep the process alive", async () => {
  const site = await startSite("<h1>Hi</h1>");
  const program = `
    import { browserSchema } from "./runtime/config/browser.ts";
    import { browserTool } from "./runtime/tools/browser/browser-tool.ts";
    const tool = browserTool(browserSchema.parse({ ssrfPolicy: { allowedHostnames: ["${site.host}"] } }));
    const scope = { origin: { sessionKey: "chat" }, workspace: {} };
    const result = await tool.execute("1", { action: "open", url: "${site.url}" }, new AbortController().signal, null, scope);
    console.log(result.content[0].text);`;
  const args = ["--input-type=module", "-e", program];
  expect((await promisify(execFile)(process.execPath, args, { timeout: 50_000 })).stdout).toContain('heading "Hi"');
});
