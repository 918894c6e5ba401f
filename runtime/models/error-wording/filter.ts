// What was said is refused. This ends the run, so a word such as "blocked" or "policy" is never enough alone.
import { anyOf, inOrder, near } from "./phrase.ts";

const STOPPED = /\b(flagged|block(ed|s)|filtered|rejected|refus(ed|al)|declined|triggered|violat|detected|intervened)/;
const CENSOR = anyOf(
  /safety(?! ?(settings\[|identifier))|moderation|safeguard|guardrail|censor|green net|risk control/,
  /(usage|use|content|security) (polic|guideline)|cyber|harmful|recitation|blocklist|copyright/,
);
const MATERIAL = /\b(content|prompt|input|output|request|message|chat|conversation|response|text|image)s?\b/;
const UNFIT = /\b(inappropriate|unsafe|sensitive|prohibited|harmful|objectionable|offensive|violative|nsfw|high risk)/;

export const FILTERED = anyOf(
  near(STOPPED, CENSOR, 60),
  inOrder(MATERIAL, /\bflagged/, 20),
  inOrder(UNFIT, /\b(content|words?|information|material|topics?|language)\b/, 20),
  inOrder(MATERIAL, inOrder(/\b(contains?|considered|deemed|flagged as)/, UNFIT, 15), 30),
  inOrder(/(?<!generate )\bcontent\b(?! (block|type|part))/, /\b(blocked|filtered)\b/, 30),
  inOrder(/\b(response|prompt|candidate)\b/, /\b(was|been) (blocked|filtered)/),
  inOrder(/failed|not pass/, /moderation|(content|safety|security) (review|audit|inspection)/, 20),
  // The names of the filters themselves.
  /content[ -](management |usage |safety )?(filter|polic(y|ies)|moderation)(?! (results|fallback))/,
  /safety (system|check|filter|mitigation)|(for|due to) safety|responsible ai|jailbreak|prompt (shield|injection)/,
  /data inspection failed|content exists risk|\bnew sensitive/,
  /moderation failed|copyright restriction|model (refused|declined) to/,
  /(finish|stop|block) ?reason:? (image )?(safety|refusal|sensitive|recitation|spii|blocklist)/,
  /blocked (due to|by) other/,
  /敏感|不安全|违规|违禁|不合规|(内容|安全)(审核|审查)|审核(不|未)通过|法律法规|不当内容|不适当/,
);
