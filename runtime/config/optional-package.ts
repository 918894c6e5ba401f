import { codeOf, ReactorError } from "./error.ts";

/** Loads an optional peer on first use: `loadOptional("grammy", "The Telegram channel", () => import("grammy"))`. */
export async function loadOptional<T>(install: string, feature: string, load: () => Promise<T>): Promise<T> {
  try {
    return await load();
  } catch (cause) {
    if (codeOf(cause) !== "ERR_MODULE_NOT_FOUND") throw cause;
    throw new ReactorError("missing_package", `${feature} needs a package. Run: npm install ${install}`, { cause });
  }
}
