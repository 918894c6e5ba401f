// What providers' wording means. error-phrases.ts explains the notation. To teach it a new error, add a phrase here
// and a line to test/runtime/models/errors.jsonl.
import type { FailureReason } from "../../machines/failure.ts";

export interface Rule {
  readonly reason: FailureReason;
  /** The HTTP statuses under which the rule holds, if not all. */
  readonly when?: (status: number | undefined) => boolean;
  readonly says?: readonly string[];
  readonly unless?: readonly string[];
}

const among =
  (...statuses: number[]) =>
  (status = 0) =>
    statuses.includes(status);
const except =
  (...statuses: number[]) =>
  (status = 0) =>
    !statuses.includes(status);
const noStatus = (status?: number) => status === undefined;
/** Vague wording gives way to a status that says the request was understood and refused. */
const notRefused = (status = 500) => status >= 500;

const SPENT = "exhausted/depleted/exceed*/reach*/hit/consumed | used up/all | run/ran out";
const BEYOND = `too long/large/big | exceed*/overflow*/>/>= | greater/longer/larger/more/bigger than | over/above/beyond the
     | not fit`;
const SERVER = "server*/service/system/engine/model/backend*/upstream/provider/worker/runner/endpoint/gateway";
const CREDENTIAL = `api key/token | apikey | access/secret/subscription/virtual key | credential*/jwt
     | access/auth*/bearer/refresh/security/session/id token`;
const THINKING =
  "thinking/think/reasoning/effort/xhigh/adaptive/思考 | budget tokens | minimal low | values/levels … low/medium";

const ACCOUNT_CLOSED = [
  "account/organization/organisation/project … disabled/deactivated/suspended/banned/terminated/frozen/locked",
  "workspace/consumer/user/key/access … disabled/deactivated/suspended/banned/terminated/frozen/locked",
  "account/organization/user/key/resource … is/was/been … restricted/blocked/inactive",
  "账户/账号/用户/密钥 + 封禁/禁用/冻结/锁定/停用",
];
const CRASHED = [
  `${SERVER} … crashed/died/dead/panic*/exited | process has terminated | unexpectedly stopped | segmentation fault`,
  "out of memory | more system memory | failed/unable to allocate | insufficient/enough … memory/resources",
  "while running the model | do load request | cuda/compute/prediction error | engine core",
];
/** These are about the reasoning in the history, or about another setting. */
const NOT_THE_LEVEL = [
  "thinking/reasoning block*/content/details/item*/part*/summar*/text/model* | signature/encrypted/redacted",
  "passed back",
  "messages/input # | item + reasoning",
  "assistant message | temperature/verbosity/prefill | top p/k | tool choice",
];
/** It is something in the request that the model lacks. */
const NOT_THE_MODEL = [
  "parameter*/argument* | with this model | enabled/deprecated/supported for this/model* | denied on resource",
  "authorized to perform | found that support/can | model turn/role/output/response/returned",
  "image*/tool*/role/field/audio",
];

export const OUT_OF_MONEY = [
  "insufficient/enough/negative/no/more … balance/credit/credits/funds | insufficient/enough/no quota",
  "insufficient user/account/token quota",
  "out of … credit*/funds/quota/usage",
  `balance/credit/credits/funds/wallet/points | compute units
   + ${SPENT} | too/running low | is low/zero/empty | insufficient/expired | not enough`,
  "quota … enough/insufficient | can only afford | positive/minimum balance | not have … credits | enough budget",
  "spend*/credit/billing/cost limit*/cap | billing hard limit | key limit exceeded | key with a higher",
  "prompt tokens limit exceeded",
  "budget … exceeded/exhausted/reached | exceeded … budget",
  "payment … required/overdue | past due | arrear* | overdue/unpaid/outstanding payment*/balance/bill*",
  "in good standing",
  "account/you + unpaid/overdue/outstanding invoice* | is overdue",
  "no/valid/invalid payment method/instrument | credit card",
  "billing … disabled/enabled/closed/delinquent/suspended/active",
  "subscription/plan/package/trial/membership … expired/ended/lapsed/inactive | subscription/plan is required",
  "require*/need*/active/valid … subscription | requires a paid | extra usage is required | your extra usage",
  "余额/欠费/扣费/资源包/剩余额度",
  "额度/积分/点数/套餐/订阅 + 不足/用尽/用完/耗尽/到期/过期",
];
/** Google words every limit as a quota. Its details say which it is. */
export const DAILY = ["per day | limit 0 | daily quota"];
export const BY_THE_MINUTE = ["per min/minute/second | per base model | tpm/rpm"];
/** An allowance like this is not back in a moment, whatever wait a gateway adds to the message. */
export const LASTING = ["hour*/week*/month*/小时 | free allocated | usage limit"];

