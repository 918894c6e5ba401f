import type { BrowserContext } from "playwright-core";
import { timeout } from "../../async/timeout.ts";
import type { BrowserSettings } from "../../config/browser.ts";
import type { PrivateAccess } from "../../net/address-guard.ts";
import { borrowBrowser } from "./chromium.ts";
import { bridgeFor } from "./find-browser.ts";
import { startGuardProxy } from "./guard-proxy.ts";

/** Cookies, storage and tabs that nobody else shares. */
export interface GuardedContext {
  readonly context: BrowserContext;
  /** Never rejects, and may be called again. */
  close(): Promise<void>;
}

interface Options {
  readonly sandboxed: boolean;
  readonly access: PrivateAccess;
  onFailure(reason: string): void;
}

const CLOSE_TIMEOUT_MS = 10_000;

export async function openGuardedContext(settings: BrowserSettings, options: Options): Promise<GuardedContext> {
  const cleanups: (() => Promise<void>)[] = [];
  async function cleanUp() {
    // Every step has its turn: a browser that crashed or hangs still leaves a proxy to close.
    for (const cleanup of cleanups.reverse())
      await timeout(cleanup(), { ms: CLOSE_TIMEOUT_MS, ref: true }).catch(() => {});
  }

  try {
    const bridge = bridgeFor(settings, options.sandboxed);
    // A browser on another machine cannot reach our proxy, so it loads pages only if there is nothing to guard.
    const unguarded = bridge && options.access === true;
    const proxy = unguarded ? undefined : await startGuardProxy(options.access, options.onFailure);
    if (proxy) cleanups.push(proxy.close);
    const { browser, release } = await borrowBrowser(settings, bridge);
    cleanups.push(release);
    const context = await browser.newContext({ proxy: proxy?.settings, acceptDownloads: false });
    cleanups.push(() => context.close());
    context.setDefaultTimeout(settings.timeoutSeconds * 1000);
    let closing: Promise<void> | undefined;
    return { context, close: () => (closing ??= cleanUp()) };
  } catch (error) {
    await cleanUp();
    throw error;
  }
}
