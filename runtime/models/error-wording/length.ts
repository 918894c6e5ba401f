// The request as a whole is too long, so that a shorter history would help.
import { anyOf, inOrder, near } from "./phrase.ts";

const WINDOW = anyOf(
  /(context|ctx)[ -](length|window|size|limit)|\bn ctx|max(imum)?[ -](context|(model|seq\w{0,5})[ -]len)/,
  /\bmodels? max(imum)? len/,
  /上下文/,
);
const INPUT =
  /\b(prompt|inputs?(?! should be)|conversation|history|context|messages?|request|payload|body|query|question)\b/;
const MEASURE = /\b(tokens?|length|size|characters|chars|bytes)\b/;
const TOO_BIG = /(?<!took |taking )too (long|large|big)/;
const BEYOND = anyOf(
  TOO_BIG,
  /exceed|overflow|\b(greater|longer|larger|more|bigger) than/,
  /\b(over|above|beyond) the|not fit|out of room|\d ?>=? ?\d/,
  /must (be|have) (less|<|at most)|超[过出限长]|过长|太长/,
);

export const TOO_LONG = anyOf(
  near(WINDOW, BEYOND, 70),
  near(WINDOW, /too small|is (only|full)|reached|\bfit\b|not enough/, 20),
  /context (the )?(overflow|exceeded|is full)|out ?of context|n keep.{0,30}n ctx/,
  inOrder(INPUT, TOO_BIG, 25),
  near(near(anyOf(INPUT, /\btotal\b/), MEASURE, 25), BEYOND, 45),
  inOrder(INPUT, inOrder(BEYOND, MEASURE), 15),
  // The bound is stated, and the complaint left to the reader.
  /(maximum|max|configured) (context|prompt|input|model) (length|size|window)|range of input length/,
  inOrder(/max(imum)? length of/, INPUT, 10),
  near(/\d tokens,? but/, WINDOW),
  /input (characters?|length|tokens?) limit|too many (input|prompt|total text) (tokens|bytes)/,
  inOrder(
    /\b(reduce|shorten)\b/,
    /(length|size) of (the|your) (messages|prompt|input)|(input|prompt) (token|length)/,
    8,
  ),
  inOrder(/\b(reduce|shorten|compact|trim)\b/, /\b(context|conversation|history)\b/, 25),
  /max(imum)? tokens (of \d{1,9} )?exceeded|kv (cache|size).{0,20}(full|too small)/,
  // Some servers give the output whatever room is left, and then refuse that.
  /max tokens must be at least 1, got -/,
  inOrder(/输入|prompt|请求体?|消息|对话|内容|文本|token/, /过长|太长|超长|过大|超[过出].{0,12}(长度|token)/, 10),
  /长度.{0,6}超[过出限]|超[过出].{0,8}长度/,
);

/** Rate limits are put like this too. */
export const TOO_MANY_TOKENS = anyOf(
  /too many tokens|token limit|maximum context|tokens too long/,
  near(
    /\d ?(input |prompt )?tokens|token count|number of tokens/,
    anyOf(BEYOND, /supports? (up to|at most|only)|\bmax \d/),
  ),
);

/** One thing in the request is too big, and would be as big in a shorter history. */
export const OVERSIZED_PART = anyOf(
  inOrder(/\b(image|pdf|audio|video|file|url|name|description|schema|stop|budget)s?\b(?! and text|:)/, BEYOND, 25),
  /(string|array) too long|too (many|much) (images|media|tools)/,
);

/** Asking for more output than the model gives is no overflow, unless the input is counted against it. */
export const OUTPUT_CAP = /max(imum)?( (output|completion|new))? tokens\b|(output|completion) tokens?\b/;
export const COUNTS_INPUT =
  /\b(inputs?|prompt|messages|conversation)\b|(in|your) request\b(?! failed)|requested \d|got -\d|tokens (of \d{1,9} )?exceeded/;
