// What `pi` and `ctx` do for the host's extensions. pi's own session would call models, compact and choose tools past
// the chart, so the extensions run without one. Nothing is picked up from the workspace or from pi's home.
import type { Agent } from "@earendil-works/pi-agent-core";
import { InMemoryCredentialStore } from "@earendil-works/pi-ai";
import {
  createSyntheticSourceInfo,
  ExtensionRunner,
  ModelRegistry,
  ModelRuntime,
  type SessionEntry,
  SessionManager,
} from "@earendil-works/pi-coding-agent";
import type { ModelSpec } from "../models/model.ts";
import type { Entry, EntryBody } from "../stores/transcript.ts";
import { bindExtensions, type ExtensionHooks } from "./extension-hooks.ts";
import { type ExtensionOptions, loadExtensions } from "./extensions.ts";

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

const NO_MODEL_CALLS = "An extension cannot call the model. Have the host call session.send() or session.compact().";
const NO_TOOL_CALLS = "A tool cannot call other tools here, since each call is stored and approved before it runs.";

export async function openExtensions(agent: Agent, options: PiSessionOptions): Promise<ExtensionHooks> {
  const { cwd, transcript, warn } = options;
  const { extensions, runtime } = await loadExtensions(options);
  const runner = new ExtensionRunner(extensions, runtime, cwd, mirror(cwd, transcript), await readOnlyRegistry());
  const { state } = agent;
  const ignore = () => {};
  runner.bindCore(
    {
      appendEntry: (customType, data) => transcript.append({ type: "custom", customType, data }),
      sendMessage: ({ customType, content, display, details }) =>
        transcript.append({ type: "custom_message", customType, content, display, details }),
      sendUserMessage: () => warn(NO_MODEL_CALLS),
      getActiveTools: () => state.tools.map(({ name }) => name),
      getAllTools: () =>
        state.tools.map(({ name, description, parameters }) => {
          const sourceInfo = createSyntheticSourceInfo(`<sdk:${name}>`, { source: "sdk" });
          return { name, description, parameters, exposure: "direct", sourceInfo };
        }),
      getThinkingLevel: () => state.thinkingLevel,
      getSettings: () => ({}),
      getCommands: () => [],
      getSessionName: () => undefined,
      setModel: async () => false,
      appendUsage: ignore,
      setSessionName: ignore,
      setLabel: ignore,
      setActiveTools: ignore,
      setThinkingLevel: ignore,
      refreshTools: ignore,
    },
    {
      getModel: () => state.model,
      getSystemPrompt: () => state.systemPrompt,
      isIdle: () => !state.isStreaming,
      getSignal: () => agent.signal,
      abort: () => agent.abort(),
      compact: (compaction) =>
        compaction?.onError ? compaction.onError(new Error(NO_MODEL_CALLS)) : warn(NO_MODEL_CALLS),
      executeTool: () => Promise.reject(new Error(NO_TOOL_CALLS)),
      getScopedModels: () => [],
      isProjectTrusted: () => false,
      hasPendingMessages: () => false,
      getContextUsage: () => undefined,
      shutdown: ignore,
    },
  );
  return bindExtensions(runner, agent, warn);
}

/** It lists models, but neither calls one nor fetches newer lists. Each session has its own: an extension may add to it. */
async function readOnlyRegistry(): Promise<ModelRegistry> {
  const credentials = new InMemoryCredentialStore();
  const models = await ModelRuntime.create({ credentials, modelsPath: null, refreshOnCreate: false });
  const refuse = () => {
    throw new Error(NO_MODEL_CALLS);
  };
  Object.assign(models, {
    stream: refuse,
    streamSimple: refuse,
    complete: async () => refuse(),
    classify: async () => refuse(),
    generateImages: async () => refuse(),
    refresh: async () => ({ aborted: false, errors: new Map() }),
  } satisfies Partial<ModelRuntime>);
  return new ModelRegistry(models);
}

/** pi's manager as a view of our transcript. */
function mirror(cwd: string, transcript: Mirrored): SessionManager {
  const entries = () => [...transcript.entries()] as SessionEntry[];
  return Object.assign(SessionManager.inMemory(cwd), {
    getSessionId: () => transcript.sessionId,
    getEntries: entries,
    getBranch: entries,
    getEntry: (id) => entries().find((entry) => entry.id === id),
    getLeafId: () => transcript.entries().at(-1)?.id ?? null,
    getLeafEntry: () => entries().at(-1),
  } satisfies Partial<SessionManager>);
}
