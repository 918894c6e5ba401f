// A pi session for the host's extensions. It picks up nothing by itself: no settings, keys, prompts or code from the
// workspace or pi's home.
import type { Agent } from "@mariozechner/pi-agent-core";
import {
  type AgentSession,
  AuthStorage,
  createAgentSession,
  type LoadExtensionsResult,
  ModelRegistry,
  type ResourceLoader,
  type SessionEntry,
  SessionManager,
  SettingsManager,
} from "@mariozechner/pi-coding-agent";
import type { ModelSpec } from "../models/model.ts";
import type { Entry, EntryBody } from "../stores/transcript.ts";
import { bindExtensions, type ExtensionHooks } from "./extension-hooks.ts";
import { type ExtensionOptions, loadExtensions } from "./extensions.ts";
import { toPiModel } from "./model-call.ts";

/** Our transcript, as far as pi and its extensions may know it. */
export interface Mirrored {
  readonly sessionId: string;
  entries(): readonly Entry[];
  append(body: EntryBody): void;
}

export interface PiSessionOptions extends ExtensionOptions {
  readonly model: ModelSpec;
  readonly transcript: Mirrored;
  warn(text: string): void;
}

export async function openPiSession(options: PiSessionOptions): Promise<{ agent: Agent; hooks: ExtensionHooks }> {
  const { cwd, model, transcript, warn } = options;
  const extensions = await loadExtensions(options, quietSettings());
  // Each call is handed its key, so the registry holds none. It is not shared, because an extension could change it.
  const modelRegistry = ModelRegistry.inMemory(AuthStorage.inMemory());
  const sessionManager = SessionManager.inMemory(cwd);
  const { session } = await createAgentSession({
    cwd,
    model: toPiModel(model),
    noTools: "all",
    modelRegistry,
    authStorage: modelRegistry.authStorage,
    sessionManager,
    settingsManager: quietSettings(),
    resourceLoader: emptyLoader(extensions),
  });
  mirror(sessionManager, transcript);
  confine(session);
  // pi would clone the whole history before every call. The attempt runs the `context` hook itself if there is one.
  session.agent.transformContext = undefined;
  return { agent: session.agent, hooks: await bindExtensions(session, warn) };
}

function refuseCall(): never {
  throw new Error("An extension cannot call the model. Have the host call session.send() or session.compact().");
}

/** pi would serve these with model calls of its own, past the inbox and the chart and with the environment's key. */
function confine(session: AgentSession): void {
  Object.assign(session, {
    sendUserMessage: async () => refuseCall(),
    compact: async () => refuseCall(),
    async sendCustomMessage({ customType, content, display, details }) {
      session.sessionManager.appendCustomMessageEntry(customType, content, display, details);
    },
  } satisfies Partial<AgentSession>);
}

/** The chart owns every retry and all compaction. */
function quietSettings(): SettingsManager {
  return SettingsManager.inMemory({
    retry: { enabled: false, provider: { maxRetries: 0 } },
    compaction: { enabled: false },
    enableInstallTelemetry: false,
    transport: "sse",
  });
}

function emptyLoader(extensions: LoadExtensionsResult): ResourceLoader {
  return {
    getExtensions: () => extensions,
    getSkills: () => ({ skills: [], diagnostics: [] }),
    getPrompts: () => ({ prompts: [], diagnostics: [] }),
    getThemes: () => ({ themes: [], diagnostics: [] }),
    getAgentsFiles: () => ({ agentsFiles: [] }),
    // Never sent: it only keeps pi from building and holding a prompt of its own.
    getSystemPrompt: () => "-",
    getAppendSystemPrompt: () => [],
    extendResources: () => {},
    reload: async () => {},
  };
}

/** Turns pi's manager into a view of our transcript. Messages are ours to store; an extension's entries come to us. */
function mirror(manager: SessionManager, transcript: Mirrored): void {
  const entries = () => [...transcript.entries()] as SessionEntry[];
  const leafId = () => transcript.entries().at(-1)?.id ?? "";
  const store = (body: EntryBody) => {
    transcript.append(body);
    return leafId();
  };
  Object.assign(manager, {
    getSessionId: () => transcript.sessionId,
    getEntries: entries,
    getBranch: entries,
    getEntry: (id) => entries().find((entry) => entry.id === id),
    getLeafId: leafId,
    getLeafEntry: () => entries().at(-1),
    appendMessage: leafId,
    appendCustomEntry: (customType, data) => store({ type: "custom", customType, data }),
    appendCustomMessageEntry: (customType, content, display, details) =>
      store({ type: "custom_message", customType, content, display, details }),
  } satisfies Partial<SessionManager>);
}
