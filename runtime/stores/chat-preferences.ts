import { z } from "zod";
import { THINK_LEVELS } from "../../machines/failure.ts";
import type { Document, SessionAddress, Stores } from "./stores.ts";

const schema = z.object({
  version: z.literal(1),
  model: z.string().optional(),
  thinkLevel: z.enum(THINK_LEVELS).optional(),
  /** The ids of the latest commands, by which one that is delivered again is known. */
  obeyed: z.array(z.string()).default([]),
});

export type Preferences = z.output<typeof schema>;

/** What a chat's commands have set. It outlasts `/new` and a restart. */
export function preferencesOf(stores: Pick<Stores, "document">, sessionKey: string): Document<Preferences> {
  return stores.document({
    name: `gateway/chats/${sessionKey}`,
    parse: (stored) => schema.parse(stored ?? { version: 1 }),
  });
}

/** For a session that is deleted. Chats are sessions of the agent `main`. */
export async function forgetPreferences(stores: Pick<Stores, "document">, { agentId, key }: SessionAddress) {
  if (agentId === "main") await preferencesOf(stores, key).remove();
}
