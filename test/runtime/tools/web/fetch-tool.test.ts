import { expect, test } from "vitest";
import { webSchema } from "../../../../runtime/config/web.ts";
import { webFetchTool } from "../../../../runtime/tools/web/fetch-tool.ts";
import { readPage } from "../../../../runtime/tools/web/page-reader.ts";
import { pageText } from "../../../../runtime/tools/web/page-text.ts";
import { caller } from "../../../support/call-tool.ts";
import { startSite } from "../../../support/site.ts";

const toolWith = (fetch: object) => webFetchTool(webSchema.parse({ fetch }).fetch);
const fetcher = (fetch = {}) => caller(toolWith({ ssrfPolicy: { allowedHostnames: ["127.0.0.1"] }, ...fetch }));
const serving = (type: string, body: string | Buffer, status = 200) =>
  startSite((_, response) => response.writeHead(status, { "content-type": type }).end(body));
const fenced = (text: string) => /<(untrusted-\w+)>\n(.*)\n<\/\1>/s.exec(text)![2]!;
const read = async (html: string, markdown = true) =>
  pageText(
    await readPage(html, { timeoutMs: 50_000, signal: new AbortController().signal }),
    "https://site.example/a/b",
    markdown,
  );

test("refuses private addresses by default, and is not offered when turned off", async () => {
  const site = await startSite("secret");
  await expect(caller(toolWith({}))({ url: site.url })).rejects.toThrow("private address");
  expect(toolWith({ enabled: false })).toBeUndefined();
});

test("gives the article without the page around it", async () => {
  const prose = "<p>Otters hold hands while they sleep, so that they do not drift apart on the water.</p>".repeat(12);
  const site = await startSite(`<!doctype html><html><head><title>Otters &amp; us</title><style>p{}</style></head><body>
    <nav><a href="/shop">Shop</a></nav><article>${prose}<p>See <a href="more">more</a>.</p></article>
    <script>track()</script><footer>Cookies</footer></body></html>`);
  const text = fenced((await fetcher()({ url: site.url })).text);
  expect(text).toMatch(/^Title: Otters & us\n\nOtters hold hands/);
  expect(text).toContain(`See [more](${site.url}/more).`);
  expect(text).not.toMatch(/Shop|track|Cookies|p\{/);
  expect((await fetcher()({ url: site.url, wholePage: true })).text).toMatch(/Shop.*Otters hold.*Cookies/s);
});

test("keeps structure as Markdown, or drops the marks", async () => {
  const html = `<h2>Plan</h2><ol start=3><li><p>One <b>bold </b>move</p><ul><li>inner</li></ul></li><li>Two<i></i></li></ol>
    <pre><code>if (a &lt; b)\n  \`\`\`go</code></pre><blockquote>Said 10<sup>3</sup></blockquote>
    <table><tr><th>A</th><th>B</th></tr><tr><td></td><td>x|y<br>z</td></tr></table>
    <p><img src="/i.png" alt="Chart"> <a href="javascript:go()">go</a></p>`;
  expect((await read(html)).replaceAll(/\n+/g, "\n").split("\n")).toEqual([
    "## Plan",
    "3. One **bold** move",
    "   - inner",
    "4. Two",
    "````",
    "if (a < b)",
    "  ```go",
    "````",
    "> Said 10^3",
    "| A | B |",
    "| --- | --- |",
    "| | x\\|y z |",
    "![Chart](https://site.example/i.png) go",
  ]);
  expect(await read(html, false)).toMatch(/^Plan\n\n3\. One bold move/);
});

test.each([
  ["bare text", "just words", "just words"],
  ["nothing", "", ""],
  [
    "capitals and an unclosed head",
    "<HTML><HEAD><TITLE>T</TITLE><BODY><P>a<P>b<SCRIPT>c</SCRIPT>",
    "Title: T\n\na\n\nb",
  ],
  ["a doctype on a line of its own", "<!DOCTYPE html>\n<html lang=en>\n<body>\n<p>a</p></body></html>\nb", "a\n\nb"],
  [
    "XHTML",
    '<?xml version="1.0"?>\n<!DOCTYPE html>\n<html><body><!-- c --><svg><title>icon</title></svg>a</body></html>',
    "a",
  ],
  ["very many siblings", "<i></i>".repeat(210_000), "[The rest of this very long page is left out.]"],
  ["deep nesting", `${"<div>".repeat(5000)}bottom`, "bottom"],
])("reads %s", async (_, html, text) => expect(await read(html)).toBe(text));

test("gives up on a page that would take too long", async () => {
  const site = await startSite("<div>".repeat(900_000));
  await expect(fetcher({ timeoutSeconds: 2 })({ url: site.url })).rejects.toThrow("too complex");
});

test.each([
  ["application/json", Buffer.from('{"a": "<b>"}'), '{"a": "<b>"}'],
  ["text/plain", Buffer.from("\ufeffżółć"), "żółć"],
  ['Text/Plain; charset="windows-1252"', Buffer.from([0x93, 0x80, 0xe9, 0x94]), "“€é”"],
  ["text/csv;charset=Shift_JIS", Buffer.from([0x93, 0xfa, 0x96, 0x7b]), "日本"],
  ["text/html", Buffer.from('<meta charset="shift_jis"><p>\x93\xfa\x96\x7b', "latin1"), "日本"],
  ["text/html; charset=utf-8", Buffer.from('<meta http-equiv=content-type content="a; charset=gbk">é'), "é"],
  ["text/plain; charset=utf8mb4", Buffer.from("é"), "é"],
  ["text/plain; charset=latin1", Buffer.from("\ufeffé", "utf16le"), "é"],
  ["application/octet-stream", Buffer.from("# Notes"), "# Notes"],
  ["", Buffer.from("<!DOCTYPE html><p>a"), "a"],
])("passes on %s as text", async (type, body, text) => {
  expect(fenced((await fetcher()({ url: (await serving(type, body)).url })).text)).toBe(text);
});

test("a long text comes in parts that add up, with no character cut in two", async () => {
  const whole = "ab😀".repeat(10);
  const { url } = await serving("text/plain", whole);
  const fetch = fetcher({ maxChars: 7 });
  const parts: string[] = [];
  for (let offset = 0; !Number.isNaN(offset); ) {
    const { text } = await fetch({ url, offset });
    parts.push(fenced(text));
    offset = Number(/offset=(\d+)/.exec(text)?.[1]);
  }
  expect(parts.map((part) => Buffer.from(part).toString()).join("")).toBe(whole);
  await expect(fetch({ url, offset: 99 })).rejects.toThrow("only 40 characters");
});

test("names an error status and a type that is not text", async () => {
  await expect(fetcher()({ url: (await serving("text/html", "gone", 404)).url })).rejects.toThrow("HTTP 404");
  await expect(fetcher()({ url: (await serving("application/pdf", "%PDF")).url })).rejects.toThrow("application/pdf");
});
