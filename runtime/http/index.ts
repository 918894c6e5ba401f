export { createHandler, type HandlerOptions } from "./handler.ts";
export { type Handler, toNodeListener } from "./node-listener.ts";
export { type Authenticate, chatSessionKey, type Sender } from "./sender.ts";
