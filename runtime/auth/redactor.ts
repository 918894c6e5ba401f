import type { Config } from "../config/schema.ts";

/** Stand-ins such as `none`, `ollama` or `EMPTY`. Replacing them would only garble text. */
const PLACEHOLDER = /^([a-z]{0,11}|.{0,3}|<\w+>)$/i;

/** Of a setting, header or variable. It goes by the last word, so `maxTokensField` and `KEY_FILE` are none. */
const SECRET_NAME =
  /(auth|authorization|keys?|token|secret|pass|password|cookie|credentials?)([-_]\d+)?$|^(access|refresh)$/i;
const URL_PASSWORD = /^[\w+]+:\/\/[^/@:]*:([^/]+)@/;

/** Remembers every secret that it is shown, since a replaced key may still be quoted by a call under way. */
export class Redactor {
  #longestFirst: string[] = [];

  constructor(config: Config) {
    this.learn(secretsIn(config));
  }

  learn(secrets: readonly string[]): void {
    const all = new Set([...this.#longestFirst, ...secrets.filter((secret) => !PLACEHOLDER.test(secret))]);
    this.#longestFirst = [...all].sort((a, b) => b.length - a.length);
  }

  redact(text: string): string {
    return this.#longestFirst.reduce((rest, secret) => rest.replaceAll(secret, "[redacted]"), text);
  }
}

/** Every string under a secret's name, and the password of every URL, wherever they stand in the configuration. */
function secretsIn(value: unknown, name = ""): string[] {
  if (typeof value === "object" && value !== null) {
    return Object.entries(value).flatMap(([key, inner]) => secretsIn(inner, Array.isArray(value) ? name : key));
  }
  if (typeof value !== "string") return [];
  if (SECRET_NAME.test(name)) return [value.replace(/^(Bearer|Basic) /i, "").trim()];
  return URL_PASSWORD.exec(value)?.slice(1) ?? [];
}
