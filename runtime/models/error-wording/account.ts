// Who is asking is refused: the key is bad, or the account behind it is closed.
import { anyOf, inOrder, near } from "./phrase.ts";

const HOLDER = /\b(account|organi[sz]ation|project|workspace|consumer|user|key|your access|your resource)\b/;
const CLOSED = /\b(disabled|deactivated|suspended|banned|terminated)\b/;

/** Whatever the grounds, such as a policy that was broken, every request with this key will fail. */
export const ACCOUNT_CLOSED = anyOf(
  inOrder(HOLDER, inOrder(/\b(is|was|been)\b/, anyOf(CLOSED, /\b(restricted|blocked|locked|frozen|inactive)\b/), 12)),
  inOrder(/\b(account|organi[sz]ation|access)\b/, CLOSED, 5),
  inOrder(/\baccount\b/, /\b(suspended|banned|deactivated)\b/, 80),
  /disabled (in|for) (this|your) (account|organi[sz]ation)|user blocked/,
  inOrder(/账[户号]|用户|分组|密钥/, /封禁|禁用|冻结|锁定|停用|违规/, 10),
);

const CREDENTIAL = anyOf(
  /api[ -]?(key|token)|(access|secret|subscription|virtual) key|credentials?\b|\bjwt\b|\bcookie/,
  /(access|auth\w{0,10}|bearer|refresh|security|session|service|ide?) token\b/,
  /\b(auth(entication|orization)?|iam)\b/,
);
const NO_GOOD = anyOf(
  /\b(invalid|incorrect|wrong|bad|malformed|missing|expired|revoked|leaked|rejected|disabled|required|fail(s|ed|ure)?)\b/,
  /\b(not|no longer) (\w{1,12} )?(valid|found|set|provided?|received|recogni[sz]ed|supported|allowed|exist|configured)/,
  /must be set|(could not|unable to|cannot) (load|resolve|locate|verify|parse)/,
);

export const BAD_CREDENTIAL = anyOf(
  near(CREDENTIAL, NO_GOOD),
  inOrder(/\b(no|valid|provide (an?|your))\b/, CREDENTIAL, 12),
  // A bare "token" is more often a piece of text.
  /invalid (grant|key\b(?! \w)|token\b(?! (count|id)))/,
  /token (has |is )?(been )?(expired|revoked|invalid|not provided|status)/,
  /unauthori[sz]ed|unauthenticated|unregistered callers|authentication error|(not|to) authenticate|no auth\b/,
  /(log|sign)(ging|ing)? ?in again|not (logged|signed) in/,
  /please (log|sign) ?in|login (fail|required)|refresh token|extract account id/,
  /(missing|insufficient|required) (\w{1,15} )?scopes?|scope requirement|permission .{0,60}denied on resource/,
  // A good key, in the wrong place or the wrong program.
  /(location|country|region|territory) (is )?not supported|unsupported countr/,
  /only authorized for|can only be used (from|with|by)|only available for coding agents/,
  /身份验证|鉴权|认证失败|未授权|授权错误|未登录/,
  near(/令牌|密钥|api ?key/, /无效|过期|错误|不正确|未提供|不可用|不存在|失效/, 8),
);

/** Too vague to outweigh a status. */
export const NOT_PERMITTED = anyOf(
  /permission (denied|error)|access (is )?denied|(?<!extra )forbidden/,
  /not authorized|verify your account|not eligible|licen[sc]e/,
  /\b(no|not have|dont have|insufficient) (\w{1,10} )?permissions?|无权|没有权限|权限不足/,
);
