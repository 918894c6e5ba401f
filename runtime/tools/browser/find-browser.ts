import { accessSync, constants, statSync } from "node:fs";
import { basename, delimiter, isAbsolute, join } from "node:path";
import type { BrowserSettings } from "../../config/browser.ts";
import { expandHome } from "../../config/state-dir.ts";

const PROGRAMS = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];
const MAC_APPS = ["Chromium", "Google Chrome"].map((name) => `/Applications/${name}.app/Contents/MacOS/${name}`);

/** A configured program that is not there is still given, so that starting it fails with its name. */
export function findChromium({ executablePath }: BrowserSettings): string | undefined {
  if (!executablePath) return [...PROGRAMS.flatMap(placesOnPath), ...MAC_APPS].find(isProgram);
  const isBare = basename(executablePath) === executablePath;
  return (isBare && placesOnPath(executablePath).find(isProgram)) || expandHome(executablePath);
}

function placesOnPath(name: string): string[] {
  const folders = (process.env.PATH ?? "").split(delimiter).filter(isAbsolute);
  return folders.map((folder) => join(folder, name));
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** The running browser that a session is to use, if any. */
export function bridgeFor(settings: BrowserSettings, sandboxed: boolean): string | undefined {
  return (sandboxed && settings.bridgeUrl) || settings.cdpUrl;
}

const available = new WeakMap<BrowserSettings, boolean>();

/** Looks at the disk once, however many agents there are. */
export function hasBrowser(settings: BrowserSettings): boolean {
  const found =
    available.get(settings) ?? Boolean(settings.enabled && (bridgeFor(settings, true) ?? findChromium(settings)));
  available.set(settings, found);
  return found;
}
