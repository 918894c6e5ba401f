import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { discordFormat } from "../../../runtime/channels/discord/format.ts";
import { feishuFormat } from "../../../runtime/channels/feishu/format.ts";
import { parseMarkdown } from "../../../runtime/channels/markdown.ts";
import { slackFormat } from "../../../runtime/channels/slack/format.ts";
import { type Format, toMessages } from "../../../runtime/channels/split.ts";
import { telegramFormat } from "../../../runtime/channels/telegram/format.ts";
import { whatsappFormat } from "../../../runtime/channels/whatsapp/format.ts";
import { faultInHtml } from "./platforms/telegram.ts";

const format = (markdown: string, as: Format, maxChars = as.maxChars) =>
  toMessages(parseMarkdown(markdown), { ...as, maxChars });

describe("markup", () => {
  const sample =
    "# Plan **A**\n\n*soft* ~~old~~ `a_b` [docs](https://e.test/?a=1&b=2) https://e.test/_x_\n\n> one\n> two";

  test.each([
    [
      telegramFormat,
      '<b>Plan A</b>\n\n<i>soft</i> <s>old</s> <code>a_b</code> <a href="https://e.test/?a=1&amp;b=2">docs</a> <a href="https://e.test/_x_">https://e.test/_x_</a>\n\n<blockquote>one\ntwo</blockquote>',
    ],
    [
      discordFormat,
      "**Plan A**\n\n*soft* ~~old~~ `a_b` [docs](<https://e.test/?a=1&b=2>) https://e.test/_x_\n\n> one\n> two",
    ],
    [
      slackFormat,
      "*Plan A*\n\n_soft_ ~old~ `a_b` <https://e.test/?a=1&amp;b=2|docs> <https://e.test/_x_>\n\n> one\n> two",
    ],
    [
      whatsappFormat,
      "*Plan A*\n\n_soft_ ~old~ `a_b` docs (https://e.test/?a=1&b=2) https://e.test/_x_\n\n> one\n> two",
    ],
  ])("headings, styles, links and quotes, dialect %#", (dialect, expected) => {
    expect(format(sample, dialect)).toEqual([expected]);
  });

  test("a Feishu post holds styles, links and code as elements", () => {
    const [post] = format("**a** [b](https://e.test)\n```go\nx\n```", feishuFormat);
    expect(JSON.parse(post!).zh_cn.content).toEqual([
      [
        { tag: "text", text: "a", style: ["bold"] },
        { tag: "text", text: " " },
        { tag: "a", href: "https://e.test", text: "b" },
      ],
      [{ tag: "text", text: "" }],
      [{ tag: "code_block", language: "GO", text: "x" }],
    ]);
  });

  test.each([
    ["lists keep their numbers and depth", "3. c\n   - x\n4. d\n\nafter", "3. c\n  • x\n4. d\n\nafter"],
    ["an item may open with code", "- ```\n  x\n  ```", "•\n<pre>x</pre>"],
    [
      "a table becomes columns",
      "|a|long|\n|-|-|\n|[**x**](https://e.test)|y|",
      "<pre>a                  | long\n-------------------|-----\nx (https://e.test) | y</pre>",
    ],
    ["HTML is text", "<b>x</b> &amp; <script>", "&lt;b&gt;x&lt;/b&gt; &amp; &lt;script&gt;"],
    ["a file name is no link", "run main.py or setup.sh", "run main.py or setup.sh"],
    ["a link that is not to the web is spelled out", "[you](tg://user?id=1)", "you (tg://user?id=1)"],
    ["a reference is kept", "see [1]\n\n[1]: notes", "see [1]\n\n[1]: notes"],
    [
      "a picture without a label shows its address",
      "![](https://e.test/a.png)",
      '<a href="https://e.test/a.png">https://e.test/a.png</a>',
    ],
    ["markup around nothing is the answer", "#", "#"],
    ["a number with a full stop is the answer", "42.", "42."],
    ["a fence that never closes is closed", "```py\r\nx = 1\r\n", '<pre><code class="language-py">x = 1</code></pre>'],
  ])("%s", (_, markdown, html) => {
    expect(format(markdown, telegramFormat)).toEqual([html]);
  });

  test("Discord is kept from finding markup in plain text, and custom emoji still work", () => {
    expect(format("2 \\* 3 \\_a\\_ snake_case <:a_b:1>", discordFormat)).toEqual([
      "2 \\* 3 \\_a\\_ snake_case <:a_b:1>",
    ]);
  });

  test("white space alone is no message", () => expect(format(" \n ", slackFormat)).toEqual([]));
});

