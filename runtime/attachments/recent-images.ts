// Images that someone attached, kept for the next few turns. They stay out of the transcript, which is read whole.
import { z } from "zod";
import type { Attachments } from "../context/outline.ts";
import { IMAGE_TOKENS } from "../context/window.ts";
import type { ModelSpec } from "../models/model.ts";
import { imageHeader } from "../sandbox/image-header.ts";
import { MAX_IMAGES, MAX_SENT_CHARS_IN_ALL, promptImages } from "../sandbox/images.ts";
import type { RunRequest } from "../stores/run.ts";
import type { SessionAddress, Stores } from "../stores/stores.ts";
import type { Entry, ImagePart } from "../stores/transcript.ts";
import { bytesOf } from "./check-files.ts";

/** How many messages after its own an image is still sent with. */
const TURNS_KEPT = 3;

const schema = z.object({
  version: z.literal(1),
  runs: z.array(z.object({ runId: z.string(), parts: z.array(z.custom<ImagePart>()) })),
});

/** Remove it when the session is reset or deleted. */
export function recentImagesOf(stores: Pick<Stores, "document">, { agentId, key }: SessionAddress) {
  return stores.document({
    name: `images/${encodeURIComponent(agentId)}/${key}`,
    parse: (stored) => schema.parse(stored ?? { version: 1, runs: [] }),
  });
}

interface Turn extends Omit<Parameters<typeof promptImages>[0], "model"> {
  readonly request: Pick<RunRequest, "id" | "files">;
  readonly model: Pick<ModelSpec, "input" | "contextWindow">;
  readonly entries: readonly Entry[];
  readonly address: SessionAddress;
  readonly stores: Pick<Stores, "document">;
}

/** The images of a model call: the run's own, then those of earlier turns, the latest first, while there is room. */
export async function imagesOfTurn(turn: Turn): Promise<Attachments[]> {
  const { request, model, address } = turn;
  const inFiles = (request.files ?? []).map(bytesOf).filter(imageHeader);
  const attached = [
    ...(turn.images ?? []),
    ...inFiles.map((bytes) => ({ data: bytes.toString("base64"), mimeType: "" })),
  ];
  const parts = await promptImages({ ...turn, images: attached.slice(0, MAX_IMAGES) });
  const own = parts.length > 0 ? [{ runId: request.id, parts }] : [];
  // With a transcript of its own choosing, the host decides what each turn carries.
  if (address.file !== undefined) return own;

  const { current, anyExpired } = earlierRuns(turn.entries, request.id);
  const fresh = parts.slice(0, attached.length).filter((part) => part.type === "image");
  if (fresh.length === 0 && current.length === 0 && !anyExpired) return own;
  const document = recentImagesOf(turn.stores, address);
  const { runs } = await document.read();
  const earlier = current.flatMap((id) => runs.filter(({ runId }) => runId === id));
  const kept = withinLimits(
    [...(fresh.length > 0 ? [{ runId: request.id, parts: fresh }] : []), ...earlier],
    MAX_IMAGES,
  );
  if (kept.length === 0) await document.remove();
  else if (kept.length !== runs.length || kept[0]?.runId !== runs[0]?.runId) {
    await document.update(() => ({ version: 1, runs: kept }));
  }
  if (!model.input.includes("image")) return own;
  const room = Math.min(MAX_IMAGES, parts.length + Math.floor(model.contextWindow / 4 / IMAGE_TOKENS));
  return [...own, ...withinLimits([...own, ...earlier], room).filter(({ runId }) => runId !== request.id)];
}

/** The recent runs that had attachments, the latest first. One that failed is left out: its image may be the cause. */
function earlierRuns(entries: readonly Entry[], runId: string): { current: string[]; anyExpired: boolean } {
  const answered = new Map<string, boolean>();
  const current: string[] = [];
  let anyExpired = false;
  /** The run of the answer that comes next. It is not the message's own if that was answered again. */
  let answerer = "";
  for (let at = entries.length - 1, turns = 0; at >= 0 && turns <= TURNS_KEPT; at--) {
    const entry = entries[at];
    if (entry?.type !== "message" || !entry.run || entry.run.id === runId) continue;
    const { message, run } = entry;
    if (message.role === "assistant" && !answered.has(run.id)) answered.set(run.id, !message.errorMessage);
    if (message.role === "assistant") answerer = run.id;
    if (message.role !== "user") continue;
    turns++;
    if (!run.images && !run.files) continue;
    if (turns <= TURNS_KEPT && (answered.get(run.id) ?? answered.get(answerer))) current.push(run.id);
    else anyExpired = true;
  }
  return { current, anyExpired };
}

function withinLimits<Run extends Attachments>(runs: readonly Run[], maxImages: number): Run[] {
  let [images, chars] = [0, 0];
  const fits = (part: Run["parts"][number]) => {
    if (part.type !== "image") return true;
    chars += part.data.length;
    return ++images <= maxImages && chars <= MAX_SENT_CHARS_IN_ALL;
  };
  return runs.map((run) => ({ ...run, parts: run.parts.filter(fits) })).filter(({ parts }) => parts.length > 0);
}
