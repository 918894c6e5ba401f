// The thinking level is refused, so that another might do.
import { anyOf } from "./phrase.ts";

/** Not the end of a model's name, as in `kimi-k2-thinking`. */
export const THINKING_SETTING = anyOf(
  /(?<![-\w])(thinking|think\b|reasoning(?! model)|effort|budget tokens)|思考|推理(强度|等级)/,
  /(values|levels)( are)?:? .{0,30}\b(low|medium)\b|\btype\b.{0,40}\b(enabled, disabled|disabled, enabled)/,
  // No other setting has these among its values.
  /\bminimal, ?low\b|\bxhigh\b|\badaptive\b/,
);

export const REFUSED = anyOf(
  /(not|nt) (be )?(support|allow|permit|valid|enabled|available|accept|recogni|configurable|match)/,
  /\bun(supported|recognized|known|expected)|invalid|incompatible|extra (inputs|forbidden)|no such/,
  /must be|should be|restricted to|mandatory|can ?not|out of range|only (works|support|allow|accept)|valid levels/,
  /不支持|无效|非法|必须/,
);

/** These are about the reasoning in the history, or about another setting. */
export const NOT_THE_LEVEL = anyOf(
  /(thinking|reasoning)[ .](block|content|details|item|part|summar|text)|redacted thinking|signature|encrypted/,
  /messages[.[,] ?\d|input\[\d|item .{0,80}reasoning|assistant message|passed back/,
  /temperature|top [pk]\b|tool choice|verbosity|prefill/,
);
