// A user who changes their number gets a new id as well. Meta says so once, in a system message.
import { z } from "zod";
import { KeyedMutex } from "../../async/keyed-mutex.ts";
import type { ChannelStorage } from "../channel.ts";

const id = z.string().optional();

const changeSchema = z.object({
  from: id,
  from_user_id: id,
  system: z.object({ wa_id: id, user_id: id, previous_user_id: id }),
});

const storedSchema = z.object({ formerIds: z.array(z.tuple([z.string(), z.array(z.string())])) });

const MAX_CHANGES = 2000;

export type FormerIds = Awaited<ReturnType<typeof loadFormerIds>>;

export async function loadFormerIds(storage: ChannelStorage | undefined) {
  const known = new Map(storedSchema.safeParse(await storage?.read()).data?.formerIds);
  const saving = new KeyedMutex();
  const formerIdsOf = (id: string) => known.get(id) ?? [];

  /** Resolves once any change that the message tells of is stored. */
  async function noteChange(message: unknown): Promise<void> {
    const { from, from_user_id, system } = changeSchema.safeParse(message).data ?? {};
    // By the stable id where there is one, since a number may pass to somebody else.
    const current = system?.user_id || system?.wa_id;
    if (!current) return;
    const former = [from, from_user_id, system.previous_user_id].flatMap((id) => (id ? [id, ...formerIdsOf(id)] : []));
    known.set(current, [...new Set(former)]);
    await saving.run("", () => storage?.write({ formerIds: [...known].slice(-MAX_CHANGES) }));
  }

  return { formerIdsOf, noteChange };
}
