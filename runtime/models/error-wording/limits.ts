// Three kinds of "no more": the money is gone, an allowance is used up for hours or days, or the pace is too high.
import { anyOf, inOrder, near } from "./phrase.ts";

const FUNDS = /(?<!load )\bbalance\b|\b(credits?|funds|wallet|points|compute units)\b/;
const LACKING = /\b(insufficient|not enough|out of|no (more|remaining|usable|available)|negative|requires? more)\b/;
const SPENT = /\b(exhausted|depleted|used (up|all)|consumed|run out|ran out)\b/;
const REACHED = anyOf(SPENT, /\b(exceed(s|ed)?|reach(ed)?|hit|over)\b/);
const PLAN = /\b(subscription|plan|package|trial|membership)\b/;

export const OUT_OF_MONEY = anyOf(
  near(FUNDS, anyOf(LACKING, REACHED, /\b(too low|running low|is (low|zero|empty)|expired|required)\b/), 30),
  inOrder(anyOf(LACKING, /\bno\b|(not|nt) have/), anyOf(FUNDS, /\b(quota|usage)\b(?! (limit|data|info))/), 14),
  /quota (is )?(not enough|insufficient)|can only afford|(positive|minimum) balance|run out of available/,
  // A cap that the owner has set.
  /(spend(ing)?|credit|billing|cost)[ -](hard )?(limit|cap)|key limit exceeded|key with a higher/,
  near(
    /(?<!(thinking|reasoning|tokens?|context|retry|time|memory) )\bbudget\b(?! tokens)/,
    anyOf(LACKING, REACHED),
    20,
  ),
  // A bill that is not paid, or no way to pay it.
  /payment (method )?(is )?required|past due|overdue|arrear/,
  /unpaid|outstanding (invoice|balance)|dunning|in good standing/,
  /(no|valid) payment (method|instrument)|invalid payment|credit card|not active.{0,30}billing/,
  inOrder(/\bbilling\b/, /\b(disabled|not (active|enabled)|to be enabled|closed|delinquent|suspended)/, 30),
  // A plan that has lapsed, or was never bought.
  inOrder(PLAN, /\b(expired|ended|lapsed|inactive|not active|is required)\b/, 12),
  inOrder(/\b(requires?|needs?|no active|no valid|have an? (valid|active))\b/, /\b(subscription|paid )/, 20),
  /extra usage is required|from (your )?extra usage|paid (plan|account|tier) (is )?required/,
  /余额|欠费|扣费|资源包|剩余额度/,
  inOrder(/额度|积分|点数|套餐|订阅/, /不足|用尽|用完|耗尽|到期|过期/, 8),
);

/** A rate limit may end with this too. */
export const ASKS_FOR_MONEY = anyOf(
  /recharge|top[ -]up|(enable|set up) billing|充值/,
  inOrder(/\b(purchase|buy|add)\b/, /\b(credits|funds|payment method)/, 12),
);

export const MONEY = /\b(credits|balance|billing|payment|wallet|quota)\b/;

/** Google words every limit as a quota. Its details say which it is. */
export const DAILY_QUOTA = /quota.{0,200}(per day|\blimit: 0\b)|daily quota/;

/** An allowance like this is not back in a moment, whatever wait a gateway adds to the message. */
export const LASTING = /\b(hour|week|month|free allocated|usage limit)|小时/;

export const ALLOWANCE_USED_UP = anyOf(
  near(/\b(quota|allowance)\b/, anyOf(REACHED, /\bused\b|will (reset|refresh)/)),
  inOrder(
    /\b(daily|weekly|monthly|session|hour|plan|free|trial|premium|inference|overage)\b/,
    /\b(limit|quota|allocation)/,
    26,
  ),
  inOrder(/\b(usage|free tier)\b/, REACHED, 30),
  /usage (limit|cap)|(hit|reached) your limit|exhausted your capacity|plan, upgrade to/,
  /(calls|requests|tokens|messages) ?(per|\/|a) ?(week|month)/,
  /limit for (today|th(e|is) (day|week|month|period))|limit reached for this/,
  /(使用|用量|额度|次数).{0,4}上限|限额|配额|今日.{0,12}(上限|用完)/,
);

export const TOO_FAST = anyOf(
  /(?<!(higher|weekly|monthly) )rate[ -]?limit(?! ?(error|exception))/,
  /throttl|too (quickly|frequent|fast)|slow ?down/,
  /request (frequency|rate)|frequency limit|high-frequency|\b(tpm|rpm|tpd|rpd|qps|qpm|rps)\b/,
  inOrder(/\b(request|token|call|querie)s?\b/, /(per|\/|every|(with)?in \d{1,4}) ?(sec|min|hour|day)/, 20),
  near(/\b(concurren(t|cy)|simultaneous|parallel request|in-flight)/, /limit|exceed|too many|\b(high|max)/, 30),
  /per[ -](minute|model limit|base model)|(?<!(hour|week|month|free) )allocated quota exceeded/,
  /resource (has been )?exhausted \(e\.g|限流|频率|频繁|速率|并发|分钟内最多|每(秒|分钟)/,
);

/** Of no stated kind, so taken for the one that costs least if wrong. */
export const SOME_LIMIT = /limit (has been |is )?(reached|exceeded)|上限/;

/** These are said whatever the limit. */
export const TOO_MANY = anyOf(
  /too many (\w{1,10} )?requests|resource (has been )?exhausted|request limit/,
  /please wait before|cool(ing )?down/,
);
