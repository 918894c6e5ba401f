export type { GatewayStatus } from "../tools/gateway.ts";
export type { Source } from "./chats/conversation.ts";
export type { Route } from "./chats/routing.ts";
export type { Transcribe } from "./chats/transcription.ts";
export { type Gateway, type GatewayOptions, startGateway } from "./gateway.ts";
