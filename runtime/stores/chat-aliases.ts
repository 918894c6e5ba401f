// The ids that are known to name one person, or one group. Each of them has a record that lists them all.
import { z } from "zod";
import type { Config } from "../config/schema.ts";
import type { SessionAddress, Stores } from "./stores.ts";

const schema = z.object({
  version: z.literal(1),
  ids: z.array(z.string()),
  current: z.string().optional(),
  isGroup: z.boolean().optional(),
});

/** `key` is the session key of a chat with that id. */
export function aliasesOf(stores: Pick<Stores, "document">, key: string) {
  return stores.document({
    name: `gateway/aliases/${key}`,
    parse: (stored) => schema.parse(stored ?? { version: 1, ids: [] }),
  });
}

/**
 * For a person's session that is deleted, unless another agent still has a session of theirs. A group's ids are
 * kept: without them it would slip from under the rules that name its old one.
 */
export async function forgetAliases(
  stores: Stores,
  { agentId, key }: SessionAddress,
  { agents }: Config,
): Promise<void> {
  const own = aliasesOf(stores, key);
  const { ids, isGroup } = await own.read();
  if (ids.length === 0 || isGroup) return;
  for (const other of ["main", ...agents.list.map(({ id }) => id)]) {
    if (other !== agentId && (await stores.summary(other, key))) return;
  }
  const [channel] = key.split(":");
  // Its own goes last, so that a deletion that broke off finds the others again.
  const others = ids.map((id) => `${channel}:${encodeURIComponent(id)}`).filter((other) => other !== key);
  for (const other of others) await aliasesOf(stores, other).remove();
  await own.remove();
}
