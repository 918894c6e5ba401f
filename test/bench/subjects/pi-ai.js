// The floor for anything built on pi as it comes: one streamed call, with no prompt, tools or session.
import { historyOf, modelAt } from "./model.js";

export async function open(setting) {
  const model = modelAt(setting);
  const { streamSimple } = await import(`@earendil-works/pi-ai/api/${model.api}`);
  return {
    session(_key, history = 0) {
      const messages = historyOf(history, setting);
      return async (content, onText) => {
        messages.push({ role: "user", content, timestamp: Date.now() });
        const stream = streamSimple(model, { messages }, { apiKey: "key" });
        for await (const event of stream) if (event.type === "text_delta") onText();
        const message = await stream.result();
        if (message.errorMessage) throw new Error(message.errorMessage);
        messages.push(message);
      };
    },
  };
}
