import { z } from "zod";
import { platformId } from "./channels.ts";

const binding = z.strictObject({
  agentId: z.string().min(1),
  type: z.string().optional(),
  comment: z.string().optional(),
  /** All that is given must match. */
  match: z.strictObject({
    channel: z.string().trim().toLowerCase().min(1),
    accountId: z.string().optional(),
    peer: z.strictObject({ kind: z.enum(["direct", "dm", "group", "channel"]), id: platformId }).optional(),
    guildId: platformId.optional(),
    teamId: platformId.optional(),
    roles: z.array(platformId).optional(),
  }),
});

export type Binding = z.output<typeof binding>;

/** `bindings`: which agent answers which chats. */
export const bindingsSchema = z.array(binding);

/** `accessGroups`: lists of senders, by channel or `*`, that an allow list names as `accessGroup:<name>`. */
export const accessGroupsSchema = z.record(
  z.string(),
  z.strictObject({ type: z.string().optional(), members: z.record(z.string(), z.array(platformId)).default({}) }),
);

/** `commands`. Being named here makes an owner of a sender who is answered, and lets nobody in. */
export const commandsSchema = z.strictObject({ ownerAllowFrom: z.array(platformId).default([]) });
