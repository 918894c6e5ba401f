// Keeps requests that a model or a chat user chose away from this machine and its network.
import { lookup } from "node:dns";
import { isIP, type LookupFunction } from "node:net";
import ipaddr from "ipaddr.js";
import { ReactorError } from "../config/error.ts";

/** `true` allows every private address; a list allows those of its hosts, each `host` or `host:port`. */
export type PrivateAccess = boolean | readonly string[];

const NAT64 = ipaddr.IPv6.parseCIDR("64:ff9b::/96");
const GLOBAL_UNICAST = ipaddr.IPv6.parseCIDR("2000::/3");

/** True only for an address that is routed on the internet. One that wraps an IPv4 address is judged by that. */
export function isPublicAddress(text: string): boolean {
  if (!ipaddr.isValid(text)) return false;
  const address = ipaddr.process(text);
  if (address instanceof ipaddr.IPv4) return address.range() === "unicast";
  if (address.match(NAT64)) return isPublicAddress(address.toByteArray().slice(12).join("."));
  return address.match(GLOBAL_UNICAST) && address.range() === "unicast";
}

/** Parsing also turns every spelling of an address (`0x7f.1`, `2130706433`) into the usual one. */
export function parseWebUrl(text: string, base?: URL): URL {
  const url = URL.canParse(text, base?.href) ? new URL(text, base) : undefined;
  if (url?.protocol === "http:" || url?.protocol === "https:") return url;
  throw new ReactorError("bad_url", `Expected an http or https URL, not ${JSON.stringify(text.slice(0, 200))}.`);
}

/** Where a socket for this URL goes. */
export function endpointOf(url: URL): { host: string; port: number } {
  const port = Number(url.port || (url.protocol === "https:" ? 443 : 80));
  return { host: url.hostname.replace(/^\[|\]$/g, ""), port };
}

function isAllowed(url: URL, access: PrivateAccess): boolean {
  if (typeof access === "boolean") return access;
  const names = [url.hostname, `${url.hostname}:${endpointOf(url).port}`];
  return access.some((entry) => names.includes(entry.toLowerCase()));
}

function refusal(url: URL) {
  return new ReactorError("private_address", `Refused: ${url.host} is a private address.`);
}

/**
 * Throws for a private literal address, for which Node looks nothing up. Otherwise gives the `lookup` to connect with:
 * it checks the very answers that the socket will use, so a name cannot change its address after the check.
 */
export function guardedLookup(url: URL, access: PrivateAccess): LookupFunction {
  if (isAllowed(url, access)) return lookup;
  const { host } = endpointOf(url);
  if (isIP(host) && !isPublicAddress(host)) throw refusal(url);
  return (name, options, done) =>
    lookup(name, options, (error, answer, family) => {
      if (error) return done(error, answer, family);
      const addresses = typeof answer === "string" ? [answer] : answer.map(({ address }) => address);
      done(addresses.every(isPublicAddress) ? null : refusal(url), answer, family);
    });
}
