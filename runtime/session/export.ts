import type { SessionExport } from "../api.ts";
import { recentImagesOf } from "../attachments/recent-images.ts";
import { aliasesOf } from "../stores/chat-aliases.ts";
import { preferencesOf } from "../stores/chat-preferences.ts";
import type { SessionAddress, Stores } from "../stores/stores.ts";
import type { Transcript } from "../stores/transcript.ts";

const plain = ({ header, entries }: Transcript) => ({ header, entries });

/** All that the stores hold of a session and of its subagents. It needs no lease, and changes nothing. */
export async function exportSession(stores: Stores, address: SessionAddress): Promise<SessionExport> {
  const { agentId, key } = address;
  const keys = await stores.family.descendants(agentId, key);
  const subagents = await Promise.all(keys.map((key) => exportOne(stores, { agentId, key })));
  return { ...(await exportOne(stores, address)), subagents };
}

async function exportOne(stores: Stores, address: SessionAddress): Promise<Omit<SessionExport, "subagents">> {
  const { agentId, key } = address;
  const store = stores.session(address);
  const transcript = await store.transcript.read();
  const { ids } = await aliasesOf(stores, key).read();
  return {
    agentId,
    key,
    transcript: transcript && plain(transcript),
    archives: (await store.transcript.archives()).map(plain),
    runs: await store.inbox.recent(Infinity),
    jobs: await stores.jobs.ofSession(agentId, key),
    recentImages: await recentImagesOf(stores, address).read(),
    chatSettings: { ...(await preferencesOf(stores, address).read()), ...(ids.length > 0 && { ids }) },
  };
}