export const BUSY = [
  "overload*/maintenance | receiving too many | too many connections | temporarily limiting | circuit breaker",
  "is degraded | degraded function/state",
  "high/heavy/peak demand/load/traffic | queue/pool … full/exhausted | at/over/no/insufficient capacity",
  "out of capacity",
  `capacity … exceeded/exhausted/constraint*/limit*/reached | ${SERVER}/slot* … busy/saturated/congested`,
  "no … instance*/worker*/backend*/server*/slot*/replica*/accounts available",
  "no available/healthy instance*/worker*/backend*/server*/accounts | no auth available",
  "model … not ready | server/service/upstream/provider/endpoint is/temporarily/currently unavailable | upstream unavailable | is temporarily/currently unavailable",
  "访问量过大/负载/繁忙/过载/拥挤/维护中/资源不足/可用账",
];

/** The first that fits decides. A rule that blames the key reads only the provider's own words. */
export const RULES: readonly Rule[] = [
  // A tool, or a picture that the provider went to fetch. These errors quote names and other servers' answers.
  {
    reason: "invalid_request",
    when: except(402, 429),
    says: [
      "invalid schema for | function declarations | not a valid/known tool/function | mcp server",
      "download*/fetch*/retriev*/load*/access* … image*/picture/file/url/media",
      "image/picture/url … download*/fetch*/retrieved/returned/answered/responded | while downloading",
    ],
    unless: ["model file | error fetching from | for url"],
  },
  // What checks the key, the bill or the content is itself down, which says nothing of them.
  {
    reason: "overloaded",
    when: notRefused,
    says: [
      "auth*/billing/quota/moderation/filter* service/server/system … unavailable/down/error",
      "database … error/timeout/unavailable | 数据库",
    ],
  },
  // Cloudflare's page for this goes on to guess at an overload.
  { reason: "timeout", when: among(524) },
  // This ends the run, so a word such as "blocked" or "policy" is never enough alone.
  {
    reason: "content_filter",
    says: [
      `flagged/blocked/blocks/filtered/rejected/refus*/declined/triggered/violat*/detected/intervened
       + safety/moderation/safeguard*/guardrail*/censor*/cyber*/harmful/recitation/blocklist/copyright*
         | usage/use/content/security polic*/guideline* | risk control`,
      "content/prompt/input/output/request/message/response/text … flagged",
      "content/response/prompt/candidate … blocked/filtered",
      "inappropriate/unsafe/sensitive … content/word*/information/material/topic*/language",
      "prohibited/harmful/offensive/nsfw … content/word*/information/material/topic*/language",
      "request/prompt + violat* + terms of service",
      "contain*/considered/deemed … inappropriate/unsafe/sensitive/prohibited/harmful | high risk",
      "content filter*/polic*/moderation | content management/safety | safety system/check*/filter* | for/to safety",
      "responsible ai | jailbreak",
      "failed/pass … moderation/review/audit/inspection | moderation/inspection failed | content exists risk",
      "new sensitive",
      "finish/stop/block reason … safety/refusal/sensitive/recitation/blocklist/spii | model refused/declined to",
      "prompt shield/injection",
      "敏感/不安全/违规/违禁/不合规/内容审核/安全审核/审核不通过/审核未通过/法律法规/不当内容",
    ],
    unless: [...ACCOUNT_CLOSED, "safety setting*/identifier | content filter results | duplicate value"],
  },

  // Limits come before length, since both are put in tokens. A rate limit may go on to offer more for money.
  {
    reason: "quota",
    says: OUT_OF_MONEY,
    unless: ["rate limit reached for | load balance | thinking/reasoning/token/context/retry budget"],
  },
  { reason: "quota", says: ["quota + per day | daily"] },
  { reason: "overloaded", says: BUSY, unless: ["rate limited | rate limit exceeded | rate limit reached for"] },
  {
    reason: "rate_limit",
    says: [
      "rate limit/limits/limited/limiting | ratelimit*/throttl* | too quickly/frequent*/fast | slow down",
      "request frequency/rate | frequency limit",
      "tpm/rpm/tpd/rpd/qps/qpm/rps | request*/token*/call*/queries … per/every/in/within … second*/min/minute*/day",
      "per minute | calls … minute | per model limit",
      "concurren*/simultaneous | parallel requests + limit*/exceed*/max*/high | too many",
      "allocated quota exceeded | 限流/频率/频繁/速率/并发/分钟内最多/每秒/每分钟",
    ],
    unless: ["weekly/monthly/free … limit/quota | usage limit | per week/month"],
  },
  {
    reason: "quota",
    says: [
      `quota/allowance + ${SPENT} | used | will reset/refresh`,
      "daily/weekly/monthly/session/hour/plan/free/trial/premium/overage … limit*/quota/allocation | usage limit*/cap",
      `usage | free tier + ${SPENT} | over the`,
      "hit/reached your limit | limit reached for this | exhausted your capacity",
      "calls/requests/tokens/messages per/a week/month | limit for today",
      "recharge | top up | enable/up billing | purchase/buy/add … credits/funds | 充值/限额/配额",
      "使用/用量/额度/次数/今日 + 上限/用完",
    ],
  },
  {
    reason: "model_not_found",
    says: ["plan does not … include | 无可用渠道/渠道不存在/不支持的模型/不支持该模型"],
    unless: ["include api access"],
  },
  { reason: "rate_limit", when: among(429) },
  {
    reason: "rate_limit",
    says: [
      "429 error | too many … requests | resource … exhausted | request limit | please wait before | cooldown | cooling down",
    ],
  },

  { reason: "overloaded", says: CRASHED },
  // One thing in the request is too big, and would be as big in a shorter history.
  {
    reason: "invalid_request",
    when: except(413),
    says: [
      "image/pdf/audio/video/file/url/name/description/schema … exceed*/larger/large/long | string/array too long",
      "too many images/tools",
    ],
    unless: ["context length/window/size | image and text"],
  },
  // Asking for more output than the model gives is no overflow, unless the input is counted against it.
  {
    reason: "invalid_request",
    says: [`max/maximum tokens | output/completion/new tokens + ${BEYOND} | at most | less than | <=`],
    unless: [
      "input/inputs/prompt/messages/conversation/thinking | in/your request | requested # | tokens exceeded",
      "budget tokens",
    ],
  },
  {
    reason: "context_overflow",
    says: [
      `context/ctx/上下文 | model/seq/sequence/max len/length
       + ${BEYOND} | too small | is only/full | reached | not enough | 超`,
      "prompt/input*/conversation/history/message*/request/payload/body/query/tokens … too long/large/big",
      `prompt/input*/conversation/history/message*/request/payload/body/total
       + token*/length/size/characters/bytes
       + ${BEYOND} | must be/have less/at/<*`,
      `# tokens | token count | number of tokens + ${BEYOND} | supports up/at/only | context limit`,
      "max/maximum/configured context/prompt/input/model length/size/window | maximum context",
      "range of input length | out of context",
      "too many … tokens | token limit | input length/characters limit | max tokens … exceeded | kv cache … full",
      "at least 1 got | supports only … context | only supports … context",
      "reduce/shorten/compact/trim … context/conversation/history/messages/prompt/input",
      "输入/prompt/请求/消息/对话/内容/文本/token/长度 + 过长/太长/超长/过大/超过/超出/超限",
    ],
    unless: ["took/taking too long | budget tokens | thinking budget"],
  },

  // What was refused, from the narrowest: a setting, the model, the key.
  {
    reason: "thinking_unsupported",
    when: except(401),
    says: [
      `${THINKING}
       + not/unmapped/unsupported/unrecognized/unknown/unexpected/invalid/incompatible/must/should/mandatory/only/extra
         | out of range | 不支持/无效/非法/必须`,
      "value none/minimal/low/medium/high/max is not supported",
    ],
    unless: NOT_THE_LEVEL,
  },
  {
    reason: "model_not_found",
    says: [
      `model/models/deployment/engine
       + not … found/exist*/registered/supported/accessible/deployed
         | not … loaded/enabled/activated/allowed/served/configured/recognized`,
      `model/models/deployment
       + disabled/deactivated/unloaded/offline/paused/sunset/decommissioned/deprecated/retired/removed/discontinued
         | no longer | shut down`,
      "model … is invalid/blocked | model … not valid",
      `claude/gpt/gemini/grok/llama/qwen/deepseek/kimi/glm/mistral
       + no longer available | was/been/is retired/deprecated/discontinued`,
      "unknown/invalid/incorrect/unsupported/such/unavailable model | not a valid/known/supported/chat model",
      "model names are | requested entity was not found",
      "end of … life | on demand throughput | non serverless model | promotion/preview/period has ended",
      "provider not provided | not found for account",
      "no model/models … loaded | failed/unable to load/find … model | not find/resolve/support/found … model",
      "not work with the specified model",
      "no … endpoint*/provider* … found/available | no/unknown … provider*/channel*/route*/deployment* for … model",
      "no/not … access/entitled/authorized/allowed/eligible/permission + model/models",
      "verified to use the model | model access/terms | model use case | access denied … model | may not exist",
      "模型/model + 不存在/未找到/已下线/未开通/未配置/已弃用/无权/无效的/未知",
    ],
    unless: NOT_THE_MODEL,
  },
  // From a server that is failing, this means "not now".
  {
    reason: "model_not_found",
    when: (status = 400) => status < 500,
    says: ["model … unavailable | model … not … available"],
    unless: NOT_THE_MODEL,
  },
  {
    reason: "auth",
    says: [
      ...ACCOUNT_CLOSED,
      `${CREDENTIAL} | authentication/authorization
       + invalid/incorrect/wrong/bad/malformed/missing/expired/revoked/leaked/rejected/required/fail*/not/no/unable
         | must be set`,
      "pass/provide … api key | invalid grant/key/token | token … expired/revoked | token is invalid",
      "unauthorized/unauthenticated | unregistered callers | not/to authenticate* | no auth",
      "log*/sign* in again | not logged/signed in | please log/sign in | please login | login fail*/required",
      "not been used in project | missing/insufficient … scope*",
      // A good key, in the wrong place or the wrong program.
      "location/country/region/territory … not supported | unsupported country | only authorized for",
      "only be used from/with/by | only available for coding agents",
      "身份验证/鉴权/认证失败/未授权/未登录",
      "令牌/密钥/key + 无效/过期/错误/不正确/未提供/不可用/不存在/失效",
    ],
    // Under any status but 401, that is another server's answer.
    unless: ["token count/id | 401 unauthorized"],
  },
  { reason: "quota", when: among(403, 412), says: ["credits/balance/billing/payment/wallet/quota"] },
  // In a request that was turned down, naming the setting is complaint enough.
  { reason: "thinking_unsupported", when: among(400, 422), says: [THINKING], unless: NOT_THE_LEVEL },

  // The provider owns up to it, which counts for more than the stream that broke with it.
  {
    reason: "overloaded",
    says: [
      "error/problem … processing … request | server/system had/encountered an | a server error | on our end/side",
      "nil pointer | is not a function | has no attribute | positional argument | index out of range",
      "can not read propert*",
    ],
  },
  {
    reason: "timeout",
    when: notRefused,
    says: [
      "timeout*/超时 | timed/time out | deadline exceeded/expired | took/taking too long | time limit",
      "no response/data/output/activity/chunk* … within/after/for #",
    ],
  },
  // Local servers and resellers answer a bad request with a 500 or a 404.
  {
    reason: "invalid_request",
    when: except(401, 403, 413),
    says: [
      `param*/argument*/field/property/role*/messages/schema/grammar/image/tool* | content part/type
         | function call/response | system/assistant/user message/prompt/turn
       + invalid/illegal/malformed/missing/unknown/unrecognized/unsupported/duplicate/must/require*/parsing
         | not support*/allowed/permitted/valid/found/parse | to parse/decode`,
      "failed to parse input/output | parse the output | jinja | prompt/chat template | raise exception",
      "item with id | previous response … not found | found that support/can | input is not supported",
      "no tool call*/output | no user query",
      "参数 + 错误/无效/非法/不能为空/有误",
    ],
  },
  // With these two, it is the provider's gateway that has lost its connection.
  { reason: "overloaded", when: among(502, 503) },
  // What the system or the HTTP library calls it, which a proxy may pass on under any status.
  {
    reason: "timeout",
    says: [
      "econn*/enetunreach/ehostunreach/epipe/enotfound/etimedout/getaddrinfo/terminated | eai again | und/net err",
      "dial tcp | no such host | fetch failed | socket hang up | stream disconnected/closed/ended before",
    ],
    unless: ["image*/download*"],
  },
  {
    reason: "timeout",
    when: notRefused,
    says: [
      `socket/websocket/connection/stream/peer/network/transport/tls/ssl/handshake/side/body
       + close*/reset/refused/ended/lost/interrupt*/abort*/cancel*/dropped/stall*/broke*/incomplete`,
      "connect*/network/socket/read/transport/protocol/tls/ssl/handshake/dns/proxy/stream error/fail*",
      "to/not connect/reach/establish | no connection",
      "unreachable/disconnected/premature*/eof/certificate/goaway | server closed | ended without | broken pipe",
      "name resolution | h2 protocol",
      "load failed | failed to fetch | error sending request | reading/decoding/read … body/stream",
      "payload is not completed | not get a response",
      "operation/request was aborted/cancel* | context cancel* | unexpected end of | incomplete chunked/json/read",
      "连接 + 失败/错误/中断/断开/重置/关闭",
    ],
  },

  // Hints, for when there is no status to fall back on.
  {
    reason: "auth",
    when: noStatus,
    says: [
      "access … denied | forbidden | not authorized/eligible | no/insufficient/have permission*",
      "verify your account | 无权/没有权限/权限不足",
    ],
    unless: ["extra forbidden"],
  },
  {
    reason: "empty_reply",
    when: noStatus,
    says: ["empty response/reply/completion | response is/was empty | no/any content/choices/assistant"],
  },
  {
    reason: "overloaded",
    when: noStatus,
    says: [
      "server/service/system/engine/backend/upstream/internal/inference/generation error/exception/fail*/unavailable",
      "bad gateway | no healthy",
      "temporarily/currently unavailable | unexpected/unknown error | something went wrong | finish reason error",
      "unable to process your request",
      "model is loading | loading model | currently loading | scaling/warming/starting up",
      "failed to generate/initialize/process/start",
      "内部/服务/系统/网络/上游/推理 + 错误/异常/不可用/失败/故障",
    ],
  },
  { reason: "rate_limit", when: noStatus, says: ["limit … reached/exceeded | 上限"] },
  {
    reason: "invalid_request",
    when: noStatus,
    says: [
      "invalid/illegal/malformed/missing/unknown/unrecognized/unsupported/duplicate",
      "incorrect/improperly/must/require*/expected/unexpected/validation/deserialize/deprecated",
      "not support*/allowed/permitted/valid/enabled/be | should be/have | only support* | out of range",
      "extra inputs/fields | at most/least | too long/large/many/short | exceeds",
      "signature/image/schema | cache control | max tokens | tool use/call*/result/choice | function call/response",
      "参数/格式/不支持/不能为空",
    ],
  },
  {
    reason: "overloaded",
    when: noStatus,
    says: [
      "try … again | retry/unavailable/temporar* | api/returned error | request failed | error occurred | 稍后/重试",
    ],
  },
];
