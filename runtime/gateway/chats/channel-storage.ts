import { z } from "zod";
import type { ChannelStorage } from "../../channels/channel.ts";
import type { Stores } from "../../stores/stores.ts";

const schema = z.object({ version: z.literal(1), value: z.unknown().optional() });

export function channelStorage(stores: Pick<Stores, "document">, channelId: string): ChannelStorage {
  const document = stores.document({
    name: `gateway/channels/${encodeURIComponent(channelId)}`,
    parse: (stored) => schema.parse(stored ?? { version: 1 }),
  });
  return {
    read: async () => (await document.read()).value,
    write: async (value) => void (await document.update(() => ({ version: 1, value }))),
  };
}
