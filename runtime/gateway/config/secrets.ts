import { showPath } from "../../config/problem.ts";
import { isRecord } from "../../config/values.ts";

export const HIDDEN = "[hidden]";

/** Dotted paths, with no list indexes, under which any value may be a secret. */
const SECRET_PLACES = /^auth\.profiles$|(^|\.)(env|headers)$|^mcp\.servers\..+\.args$/;
const SECRET_NAMES = /(token|secret|password|key)$/i;
/** A host's channel has keys of its own, which could hold anything. */
const HOSTS_OWN =
  /^channels\.(?!(telegram|discord|slack|whatsapp|feishu)\.)[^.]+\.(?!(enabled|allowFrom|owners|groups|(dm|group)Policy|groupAllowFrom|requireMention|(dmH|h)istoryLimit)\b)/;
/** An address with a user, a query or a path that is more than an API's version can carry a credential. */
const PLAIN_ADDRESS = /^https?:\/\/[\w.:[\]-]+(\/api)?(\/v\d[\w.]*)?\/?$/;
const REFERENCE = /^\$\{\w+\}$/;

/**
 * A configuration as it was written, fit for a model to read. `${NAME}` is shown, as it is not the secret itself. What
 * is under an `ignored` key is hidden, since nothing is known of it.
 */
export function withoutSecrets(written: unknown, ignored: readonly string[]): unknown {
  function visit(value: unknown, path: readonly (string | number)[]): unknown {
    if (typeof value === "string" && REFERENCE.test(value)) return value;
    const dotted = path.filter((step) => typeof step === "string").join(".");
    if (SECRET_PLACES.test(dotted) || HOSTS_OWN.test(dotted) || ignored.includes(showPath(path))) return HIDDEN;
    if (Array.isArray(value)) return value.map((item, index) => visit(item, [...path, index]));
    if (isRecord(value)) {
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, visit(item, [...path, key])]));
    }
    if (typeof value !== "string") return value;
    return SECRET_NAMES.test(dotted) || (/(url|root)$/i.test(dotted) && !PLAIN_ADDRESS.test(value)) ? HIDDEN : value;
  }
  return visit(written, []);
}
