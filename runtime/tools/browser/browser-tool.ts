import type { BrowserSettings } from "../../config/browser.ts";
import type { BuiltinTool } from "../tool.ts";
import { type BrowserParams, browserArguments, browserParameters } from "./browser-params.ts";
import type { createBrowserSessions } from "./browser-sessions.ts";
import { hasBrowser } from "./find-browser.ts";

/** Undefined if it is turned off, or there is neither a Chromium nor a bridge. */
export function browserTool(settings: BrowserSettings): BuiltinTool<BrowserParams> | undefined {
  if (!hasBrowser(settings)) return undefined;
  let sessions: Promise<ReturnType<typeof createBrowserSessions>> | undefined;
  return {
    name: "browser",
    description:
      "Drive a web browser, for pages that need JavaScript or interaction. " +
      "open and act return a snapshot, whose refs the next act uses.",
    parameters: browserParameters,
    prepareArguments: browserArguments,
    async execute(_id, params, signal, _onUpdate, { origin, workspace }) {
      sessions ??= import("./browser-sessions.ts").then((module) => module.createBrowserSessions(settings));
      return (await sessions).perform(origin.sessionKey, workspace.sandboxed, params, signal);
    },
    close: async (sessionKey) => (await sessions)?.close(sessionKey),
  };
}
