import { type Construct, matchAt, UNDECIDED } from "./construct.ts";

export type Token = "NO_REPLY" | "HEARTBEAT_OK";

const REST_OF_LINE = /\.?[ \t\r]{0,64}(?:(\n)|$)/y;
const REST_OF_TEXT = /[.!]?\s{0,64}$/y;
const AFTER_FIRST_WORD = /(?!\w)[.!,:]?/y;
/** What makes the word part of a longer name or of a setting: `SEND_NO_REPLY`, `MODE=NO_REPLY`. */
const IN_NAME = /[A-Z_=/$#@-]/;

const MARKS = "(?:```(?:json|text|txt|plaintext)?)?[\\s`*_\"'[]{0,12}";
const TOKEN_AND_MARKS = "NO_REPLY[\\s`*_\"'\\]}.]{0,64}";
const WRAPPED = new RegExp(`${MARKS}(?:\\{\\s{0,8}"\\w{1,24}"[\\s:]{1,8}")?${TOKEN_AND_MARKS}$`, "y");
const UNFINISHED_KEY = '\\{\\s{0,8}(?:"\\w{0,24}(?:"[\\s:]{0,8}"?)?)?';
const UNFINISHED_WRAPPED = new RegExp(
  `(?:\`\`\`[a-z]{0,9}|${MARKS}(?:${UNFINISHED_KEY})?(?:[NO_REPLY]{0,7}|${TOKEN_AND_MARKS}))$`,
  "y",
);

export function isToken(text: string | undefined): text is Token {
  return text === "NO_REPLY" || text === "HEARTBEAT_OK";
}

/** The constructs for the two words by which a model says that it has nothing to say. */
export function tokens(found: (token: Token) => void): Construct[] {
  const silence = spellings("NO_REPLY");
  const heartbeat = spellings("HEARTBEAT_OK");
  return [
    //     `NO_REPLY`      {"action": "NO_REPLY"}
    //     ^               ^ the whole text
    {
      starts: "`*_\"'[{",
      read(text, at, { atTextStart, ended }) {
        if (!atTextStart) return undefined;
        if (!ended) return matchAt(UNFINISHED_WRAPPED, text, at) ? UNDECIDED : undefined;
        return matchAt(WRAPPED, text, at) ? { length: text.length - at, apply: () => found("NO_REPLY") } : undefined;
      },
    },
    //     NO_REPLY.                 That is all.NO_REPLY
    //     ^ alone in its line                   ^ or last in it, and not as the end of a sentence
    {
      starts: "N*",
      read(text, at, { atLineStart, before, ended }) {
        const length = IN_NAME.test(before) ? undefined : readSpelling(silence, text, at, ended);
        if (typeof length !== "number") return length;
        const [rest, lineFeed] = matchAt(REST_OF_LINE, text, at + length) ?? [];
        if (rest === undefined || (!atLineStart && rest.startsWith("."))) return undefined;
        if (!lineFeed && !ended) return UNDECIDED;
        return { length: length + rest.length - (lineFeed ? 1 : 0), apply: () => found("NO_REPLY") };
      },
    },
    //     HEARTBEAT_OK, all is well. HEARTBEAT_OK
    //     ^ first                    ^ or last in the text
    {
      starts: "H*",
      read(text, at, { atTextStart, inWord, ended }) {
        const length = inWord ? undefined : readSpelling(heartbeat, text, at, ended);
        if (typeof length !== "number") return length;
        const rest = matchAt(atTextStart ? AFTER_FIRST_WORD : REST_OF_TEXT, text, at + length)?.[0];
        if (rest === undefined) return undefined;
        if (at + length + rest.length === text.length && !ended) return UNDECIDED;
        return { length: length + rest.length, apply: () => found("HEARTBEAT_OK") };
      },
    },
  ];
}

/** Models like to set the word in bold. */
function spellings(token: Token): readonly string[] {
  return [token, `**${token}**`];
}

function readSpelling(words: readonly string[], text: string, at: number, ended: boolean) {
  for (const word of words) {
    let length = 0;
    while (length < word.length && at + length < text.length && text[at + length] === word[length]) length++;
    if (length === word.length) return length;
    if (at + length === text.length && !ended) return UNDECIDED;
  }
  return undefined;
}
