// The markups in which models write tool calls. A server that does not know a model's own passes it on as text.
import { beginsWord, type Construct, type Match, matchAt, type Surroundings, UNDECIDED } from "./construct.ts";
import { type Enclosure, upTo, upToEndOfJson } from "./enclosure.ts";
import { isUnfinishedTag } from "./tag.ts";
import {
  CALL_KEYS,
  callsInJson,
  callWithGemmaArguments,
  callWithJson,
  callWithTags,
  PREFIX,
  type WrittenCall,
} from "./written-call.ts";

export interface CallListener {
  /** Undefined for markup that cannot be read. */
  onCalls(calls: readonly WrittenCall[] | WrittenCall | undefined): void;
  /** The coming text is the enclosure's. */
  enclose(enclosure: Enclosure): void;
}

/** How far after its first tag a call must have shown what it is. */
const HEAD_CHARS = 200;
const NAME = "([\\w.:/-]{1,80})";
const WRAPPER = `${PREFIX}(?:tool_calls?|function_calls?)`;
const FUNCTION = `<(?:function=|${PREFIX}(?:invoke|function) name=)["']?${NAME}["']?>\\s*`;
const END = `</(?:${WRAPPER}|${PREFIX}(?:invoke|function))>`;
const BAR = "[|｜]";
const CALL_TOKEN = `<${BAR}tool[_▁]call[_▁]begin${BAR}>`;
const JSON_FENCE = "(?:```(?:json)?\\s*)?";

