import { readFileSync } from "node:fs";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { clipped, DeltaGuard, redactedJson } from "../../../visualizations/inspector/secrets.ts";
import { startBot, toolNamed } from "../../support/bot.ts";
import { inspect, openPage, saveRecording } from "../../support/inspector.ts";

const KEY = "sk-planted7Qx9Zr4Lm2Vw8Tn5";
const redact = (text: string) => text.replaceAll(KEY, "[redacted]");

test("wherever deltas are cut, they add up to the redacted text, and innocent ones keep their cuts", async () => {
  const text = fc
    .array(fc.constantFrom(KEY, KEY.slice(0, 9), " ", "\n", "word", "水", "`"))
    .map((parts) => parts.join(""));
  const property = fc.property(text, fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 }), (whole, sizes) => {
    const deltas: string[] = [];
    for (let at = 0; at < whole.length; at += deltas.at(-1)!.length) {
      deltas.push(whole.slice(at, at + sizes[deltas.length % sizes.length]));
    }
    const guard = new DeltaGuard(redact);
    const shown = [...deltas.flatMap((delta) => guard.add(delta)), ...guard.flush()];
    expect(shown.join("")).toBe(redact(whole));
    if (!whole.includes(KEY)) expect(shown).toEqual(deltas);
  });
  await fc.assert(property, { seed: 7, numRuns: 500 });
});

test("neither a cut nor JSON's escapes let a secret through", () => {
  expect(clipped(`${"x".repeat(7_980)}${KEY}${"y".repeat(100)}`, redact)).not.toContain("sk-pl");
  expect(redactedJson({ a: ['pa"ss\\word'] }, (text) => text.replace('pa"ss\\word', "*"))).toBe('{"a":["*"]}');
});

test("a word of many blocks is read a bounded number of times, and no block keeps a piece of a key in it", () => {
  let read = 0;
  const guard = new DeltaGuard((text) => {
    read += text.length;
    return redact(text);
  });
  const word = `${"QUJD".repeat(249_997)}${KEY}${"QUJD".repeat(5_000)}`;
  const shown = word.match(/.{1,2000}/g)!.map((block, index, blocks) => {
    // A block is cut once the text after it has begun.
    if (index === 0) guard.add(block);
    guard.add(blocks[index + 1] ?? "");
    return guard.mend(block);
  });
  expect(shown.join("")).not.toMatch(new RegExp(`${KEY.slice(0, 10)}|${KEY.slice(-10)}`));
  expect(read).toBeLessThan(20 * word.length);
});

test("a block that is cut inside a key whose end has not arrived does not show its start", () => {
  const guard = new DeltaGuard(redact);
  const block = `See ${"QUJD".repeat(100)}${KEY.slice(0, -2)}`;
  guard.add(block + KEY.slice(-2, -1));
  expect(guard.mend(block)).toMatch(/^See (QUJD)+[QUJD]*…$/);

  guard.add(" It ends in uncharacteristically uncharacteristically");
  expect(guard.mend("It ends in uncharacteristically")).toBe("It ends in uncharacteristically");
});

test("a planted key is in no page, socket message, request, saved test or recording", async (context) => {
  const leak = toolNamed("leak", () => `KEY=${KEY}`);
  const profile = (key: string) => ({ provider: "scripted", type: "api_key", key });
  const auth = {
    profiles: { first: profile(KEY), second: profile("sk-spare") },
    order: { scripted: ["first", "second"] },
  };
  const { runtime, provider } = await startBot({
    api: "openai-completions",
    keys: [],
    config: { auth },
    tools: [leak],
  });
  const { url } = await inspect(runtime, { requests: true });
  const { page, frames, shows } = await openPage(context, url);
  provider.queue(
    {
      reasoning: `It is ${KEY}`,
      text: `Use ${KEY} now.`,
      deltaSize: 3,
      delayMs: 2,
      toolCalls: [{ name: "leak", arguments: { note: KEY } }],
    },
    { fail: "auth" },
    { text: `${"a".repeat(45)}${KEY}${"b".repeat(30)}` },
  );
  await runtime.session(`chat:${KEY}`).send(KEY, { chunking: { minChars: 1, maxChars: 50 } }).result;
  await shows("#summary", "Run answered");

  const seen = [await (await fetch(url)).text()];
  for (const view of ["1", "2", "3", "4"]) {
    await page.keyboard.press(view);
    await page.evaluate("new Promise(requestAnimationFrame)");
    seen.push(await page.content(), (await page.textContent("body"))!);
  }
  await page.keyboard.press("5");
  await page.locator("button.call").last().click();
  await page.click("#request summary:has-text('body')");
  await shows("#request pre", "KEY=[redacted]");
  await page.keyboard.press("Escape");
  seen.push(await page.content(), readFileSync(await saveRecording(page, "#turns [data-save]"), "utf8"));
  const recording = readFileSync(await saveRecording(page), "utf8");
  const { events } = JSON.parse(recording);
  const said = (pick: (event: any) => unknown) => events.flatMap((event: any) => pick(event) ?? []).join("");
  const [deltas, replies] = [
    said((event) => event.pieces),
    said((event) => (event.type === "reply" ? event.text : [])),
  ];
  expect(deltas).toContain("It is [redacted]Use [redacted] now.");
  expect(recording).toContain("KEY=[redacted]");
  expect(frames.join()).toContain("KEY=[redacted]");
  for (const text of [...seen, ...frames, recording, deltas, replies]) {
    expect(text).not.toContain(KEY.slice(0, 10));
    expect(text).not.toContain(KEY.slice(-10));
  }
});
