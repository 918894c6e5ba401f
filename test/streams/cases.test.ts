import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { visibleReply } from "../../streams/index.ts";
import { replies, split } from "./support.ts";

// The cases are model-labelled: a model's raw text, and all that the user should see of it.
const cases = readFileSync(new URL("stream-cases.jsonl", import.meta.url), "utf8")
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));

test.each(cases)("$name", ({ name: _name, input, options, ...reply }) => {
  const expected = reply.text === "" && !reply.mediaUrls ? [] : [reply];
  expect(replies(split(input, 1), options)).toEqual(expected);
  for (let at = 0; at <= input.length; at++) {
    expect(replies([input.slice(0, at), input.slice(at)], options)).toEqual(expected);
  }
  expect(visibleReply(input, options)).toEqual(reply);
});
