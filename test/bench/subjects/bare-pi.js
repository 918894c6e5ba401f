// A pi session with its own four tools and prompt, kept in memory only, and a listener that does nothing with the text.
import { InMemoryCredentialStore } from "@earendil-works/pi-ai";
import { createAgentSession, ModelRuntime, SessionManager, SettingsManager } from "@earendil-works/pi-coding-agent";
import { historyOf, modelAt } from "./model.js";

export async function open(setting) {
  const credentials = new InMemoryCredentialStore();
  const modelRuntime = await ModelRuntime.create({ credentials, modelsPath: null, refreshOnCreate: false });
  const model = modelAt(setting);
  modelRuntime.registerProvider("bench", { baseUrl: model.baseUrl, api: model.api, apiKey: "key", models: [model] });
  return {
    async session(_key, history = 0) {
      const sessionManager = SessionManager.inMemory();
      for (const message of historyOf(history, setting)) sessionManager.appendMessage(message);
      const { session } = await createAgentSession({
        cwd: setting.folder,
        agentDir: setting.folder,
        model,
        modelRuntime,
        sessionManager,
        settingsManager: SettingsManager.inMemory({ cacheWarming: "off" }),
      });
      return async (prompt, onText) => {
        const stop = session.subscribe((event) => event.assistantMessageEvent?.type === "text_delta" && onText());
        await session.prompt(prompt);
        stop();
        if (session.state.errorMessage) throw new Error(session.state.errorMessage);
      };
    },
  };
}
