// The command owns its process, so it may set the proxy for all of it. The library never does: that is up to its host.
import { ReactorError } from "../config/error.ts";

const VARIABLES = ["http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY"];

/** Sends all HTTP through the proxy that the environment names, except to what `NO_PROXY` lists. */
export function useProxyFromEnvironment(): void {
  const proxies = VARIABLES.flatMap((name) => {
    const value = process.env[name]?.trim();
    return value ? [[name, proxyUrl(name, value)]] : [];
  });
  if (proxies.length === 0) return;
  const { NO_PROXY, no_proxy } = process.env;
  process.getBuiltinModule("node:http").setGlobalProxyFromEnv({ ...Object.fromEntries(proxies), NO_PROXY, no_proxy });
}

/** Like curl, it takes `host:port` for an HTTP proxy. The value is not repeated, since it may hold a password. */
function proxyUrl(name: string, value: string): string {
  const url = value.includes("://") ? value : `http://${value}`;
  if (/^https?:$/.test(URL.parse(url)?.protocol ?? "")) return url;
  throw new ReactorError("invalid_config", `${name} must name an HTTP proxy, such as http://proxy.example.com:8080.`);
}
