import * as fc from "fast-check";
import { afterEach, describe, expect, test, vi } from "vitest";
import { FAILURE_REASONS } from "../../../../machines/failure.ts";
import { wireApi } from "../../../../runtime/pi/wire/apis.ts";
import { EventWriter } from "../../../../runtime/pi/wire/event-writer.ts";
import { splitArguments } from "../../../../runtime/pi/wire/formats/tool-calls.ts";
import { ResponseReader } from "../../../../runtime/pi/wire/response-reader.ts";
import { callDirect, modelAt, rawServer } from "./calls.ts";
import { ANSWERS, delta, sse } from "./streams.ts";

afterEach(() => vi.restoreAllMocks());

const SETTINGS = { seed: Number(process.env.FAULT_SEED ?? 1), numRuns: 150 };

const text = fc.string({
  unit: fc.constantFrom(
    "a",
    " ",
    "\n",
    "\r",
    '"',
    "\\",
    "{",
    "}",
    "é",
    "世",
    "🌍",
    "\ud83c",
    "data:",
    "\u2028",
    "content",
  ),
});

const junk = fc.oneof(
  fc.constantFrom(null, undefined, true, 0, -1, 1e308, "", "7", "stop", [], {}, [null], [[]], {
    toString: 1,
    length: 9,
  }),
  text,
  fc.jsonValue({ maxDepth: 2 }),
);

/** Every place in the events that holds something: the events themselves, their fields, and so on down. */
function placesIn(holder: any): [holder: any, key: string][] {
  if (typeof holder !== "object" || holder === null) return [];
  return Object.keys(holder).flatMap((key) => [[holder, key] as [any, string], ...placesIn(holder[key])]);
}

/** A good answer, with some of its places given junk, or a copy of another place. */
const damaged = (events: object[]) =>
  fc
    .array(fc.tuple(fc.noBias(fc.nat()), fc.oneof(fc.record({ junk }), fc.noBias(fc.nat()))), {
      minLength: 1,
      maxLength: 6,
    })
    .map((edits) => {
      const copy = structuredClone(events);
      for (const [at, edit] of edits) {
        const places = placesIn(copy);
        const [holder, key] = places[at % places.length]!;
        const [from, fromKey] = typeof edit === "number" ? places[edit % places.length]! : [edit, "junk"];
        holder[key] = structuredClone(from[fromKey]);
      }
      return sse(copy);
    });

function read(api: string, bytes: Buffer, sizes: number[], parsesAll = false) {
  const writer = new EventWriter(true);
  const reader = new ResponseReader(wireApi(api).format!, writer, parsesAll ? () => {} : undefined);
  for (let at = 0, turn = 0; at < bytes.length; at += sizes[turn++ % sizes.length]!) {
    reader.write(bytes.subarray(at, at + sizes[turn % sizes.length]!));
  }
  reader.end();
  return { finish: writer.finish, error: writer.error, heard: writer.takeText() };
}

const sizes = fc.array(fc.oneof(fc.integer({ min: 1, max: 3 }), fc.integer({ min: 1, max: 900 })), { minLength: 1 });

describe.each(Object.entries(ANSWERS))("%s", (api, events) => {
  test("a damaged answer is a well-formed message that says what the run heard, or a failure of the wire's", async () => {
    const printed = vi.spyOn(console, "error");
    let body = "";
    let answered = 0;
    const { url } = await rawServer((response) => response.end(body));
    const property = fc.asyncProperty(damaged(events), async (stream) => {
      body = stream;
      const { failure, message, said, calls } = await callDirect(modelAt(url, api));
      const { cost, ...tokens } = message.usage;
      for (const count of [...Object.values(tokens), cost.total]) expect(Number.isFinite(count ?? 0)).toBe(true);
      if (failure) {
        expect(FAILURE_REASONS).toContain(failure.reason);
        expect(failure.message).not.toMatch(
          /could not be read|Cannot read|is not a function|not iterable|Cannot convert/,
        );
        return;
      }
      answered++;
      const texts = message.content.flatMap((part) => (part.type === "text" ? [part.text] : []));
      const whole = (words: string) => words.toWellFormed().replaceAll("\uFFFD", "");
      expect(whole(texts.join(""))).toBe(whole(said));
      for (const part of message.content) if (part.type === "thinking") expect(part.thinking).toBeTypeOf("string");
      for (const { id, name, arguments: args } of calls) {
        expect([typeof id, typeof name, Object.getPrototypeOf(args)]).toEqual(["string", "string", Object.prototype]);
      }
      expect(new Set(calls.map(({ id }) => id)).size).toBe(calls.length);
      expect(JSON.stringify(message)).not.toMatch(/(?<!\\)\\ud[89a-f]/);
    });
    await fc.assert(property, SETTINGS);
    expect(answered).toBeGreaterThan(SETTINGS.numRuns / 3);
    expect(printed).not.toHaveBeenCalled();
  });

  test("bytes that are no answer are no answer", async () => {
    const noise = fc.array(
      fc.oneof(text, fc.constantFrom("\n\n", "data: ", "event: x\n", "{}", "[", "\uFEFF"), fc.json({ maxDepth: 1 })),
    );
    const property = fc.property(noise, fc.uint8Array(), sizes, (pieces, bytes, reads) => {
      expect(read(api, Buffer.concat([Buffer.from(pieces.join("")), bytes]), reads).heard).toEqual([]);
    });
    await fc.assert(property, SETTINGS);
  });
});

test("text is the same whatever the line ends, wherever the bytes are split, and with or without templates", async () => {
  const layouts = [
    (frame: string) => frame,
    (frame: string) => `: comment\n\nid: 7\n${frame.replace("data: ", "data:")}\n`,
    (frame: string) => frame.replace("data: {", "data: {\n: between\ndata: "),
  ];
  const pieces = fc.array(fc.tuple(fc.constantFrom("content", "content", "reasoning"), text), { maxLength: 30 });
  const lineEnds = fc.constantFrom("\n", "\r\n", "\r");
  const property = fc.property(pieces, fc.constantFrom(...layouts), lineEnds, sizes, (sent, layout, lineEnd, reads) => {
    const frames = [...sent.map(([field, words]) => delta({ [field]: words })), delta({}, "stop")].map((each) =>
      layout(sse([each])),
    );
    const bytes = Buffer.from(frames.join("").replaceAll("\n", lineEnd));
    const result = read("openai-completions", bytes, reads);
    expect(result).toEqual(read("openai-completions", bytes, [bytes.length], true));
    expect(result.finish).toBe("complete");
    expect(result.heard.map((event) => ("delta" in event ? event.delta : "")).join("")).toBe(
      sent.map(([, words]) => words).join(""),
    );
  });
  await fc.assert(property, { ...SETTINGS, numRuns: 400 });
});

test("arguments that were run together come apart", async () => {
  const args = fc
    .dictionary(text, fc.oneof(text, fc.jsonValue({ maxDepth: 2 })), { minKeys: 1 })
    .map((each) => JSON.stringify(each));
  const property = fc.property(fc.uniqueArray(args, { minLength: 1 }), fc.constantFrom("", " ", "\n"), (each, gap) => {
    expect(splitArguments(each.join(gap))).toEqual(each);
  });
  await fc.assert(property, SETTINGS);
});
