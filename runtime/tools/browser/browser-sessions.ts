// Gives each session a browser context for as long as it is in use, and takes its calls one at a time.

import { timeout } from "../../async/timeout.ts";
import type { BrowserSettings } from "../../config/browser.ts";
import { privateAccessOf } from "../../config/web.ts";
import type { ToolResult } from "../tool.ts";
import type { BrowserParams } from "./browser-params.ts";
import { type GuardedContext, openGuardedContext } from "./guarded-context.ts";
import { Tabs } from "./tabs.ts";

const MAX_SESSIONS = 16;
const IDLE_MS = 600_000;
/** A call may start the browser, load a page and read it, and each step has the timeout to itself. */
const STEPS = 3;

interface Browsing {
  readonly tabs: Tabs;
  readonly guarded: Promise<GuardedContext>;
  readonly idle: NodeJS.Timeout;
}

export function createBrowserSessions(settings: BrowserSettings) {
  const sessions = new Map<string, Browsing>();
  const queues = new Map<string, Promise<unknown>>();
  const closings = new Set<Promise<void>>();

  function begin(key: string, sandboxed: boolean): Browsing {
    if (sessions.size >= MAX_SESSIONS) throw new Error(`${MAX_SESSIONS} other chats are using the browser. Try later.`);
    const tabs = new Tabs();
    const access = privateAccessOf(settings.ssrfPolicy);
    const guarded = openGuardedContext(settings, { sandboxed, access, onFailure: (reason) => tabs.note(reason) });
    const session = { tabs, guarded, idle: setTimeout(() => end(key), IDLE_MS).unref() };
    const ended = () => {
      if (sessions.get(key) === session) end(key);
    };
    guarded.then(({ context }) => context.on("page", (page) => tabs.adopt(page)).once("close", ended), ended);
    sessions.set(key, session);
    return session;
  }

  function end(key: string) {
    const session = sessions.get(key);
    if (!session) return;
    sessions.delete(key);
    clearTimeout(session.idle);
    const closing = session.guarded.then(
      ({ close }) => close(),
      () => {},
    );
    closings.add(closing);
    void closing.then(() => closings.delete(closing));
  }

  async function call(key: string, sandboxed: boolean, params: BrowserParams, signal: AbortSignal) {
    signal.throwIfAborted();
    const { tabs, guarded, idle } = sessions.get(key) ?? begin(key, sandboxed);
    idle.refresh();
    let settled = false;
    const work = guarded.then(({ context }) => tabs.perform(context, params)).finally(() => (settled = true));
    try {
      return await timeout(work, { ms: settings.timeoutSeconds * 1000 * STEPS, signal, ref: true });
    } finally {
      // Closing is what stops a hung page, or a click that would otherwise land after the run was aborted.
      if (!settled || !tabs.count) end(key);
    }
  }

  return {
    perform(key: string, sandboxed: boolean, params: BrowserParams, signal: AbortSignal): Promise<ToolResult> {
      const result = (queues.get(key) ?? Promise.resolve()).then(() => call(key, sandboxed, params, signal));
      const last: Promise<unknown> = result.catch(() => {}).then(() => queues.get(key) === last && queues.delete(key));
      queues.set(key, last);
      return result;
    },

    async close(key?: string) {
      for (const each of key === undefined ? [...sessions.keys()] : [key]) end(each);
      await Promise.all(closings);
    },
  };
}
