// The benchmark's provider, as pi-ai 1.12 wants it. Only the wire format in use is loaded.
import { createProvider } from "@earendil-works/pi-ai/models";
import { modelAt } from "./model.js";

export async function providerAt(setting) {
  const model = modelAt(setting);
  const api = await import(`@earendil-works/pi-ai/api/${model.api}`);
  const apiKey = { name: "Key", resolve: async () => ({ auth: { apiKey: "key" } }) };
  return createProvider({ id: model.provider, auth: { apiKey }, models: [model], api });
}
