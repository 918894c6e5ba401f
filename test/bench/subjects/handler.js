// `createHandler` on a runtime with its default settings, behind `node:http`.
import { configFor } from "./model.js";
import { openServer } from "./ui-server.js";

export const open = (setting) => openServer(import.meta.url, setting);

export async function listener(setting) {
  const { createRuntime } = await import("../../../dist/runtime/index.js");
  const { createHandler, toNodeListener } = await import("../../../dist/runtime/http/index.js");
  const runtime = await createRuntime({ config: configFor(setting), stateDir: setting.folder });
  return toNodeListener(createHandler(runtime, { authenticate: () => ({ senderId: "user", agents: ["main"] }) }));
}
