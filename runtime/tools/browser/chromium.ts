// One browser for all sessions and agents, started when the first needs it and closed when the last lets go.
import type { ChildProcess } from "node:child_process";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import type { Socket } from "node:net";
import type { Browser } from "playwright-core";
import type { BrowserSettings } from "../../config/browser.ts";
import { loadOptional } from "../../config/optional-package.ts";
import { findChromium } from "./find-browser.ts";

// Pages reach the network through a proxy on loopback. These close the ways round it, Chromium's own calls home too.
const SWITCHES = [
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  "--disable-background-networking",
  "--disable-quic",
  // Or it would describe each form to Google, through the page's own proxy.
  "--autofill-server-url=about:blank",
  "--webrtc-ip-handling-policy=disable_non_proxied_udp",
  "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
];

const HARMLESS_VARIABLES = /^(PATH|HOME|TMPDIR|TEMP|TZ|LANG|LC_\w+|XDG_\w+|(WAYLAND_)?DISPLAY|XAUTHORITY|SYSTEMROOT)$/i;

interface Shared {
  readonly browser: Promise<Browser>;
  users: number;
}

const running = new WeakMap<BrowserSettings, Map<string | undefined, Shared>>();

/** The browser at `bridge`, or else our own. Call `release` once. */
export async function borrowBrowser(settings: BrowserSettings, bridge: string | undefined) {
  const browsers = running.get(settings) ?? new Map<string | undefined, Shared>();
  running.set(settings, browsers);
  const known = browsers.get(bridge);
  const shared = known ?? { browser: start(settings, bridge), users: 0 };
  const forget = () => {
    if (browsers.get(bridge) === shared) browsers.delete(bridge);
  };
  if (!known) {
    browsers.set(bridge, shared);
    shared.browser.then((browser) => browser.once("disconnected", forget), forget);
  }

  shared.users++;
  const browser = await shared.browser;
  return {
    browser,
    async release() {
      if (--shared.users > 0) return;
      forget();
      // For a bridge, this only disconnects.
      await browser.close();
    },
  };
}

async function start(settings: BrowserSettings, bridge: string | undefined): Promise<Browser> {
  const { chromium } = await loadOptional("playwright-core", "The browser", () => import("playwright-core"));
  const timeout = settings.timeoutSeconds * 1000;
  if (bridge) {
    // Playwright's own message repeats the URL, which may hold a token.
    return chromium.connectOverCDP(bridge, { timeout }).catch(() => {
      throw new Error(`No browser answers at ${new URL(bridge).host}. Check browser.cdpUrl and browser.bridgeUrl.`);
    });
  }

  const executablePath = findChromium(settings);
  if (!executablePath) throw new Error("No Chromium was found. Install it, or set browser.executablePath.");
  return withoutHoldingProcess(executablePath, () =>
    chromium.launch({
      executablePath,
      timeout,
      args: SWITCHES,
      headless: settings.headless,
      // Chromium's sandbox refuses to run as root.
      chromiumSandbox: !settings.noSandbox && process.getuid?.() !== 0,
      env: Object.fromEntries(Object.entries(process.env).filter(([name]) => HARMLESS_VARIABLES.test(name))),
      // Signals are the host's. Chromium ends by itself when its pipe closes.
      handleSIGHUP: false,
      handleSIGINT: false,
      handleSIGTERM: false,
    }),
  );
}

/** An idle browser must not keep the host alive. Playwright hides the process that it spawns; Node announces it. */
async function withoutHoldingProcess(program: string, launch: () => Promise<Browser>): Promise<Browser> {
  const children: ChildProcess[] = [];
  const collect = (message: unknown) => children.push((message as { process: ChildProcess }).process);
  subscribe("child_process", collect);
  const browser = await launch().finally(() => unsubscribe("child_process", collect));
  for (const child of children.filter(({ spawnfile }) => spawnfile === program)) {
    child.unref();
    for (const pipe of child.stdio) (pipe as Socket | null)?.unref();
  }
  return browser;
}
