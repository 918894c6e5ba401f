// What leaks from the frame round a model's text: its chat template's tokens, and our stamp on the user's message.
import { beginsWord, type Construct, matchAt, UNDECIDED } from "./construct.ts";
import { isUnfinishedTag } from "./tag.ts";

const TOKEN =
  /<[|｜][a-z][\w▁]{1,40}[|｜]>|<\|(?:turn|channel)>|<turn\|>|<(?:start|end)_of_turn>|<(?:seed:)?[be]os>|\[\/?INST\]/iy;
/** These are followed by the name of a speaker, or of a channel. */
const OPENS_TURN = /start|<\|turn>|<\|channel/;
const ROLES = ["assistant", "model", "user", "system", "final", "analysis", "commentary"];
const ROLE = new RegExp(`(?:${ROLES.join("|")})(?=[\\r\\n<]|$)`, "y");

const STAMP = /\[Sent (?:[A-Z][a-z]{2} )?\d{4}-\d\d-\d\d \d\d:\d\d[^[\]\n]{0,320}\]/y;
const UNFINISHED_STAMP = /\[Sent (?:[A-Z][a-z]{0,2} ?)?(?:\d[^[\]\n]{0,336})?$/y;

export function templateTokens(found: () => void): Construct[] {
  let isStruckOut = false;
  const removal = (length: number) => ({ length, mayFollowFence: true, apply: found });
  return [
    //     See you at noon.<|im_end|>      <|im_start|>assistant
    //                     ^               ^
    {
      starts: "<[",
      read(text, at, { before, atLineStart, ended }) {
        const token = matchAt(TOKEN, text, at)?.[0];
        if (!token)
          return isUnfinishedTag(text, at) || beginsWord(["[inst]", "[/inst]"], text, at) ? UNDECIDED : undefined;
        if (token.startsWith("[") && !token.includes("INST")) return undefined;
        const after = at + token.length;
        // One that stands in a sentence like a word is being spoken of.
        if (before === " " && !atLineStart) {
          if (text.length < after + 2 && !ended) return UNDECIDED;
          if (/^ \p{Ll}/u.test(text.slice(after, after + 2))) return undefined;
        }
        if (!OPENS_TURN.test(token)) return removal(token.length);
        if (!ended && beginsWord(ROLES, text, after)) return UNDECIDED;
        return removal(token.length + (matchAt(ROLE, text, after)?.[0].length ?? 0));
      },
    },
    //     See you at noon.</s>
    //                     ^ unless it closes HTML's <s>
    {
      starts: "<",
      read(text, at) {
        isStruckOut ||= text.startsWith("<s>", at);
        return !isStruckOut && text.startsWith("</s>", at) ? removal(4) : undefined;
      },
    },
    //     [Sent Sat 2027-01-02 19:07 +01:00 by "Ada"]
    //     ^
    {
      starts: "[",
      read(text, at) {
        const stamp = matchAt(STAMP, text, at)?.[0];
        if (stamp) return removal(stamp.length);
        return beginsWord(["[sent "], text, at) || matchAt(UNFINISHED_STAMP, text, at) ? UNDECIDED : undefined;
      },
    },
  ];
}
