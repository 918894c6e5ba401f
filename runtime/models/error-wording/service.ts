// Nothing is wrong with the request or the key: the provider is full or broken, or the way to it is.
import { anyOf, inOrder, near } from "./phrase.ts";

const SERVER = /\b(server|service|system|engine|model|backend|upstream|provider|worker|runner|endpoint|gateway)s?\b/;

/** Said under any status, 429 and 400 among them. */
export const BUSY = anyOf(
  /overload|were receiving too many|too many connections|temporarily limiting/,
  /degraded (function|state)|is degraded|circuit breaker|maintenance/,
  /\b(high|heavy|peak) (demand|load|traffic)|(queue|pool) (is )?(full|exhausted|exceeded)/,
  /\b(at|over|no|out of|insufficient) (\w{1,9} )?capacity/,
  /capacity (\w{1,12} )?(exceeded|exhausted|constraint|limit|reached)/,
  inOrder(anyOf(SERVER, /\bslots?\b/), /\b(busy|saturated|congested)\b/, 20),
  // A reseller or cluster with nobody free to take the call.
  /\bno (\w{1,9} ){0,2}(instances?|workers?|backends?|servers?|slots?|replicas?|accounts|data centers)\b/,
  /no auth available|model (is )?not ready/,
  inOrder(/\b(server|service|upstream|provider|endpoint)\b/, /(is|temporarily|currently) unavailable(?! (for|in))/, 12),
  /访问量过大|负载(已饱和|较高|过高)|繁忙|过载|拥挤|维护中|资源不足|(无|没有)可用的?账/,
);

/** A local server's own troubles, which it may word as a lost connection or a bad request. */
export const CRASHED = anyOf(
  inOrder(SERVER, /\b(crashed|died|is dead|panic|(process|has) (has )?(terminated|exited)|unexpectedly stopped)/, 20),
  /out of memory|more system memory|(failed|unable) to allocate/,
  /(insufficient|not enough) (\w{1,9} )?(memory|resources)/,
  /while running the model|do load request|(cuda|compute|prediction)[ -]error|engine (core|dead)|segmentation fault/,
);

export const TIMED_OUT = anyOf(
  /timed?[ -]?out|deadline (exceeded|expired)|t(ook|aking) too long|time limit|max(imum)? duration|超时/,
  /(no (response|data|output|activity|chunks?|events?)|respond|idle)\b.{0,30}(within|after|for) \d/,
);

/** What the system or the HTTP library calls it, which a proxy may pass on under any status. */
export const SOCKET_ERROR = anyOf(
  /\be(conn|net|host)(reset|refused|aborted|unreach|down)\b|\be(pipe|notfound|ai again|timedout)\b|\bund err|net::err/,
  /getaddrinfo|dial tcp|no such host|fetch failed|socket hang up/,
  /(^|[-:{] ?)terminated\W{0,3}$|stream (disconnected|closed|ended) before(?! completion:)/,
);

const LINK = /socket|\b(connection|stream|peer|network|transport|tls|ssl|handshake|dns|side|body)\b/;
const CUT =
  /\b(closed?|reset|refused|ended|lost|hang up|disconnect|interrupt|terminat|abort|cancel|dropped|stall|broke|incomplete)/;

export const CONNECTION_LOST = anyOf(
  near(LINK, CUT, 30),
  /(connect(ion)?|network|socket|read|transport|protocol|tls|ssl|handshake|dns|proxy|\bstream) (error|fail)/,
  /(unable to|cannot|cant|could not|couldnt|failed to|not) (connect|reach|establish)|no connection|unreachable/,
  /^load failed|payload is not completed|failed to fetch|error sending request/,
  /(error|failed) (reading|decoding|to read) .{0,20}(body|stream|connection)/,
  /\b(terminated|disconnected)\b|server closed|premature|ended without/,
  /not get a response|(operation|request) was (aborted|cancel)/,
  /unexpected end of (json|stream|file)|incomplete (chunked|json segment|read)|context cancell?ed|broken pipe/,
  /\beof\b|name resolution|certificate|goaway|stream id \d|rst stream|\bh(ttp\/?)?2 protocol/,
  inOrder(/连接/, /失败|错误|中断|断开|重置|关闭/, 6),
);

/** What checks the key, the bill or the content is itself down, which says nothing of them. */
export const CHECKER_DOWN = anyOf(
  inOrder(
    /\b(auth\w{0,10}|billing|quota|moderation|filter\w{0,3}) (service|server|system)/,
    /unavailable|down|error/,
    20,
  ),
  /database (\w{1,10} )?(error|timeout|unavailable)|数据库/,
);

/** The provider owns up to it, so it counts for more than the stream that broke with it. */
export const OWN_FAULT = anyOf(
  /(error|problem) (occurred )?((while|during) processing|processing your request)/,
  /(server|system) (had|encountered) an|on our (end|side)/,
  /nil pointer|is not a function|has no attribute|positional argument|index out of range|cannot read propert/,
);

/** Not a gateway's "provider returned error" or "upstream request failed", which it puts before any error. */
export const SERVER_FAULT = anyOf(
  inOrder(
    anyOf(SERVER, /\b(internal|inference|generation)\b/),
    /\b((?<!returned )error|exception|(?<!request )fail|unavailable|is down)/,
    12,
  ),
  /bad gateway|no healthy|(temporarily|currently) unavailable|unable to process your request|unknown error, \d/,
  /model is loading|loading model|currently loading|(scal|warm|start)ing up|upstream connect/,
  /finish reason:? error|(unexpected|unknown) error/,
  /something went wrong|failed to (generate|initiali[sz]e|process|start)/,
  inOrder(/内部|服务|系统|网络|上游|推理/, /错误|异常|不可用|失败|故障/, 6),
);

export const TRY_LATER =
  /try (\w{1,9} ){0,2}again|retry|\bapi error\b|unavailable|temporar|returned error|request failed|稍后|重试/;

export const SAID_NOTHING = anyOf(
  /empty (response|reply|completion)|response (is|was) empty/,
  /(returned no|contained no|not (provide|return) any) (content|choices|assistant)/,
);
