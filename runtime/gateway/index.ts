export type { GatewayStatus } from "../tools/gateway.ts";
export { type Gateway, type GatewayOptions, startGateway } from "./gateway.ts";