/** What every call begins with. */
const LEAD = new RegExp(
  `<${WRAPPER}>|<(?:function=|${PREFIX}(?:invoke|function) name=)|${CALL_TOKEN}|<\\|tool_call>|\\[TOOL_CALLS\\]`,
  "y",
);
const ANY_END = new RegExp(`${END}|<${BAR}tool[_▁]call[_▁]end${BAR}>|<tool_call\\|>|<\\|call\\|>`, "g");
const CLOSING_TAG = new RegExp(END, "y");
const END_OF_PARAMETERS = new RegExp(`</${PREFIX}(?:parameter|arg_value)>\\s{0,32}${END}`);
/** Prose goes on after a tag that is only being spoken of. */
const PROSE = /^(?: +[^\s<{[]|[,.;:)"'…])/;
const CLOSED_LINE = new RegExp(`^.*${END}\\s*(?:\\n|$)`);

type Body = (name: string, listener: CallListener) => Enclosure | undefined;

/** Each head, up to where its body begins. The first group is the tool's name. No text matches two of them. */
const HEADS = (
  [
    // <function_calls> <invoke …
    [`<${WRAPPER}>\\s*(?=<(?:function[= ]|${PREFIX}invoke |${WRAPPER}>))`, () => undefined],
    // <tool_call> {"name": …      [TOOL_CALLS] [{"name": …
    [`(?:<${WRAPPER}>|\\[TOOL_CALLS\\])\\s*${JSON_FENCE}(?=\\{|\\[\\s*\\{)`, jsonCalls],
    // <function=read> <parameter=path> …      <invoke name="read"> <parameter name="path"> …
    [`${FUNCTION}(?=<${PREFIX}parameter[= ])`, taggedArguments],
    [`${FUNCTION}(?=\\{)`, jsonArguments],
    [`${FUNCTION}${END}`, noArguments],
    // <tool_call>read <arg_key> …
    [`<tool_call>\\s*${NAME}\\s*(?=<arg_key>)`, taggedArguments],
    [`<tool_call>([\\w-]{1,80})\\s*</tool_call>`, noArguments],
    // [TOOL_CALLS]read[ARGS]{…
    [`\\[TOOL_CALLS\\]\\s*${NAME}(?:\\[CALL_ID\\]\\w+)?(?:\\[ARGS\\])?\\s*(?=\\{)`, jsonArguments],
    // <|tool_call_begin|>functions.read:0<|tool_call_argument_begin|>{…
    [`${CALL_TOKEN}\\s*(?:function<[^<>]+>)?${NAME}\\s*(?:<[^<>]+>)?\\s*${JSON_FENCE}(?=\\{)`, jsonArguments],
    // <|tool_call>call:read{…
    [`<\\|tool_call>call:${NAME}(?=\\{)`, gemmaArguments],
  ] satisfies [string, Body][]
).map(([head, body]): [RegExp, Body] => [new RegExp(`^${head}`), body]);

/** The construct for a call in any of those markups, and for the closing tags that it leaves behind. */
export function callMarkup(listener: CallListener): Construct {
  let hasMetCall = false;
  const matchOf = (length: number, enclosure: () => Enclosure | undefined): Match => ({
    length,
    mayFollowFence: true,
    mayBeQuoted: !hasMetCall,
    apply() {
      hasMetCall = true;
      const body = enclosure();
      if (body) listener.enclose(body);
    },
  });
  return {
    starts: "<[",
    read(text, at, surroundings) {
      const closing = matchAt(CLOSING_TAG, text, at)?.[0];
      if (closing) {
        const isLeftOver = hasMetCall || (surroundings.atLineStart && closing.includes("call"));
        return isLeftOver ? matchOf(closing.length, () => undefined) : undefined;
      }
      const lead = matchAt(LEAD, text, at)?.[0];
      if (!lead) return isUnfinishedTag(text, at) || beginsWord(["[tool_calls]"], text, at) ? UNDECIDED : undefined;
      const ahead = text.slice(at, at + HEAD_CHARS);
      for (const [head, body] of HEADS) {
        const match = head.exec(ahead);
        if (match) return matchOf(match[0].length, () => body(match[1] ?? "", listener));
      }
      if (ahead.length < HEAD_CHARS && !surroundings.ended) return UNDECIDED;
      return isMention(ahead, surroundings) ? undefined : matchOf(lead.length, () => unreadable(listener));
    },
  };
}

const JSON_START = new RegExp(`(?:\\[\\s{0,16})?\\{\\s{0,16}"(?:${CALL_KEYS.join("|")})"`, "y");
const UNFINISHED_JSON_START = /(?:\[\s{0,16})?(?:\{\s{0,16}(?:"\w{0,10})?)?$/y;

/** The construct for a message that is nothing but the JSON of a call to a tool on offer. Other JSON is given back. */
export function bareCall(isTool: (name: string) => boolean, listener: CallListener): Construct {
  let wasTried = false;
  function enclose(): void {
    wasTried = true;
    let calls: WrittenCall[] | undefined;
    let json = "";
    const value = upToEndOfJson((text) => {
      json = text;
      calls = callsInJson(text, true);
      return "";
    });
    /** What has followed the JSON. */
    let rest: string | undefined;
    listener.enclose({
      write(delta) {
        rest = rest === undefined ? value.write(delta) : rest + delta;
        if (rest === undefined) return undefined;
        return calls?.every(({ name }) => isTool(name)) && MAY_FOLLOW_CALL.test(rest) ? undefined : json + rest;
      },
      end() {
        if (rest === undefined) value.end();
        if (!calls || !FOLLOWS_CALL.test(rest ?? "")) return json + (rest ?? "");
        listener.onCalls(calls);
        return "";
      },
    });
  }
  return {
    starts: "{[",
    read(text, at, { atTextStart }) {
      if (!atTextStart || wasTried) return undefined;
      if (matchAt(JSON_START, text, at)) return { length: 0, apply: enclose };
      return matchAt(UNFINISHED_JSON_START, text, at) ? UNDECIDED : undefined;
    },
  };
}

/** White space, and perhaps a template's last token. */
const FOLLOWS_CALL = /^\s{0,64}(?:<\S{1,40}>\s{0,64})?$/;
const MAY_FOLLOW_CALL = /^\s{0,64}(?:<\S{0,41}\s{0,64})?$/;

export function jsonArguments(name: string, listener: CallListener): Enclosure {
  return withoutDebris(upToEndOfJson((json, isClosed) => report(listener, callWithJson(name, json), json, isClosed)));
}

function jsonCalls(_name: string, listener: CallListener): Enclosure {
  const read = () => upToEndOfJson((json, isClosed) => report(listener, callsInJson(json), json, isClosed));
  return withoutDebris(read(), read);
}

function taggedArguments(name: string, listener: CallListener): Enclosure {
  return upTo(END_OF_PARAMETERS, (body, isClosed) =>
    report(listener, isClosed ? callWithTags(name, body) : undefined, body, isClosed),
  );
}

function gemmaArguments(name: string, listener: CallListener): Enclosure {
  return upTo(/<tool_call\|>/, (body, isClosed) =>
    report(listener, callWithGemmaArguments(name, body.replace(/<tool_call\|>$/, "")), body, isClosed),
  );
}

function noArguments(name: string, listener: CallListener): undefined {
  listener.onCalls({ name, arguments: {} });
}

function unreadable(listener: CallListener): Enclosure {
  return upTo(new RegExp(ANY_END.source), (body, isClosed) => report(listener, undefined, body, isClosed));
}

/** A body that never found its end has swallowed the rest of the message, and gives back what follows its markup. */
function report(
  listener: CallListener,
  calls: Parameters<CallListener["onCalls"]>[0],
  body: string,
  isClosed: boolean,
) {
  listener.onCalls(calls);
  const last = isClosed ? undefined : [...body.matchAll(ANY_END)].at(-1);
  return last ? body.slice(last.index + last[0].length) : "";
}

/** Stray brackets, or the end of a fence, after a call's JSON. */
const DEBRIS = /^(?:[}\],;]|\s{0,8}```(?=\s*<)|\s{1,8}\})*/;
const DEBRIS_CHARS = 32;

/** Takes the debris after `json` with it. With `next`, more JSON may follow. */
function withoutDebris(json: Enclosure, next?: () => Enclosure): Enclosure {
  let current = json;
  let rest: string | undefined;
  function read(delta: string, ended: boolean): string | undefined {
    for (let text = delta; ; ) {
      rest = rest === undefined ? current.write(text) : rest + text;
      if (rest === undefined) return ended ? current.end() : undefined;
      if (rest.length < DEBRIS_CHARS && !ended) return undefined;
      const debris = DEBRIS.exec(rest.slice(0, DEBRIS_CHARS))?.[0].length ?? 0;
      if (!next || !/^\s*\{/.test(rest.slice(debris, DEBRIS_CHARS))) return rest.slice(debris);
      [text, rest, current] = [rest.slice(debris), undefined, next()];
    }
  }
  return { write: (delta) => read(delta, false), end: () => read("", true) ?? "" };
}

function isMention(ahead: string, { atLineStart, before }: Surroundings): boolean {
  const after = ahead.slice(ahead.search(/[>\]]/) + 1);
  if (atLineStart) return PROSE.test(after) && !CLOSED_LINE.test(after);
  return PROSE.test(after) || (before === " " && /^\s*$|^\r?\n/.test(after) && after.search(ANY_END) < 0);
}
