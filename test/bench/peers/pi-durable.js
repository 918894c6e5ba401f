// pi's durable harness on its SQLite store as it comes, which does not sync each commit. It has its four coding tools,
// and nothing watches the text.
import { join } from "node:path";
import { BACKGROUND_CONTEXT as context } from "@earendil-works/chord/context";
import { createModels } from "@earendil-works/pi-ai/models";
import { AssistantEntry, createRegistry, Harness, UserEntry } from "@earendil-works/pi-durable";
import { NodeExecutionEnv } from "@earendil-works/pi-durable/env/node";
import { openNodeSqliteStorage } from "@earendil-works/pi-durable/storage/sqlite/node";
import { CodingTools } from "@earendil-works/pi-durable/tools";
import { historyOf } from "../subjects/model.js";
import { providerAt } from "../subjects/pi-provider.js";

export async function open(setting) {
  const [models, registry] = [createModels(), createRegistry()];
  models.setProvider(await providerAt(setting));
  registry.install(CodingTools);
  const storage = await openNodeSqliteStorage(join(setting.folder, "sessions.sqlite"));
  const env = () => new NodeExecutionEnv({ cwd: setting.folder });
  const harness = await Harness.open(storage, { models, registry, env }, context);
  const options = { ownership: { kind: "ownerless" }, agent: { model: { provider: "bench", modelId: "model" } } };
  return {
    async session(_key, history = 0) {
      const conversation = await harness.createConversation(options, context);
      const seed = async (transaction) => {
        for (const message of historyOf(history, setting)) {
          const kind = message.role === "user" ? UserEntry : AssistantEntry;
          await transaction.appendEntry(kind, conversation.id, { model: [message] });
        }
      };
      if (history) await conversation.commit(seed, context);
      return async (content, onText) => {
        const submission = await conversation.submit({ type: "input", content }, context);
        const settled = await submission.wait(context);
        if (settled.status !== "done") throw new Error(JSON.stringify(settled));
        onText();
      };
    },
  };
}