describe("splitting", () => {
  test("a style that is cut is closed, and opened again", () => {
    expect(format("**one two three four**", telegramFormat, 20)).toEqual(["<b>one two three</b>", "<b>four</b>"]);
  });

  test.each([feishuFormat, telegramFormat])("dense markup is rendered a few times over, no more: %#", (dialect) => {
    let rendered = 0;
    const render: Format["render"] = (spans) => {
      const message = dialect.render(spans);
      rendered += message.length;
      return message;
    };
    const messages = format("*a* ".repeat(25_000), { ...dialect, render });
    expect(rendered).toBeLessThan(8 * messages.join("").length);
  });

  test("plain text after dense markup fills its messages again", () => {
    const messages = format(`${"*a* ".repeat(300)}\n\n${"word ".repeat(700)}`, telegramFormat);
    expect(messages.length).toBeLessThanOrEqual(5);
  });

  test("code that fits one message is not cut", () => {
    expect(format("Hi\n```\naaa\nbbb\nccc\n```", slackFormat, 20)).toEqual(["Hi", "```\naaa\nbbb\nccc\n```"]);
  });

  test("a joined emoji stays whole", () => {
    expect(format("👩‍👩‍👧".repeat(3), whatsappFormat, 20)).toEqual(["👩‍👩‍👧👩‍👩‍👧", "👩‍👩‍👧"]);
  });

  test("a Telegram message has at most a hundred entities", () => {
    const counts = format("`x` ".repeat(150), telegramFormat).map((html) => html.split("<code>").length - 1);
    expect(Math.max(...counts)).toBeLessThanOrEqual(100);
    expect(counts.reduce((sum, count) => sum + count)).toBe(150);
  });

  const pieces = [
    "**",
    "*",
    "_",
    "~~",
    "`",
    "``",
    "```",
    "\n```js\n",
    "\n",
    "\n\n",
    " ",
    "> ",
    "- ",
    "1. ",
    "# ",
    "|",
    "\n|-|-|\n",
  ];
  const words = [
    "word",
    "界",
    "😀",
    "<",
    "&",
    "<!here>",
    "[",
    "](https://e.test/a)",
    "](!here)",
    "https://e.test/b",
    "\\",
  ];
  const markdown = fc
    .array(fc.constantFrom(...pieces, ...words), { maxLength: 120, size: "max" })
    .map((all) => all.join(""));
  const count = (text: string) => text.match(/界|😀/gu)?.length ?? 0;

  test.each([
    ["Telegram", telegramFormat, (html: string) => faultInHtml(html)],
    ["Discord", discordFormat, (text: string) => text.split("```").length % 2 === 0],
    ["Slack", slackFormat, (text: string) => text.split("```").length % 2 === 0 || /<(?!https:)/.test(text)],
    ["WhatsApp", whatsappFormat, (text: string) => text.split("```").length % 2 === 0],
    [
      "Feishu",
      feishuFormat,
      (post: string) =>
        !JSON.parse(post)
          .zh_cn.content.flat()
          .some(({ text }: any) => text.trim()),
    ],
  ])("whatever the Markdown, %s gets all of its text in sound messages that fit", async (name, dialect, isBroken) => {
    const least = name === "Feishu" ? 300 : 120;
    await fc.assert(
      fc.property(markdown, fc.integer({ min: least, max: 400 }), (source, maxChars) => {
        const messages = format(source, dialect, maxChars);
        for (const message of messages) {
          expect(message.length).toBeLessThanOrEqual(maxChars);
          expect(message).not.toMatch(/\p{Surrogate}/u);
          expect(isBroken(message), message).toBeFalsy();
        }
        const whole = parseMarkdown(source).map(({ text }) => text);
        expect(count(messages.join(""))).toBe(count(whole.join("")));
      }),
      { seed: 8, numRuns: 500 },
    );
  });
});
