import { z } from "zod";
import { THINK_LEVELS } from "../../machines/failure.ts";
import type { Document, SessionAddress, Stores } from "./stores.ts";

const schema = z.object({
  version: z.literal(1),
  model: z.string().optional(),
  thinkLevel: z.enum(THINK_LEVELS).optional(),
  /** The ids of the latest commands, by which one that is delivered again is known. */
  obeyed: z.array(z.string()).default([]),
  /** What a group has said since it last addressed the bot. */
  talk: z.array(z.object({ id: z.string(), sender: z.string(), text: z.string(), at: z.number() })).default([]),
});

export type Preferences = z.output<typeof schema>;

/** What a chat's commands have set. It outlasts `/new` and a restart. */
export function preferencesOf(
  stores: Pick<Stores, "document">,
  { agentId, key }: SessionAddress,
): Document<Preferences> {
  return stores.document({
    name: agentId === "main" ? `gateway/chats/${key}` : `gateway/agents/${encodeURIComponent(agentId)}/${key}`,
    parse: (stored) => schema.parse(stored ?? { version: 1 }),
  });
}

/** For a session that is deleted. */
export async function forgetPreferences(stores: Pick<Stores, "document">, address: SessionAddress) {
  await preferencesOf(stores, address).remove();
}
