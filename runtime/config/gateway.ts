import { z } from "zod";
import { count } from "./values.ts";

/** `gateway`. */
export const gatewaySchema = z.strictObject({
  /** 0 takes any free port. */
  port: count.max(65_535).default(18_789),
  /** `lan` is every interface. */
  bind: z
    .union([z.enum(["loopback", "lan"]), z.ipv4(), z.ipv6()], { error: 'expected "loopback", "lan" or an IP address' })
    .default("loopback"),
  auth: z.strictObject({ token: z.string().min(1).optional() }).prefault({}),
});
