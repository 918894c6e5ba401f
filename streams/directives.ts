import { beginsWord, type Construct, matchAt, UNDECIDED } from "./construct.ts";

/** What a model asks for in its text, beside the words. */
export type Directive =
  | { readonly type: "media"; readonly url: string }
  | { readonly type: "voice" }
  | { readonly type: "reply"; readonly id: string };

const FLAGS = ["voice", "audio_as_voice", "reply_to_current"];
const KEYS = ["media", "reply", "reply_to"];
const NAMES = [...FLAGS, ...KEYS];
const PAD = "[ \\t]{0,4}";
/** Long enough for signed URLs. Single brackets may pair up inside, as in `?size[0]=2`. */
const VALUE = "(?:[^[\\]\\n]|\\[[^[\\]\\n]{0,64}\\]){0,8192}";
const FLAG = `(${FLAGS.join("|")})${PAD}`;
const KEY = `(${KEYS.join("|")})${PAD}`;
const BRACKETED = new RegExp(`\\[\\[${PAD}(?:${FLAG}|${KEY}:(${VALUE}))\\]\\]`, "iy");
const ONLY_DIRECTIVES = new RegExp(`^(?:[\\s\\u200b]|${BRACKETED.source})*$`, "i");
const UNFINISHED = new RegExp(`\\[\\[${PAD}(?:${FLAG}\\]?|${KEY}(?::${VALUE}(?:\\]|\\[[^[\\]\\n]{0,64})?)?)$`, "iy");
const UNFINISHED_NAME = new RegExp(`\\[\\[${PAD}(\\w{0,16})$`, "y");

const MEDIA_LINE = /media:([^\n]{0,8192})(\n|$)/iy;
/** A URL or a path. `Media: three newspapers` is neither. */
const LOCATION =
  /^(?:[a-z][a-z\d+.-]*:\/\/\S+|data:\w+\/\S+|(?:~|\.{1,2})?\/\S+|(?:[a-z]:\\|(?:~|\.{1,2})?\/).*\.\w{1,8})$/i;
const FILE_NAME = /^[^:]+\.[a-z][a-z\d]{1,4}$/i;
const QUOTED = /^(?:"(.*)"|'(.*)'|`(.*)`|<(.*)>)$/;

/** The constructs for directives. `[[reply_to_current]]` is dropped if there is no current message. */
export function directives(currentMessageId: string | undefined, found: (directive: Directive) => void): Construct[] {
  const interpret = (name: string, value: string): Directive | undefined => {
    if (name === "voice" || name === "audio_as_voice") return { type: "voice" };
    if (name === "media") return { type: "media", url: unquote(value) };
    const id = name === "reply_to_current" ? currentMessageId : value;
    return id === undefined ? undefined : { type: "reply", id };
  };

  //     Agreed. [[reply_to: 42]]
  //             ^
  const bracketed: Construct = {
    starts: "[",
    endsAt: /\[\[|\]\]|\n/,
    read(text, at) {
      if (at + 1 === text.length) return UNDECIDED;
      if (text[at + 1] !== "[") return undefined;
      if (at + 2 === text.length) return UNDECIDED;
      if (text[at + 2] === "[") return undefined;
      const match = matchAt(BRACKETED, text, at);
      if (!match) return isUnfinished(text, at) ? UNDECIDED : undefined;
      const [whole, flag, key = "", value = ""] = match;
      if (!flag && value.trim() === "") return undefined;
      const directive = interpret((flag ?? key).toLowerCase(), value.trim());
      return { length: whole.length, apply: () => directive && found(directive) };
    },
  };

  //     MEDIA:https://example.com/chart.png
  //     ^
  const mediaLine: Construct = {
    starts: "Mm",
    endsAt: /\n/,
    read(text, at, { atLineStart, ended }) {
      if (!atLineStart) return undefined;
      const match = matchAt(MEDIA_LINE, text, at);
      if (!match) return beginsWord(["media:"], text, at) ? UNDECIDED : undefined;
      const [whole, value = "", lineFeed = ""] = match;
      if (lineFeed === "" && !ended) return UNDECIDED;
      const url = unquote(value.trim());
      // `Media: example.com` and `MEDIA: see example.com` are likely lines of prose.
      const isDeliberate = !/^\s+[^\s"'`<]/.test(value) || (whole.startsWith("MEDIA") && !url.includes(" "));
      if (!LOCATION.test(url) && !(isDeliberate && FILE_NAME.test(url))) return undefined;
      return { length: whole.length - lineFeed.length, apply: () => found({ type: "media", url }) };
    },
  };

  return [bracketed, mediaLine];
}

/** Whether undecided text has gone so far that it can only have been meant as a directive. */
export function isHalfDirective(held: string): boolean {
  return /^(?:\[\[\s*\w{2}|MEDIA:)/.test(held) && !held.includes("\n") && !held.includes("]]");
}

/** Whether the start of a line is only white space and directives. */
export function showsNothing(line: string): boolean {
  return ONLY_DIRECTIVES.test(line);
}

function isUnfinished(text: string, at: number): boolean {
  const name = matchAt(UNFINISHED_NAME, text, at)?.[1];
  return name === undefined ? matchAt(UNFINISHED, text, at) !== null : beginsWord(NAMES, name, 0);
}

function unquote(value: string): string {
  return value.replace(QUOTED, "$1$2$3$4");
}
