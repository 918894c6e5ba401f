// Loads the host's pi extensions. Each session has its own: a set that two sessions share writes into the wrong one.
import { isAbsolute, join } from "node:path";
import {
  DefaultResourceLoader,
  type ExtensionFactory,
  type LoadExtensionsResult,
  SettingsManager,
} from "@earendil-works/pi-coding-agent";
import { timeout } from "../async/timeout.ts";
import { messageOf, ReactorError } from "../config/error.ts";
import { contains, realPathOf } from "../sandbox/paths.ts";
import type { Extension } from "./extension-api.ts";
import { limitHandlers } from "./extension-limits.ts";

export interface ExtensionOptions {
  readonly extensions: readonly Extension[];
  /** The real path of the session's workspace. */
  readonly cwd: string;
  readonly stateDir: string;
  /** For loading, and for each call of a hook. */
  readonly timeoutMs: number;
}

/** Rejects unless all of them load: one that is missing may be the one that guards the tools. */
export async function loadExtensions(options: ExtensionOptions): Promise<LoadExtensionsResult> {
  const { extensions, cwd, stateDir, timeoutMs } = options;
  const paths = extensions.filter((extension) => typeof extension === "string");
  for (const path of paths) await checkPath(path, cwd);
  const loader = new DefaultResourceLoader({
    // pi's loader looks for settings and packages in the folders that it is given, so the workspace is not one.
    cwd: stateDir,
    agentDir: join(stateDir, "no-pi-settings"),
    settingsManager: SettingsManager.inMemory(),
    noExtensions: true,
    noSkills: true,
    noPromptTemplates: true,
    noThemes: true,
    noContextFiles: true,
    systemPrompt: "",
    appendSystemPrompt: [],
    additionalExtensionPaths: paths,
    extensionFactories: extensions.filter((extension) => typeof extension !== "string") as ExtensionFactory[],
  });
  await timeout(loader.reload(), { ms: timeoutMs }).catch((error) => {
    throw new ReactorError("extension", `The extensions did not load: ${messageOf(error)}`);
  });
  const loaded = loader.getExtensions();
  const [fault] = loaded.errors;
  if (fault) throw notLoaded(fault.path, fault.error);
  for (const extension of loaded.extensions) extension.handlers = limitHandlers(extension, timeoutMs);
  return loaded;
}

async function checkPath(path: string, workspace: string): Promise<void> {
  // pi would take anything else for a package to install.
  if (!isAbsolute(path)) throw notLoaded(path, "its path must be absolute.");
  if (contains(workspace, await realPathOf(path))) {
    throw notLoaded(path, "it is in the workspace, where the model could rewrite it. Move it out.");
  }
}

function notLoaded(path: string, why: string): ReactorError {
  return new ReactorError("extension", `The extension ${path} did not load: ${why}`);
}
