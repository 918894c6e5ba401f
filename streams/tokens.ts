import { type Construct, matchAt, UNDECIDED } from "./construct.ts";

export type Token = "NO_REPLY" | "HEARTBEAT_OK";

const REST_OF_LINE = /\.?[ \t\r]{0,64}(?:(\n)|$)/y;
const REST_OF_TEXT = /[.!]?\s{0,64}$/y;
const AFTER_FIRST_WORD = /(?!\w)[.!,:]?/y;

export function isToken(text: string | undefined): text is Token {
  return text === "NO_REPLY" || text === "HEARTBEAT_OK";
}

/** The constructs for the two words by which a model says that it has nothing to say. */
export function tokens(found: (token: Token) => void): Construct[] {
  const silence = spellings("NO_REPLY");
  const heartbeat = spellings("HEARTBEAT_OK");
  return [
    //     That is all.
    //     NO_REPLY
    //     ^ alone in its line
    {
      starts: "N*",
      read(text, at, { atLineStart, ended }) {
        const length = atLineStart ? readSpelling(silence, text, at, ended) : undefined;
        if (typeof length !== "number") return length;
        const [rest, lineFeed] = matchAt(REST_OF_LINE, text, at + length) ?? [];
        if (rest === undefined) return undefined;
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
