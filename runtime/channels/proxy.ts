// `http.setGlobalProxyFromEnv` reaches `fetch` and Node's global agents, but not an SDK that opens its own sockets.
import http from "node:http";
import https from "node:https";

/** The agent through which the host sends requests to such an address, if it has set a proxy. */
export function proxyAgentFor(url: string): http.Agent | undefined {
  const { globalAgent } = /^(https|wss):/i.test(url) ? https : http;
  return (globalAgent as https.Agent).options.proxyEnv ? globalAgent : undefined;
}
