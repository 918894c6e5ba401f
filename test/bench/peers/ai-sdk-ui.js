// `streamText` behind its UI message stream on `node:http`, with no prompt, tools or storage.
import { json } from "node:stream/consumers";
import { convertToModelMessages, streamText } from "ai";
import { openServer } from "../subjects/ui-server.js";
import { aiModelAt } from "./ai-model.js";

export const open = (setting) => openServer(import.meta.url, setting);

export function listener(setting) {
  globalThis.AI_SDK_LOG_WARNINGS = false;
  const model = aiModelAt(setting);
  return async (request, response) => {
    const messages = await convertToModelMessages((await json(request)).messages);
    await streamText({ model, messages }).pipeUIMessageStreamToResponse(response);
  };
}
