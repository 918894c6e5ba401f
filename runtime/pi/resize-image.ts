import { Worker } from "node:worker_threads";
import { KeyedMutex } from "../async/keyed-mutex.ts";
import { IMAGE_LIMITS, type ResizeImage } from "../sandbox/images.ts";
import type { ImagePart } from "../stores/transcript.ts";

const TIME_LIMIT_MS = 120_000;

const WORKER = `
  import("node:worker_threads").then(async ({ parentPort, workerData: { url, image, options } }) => {
    const { resizeImageInProcess } = await import(url);
    parentPort.postMessage(await resizeImageInProcess(Buffer.from(image.data, "base64"), image.mimeType, options));
  });`;

const threads = new KeyedMutex();

/**
 * pi's resizer is synchronous WebAssembly: a photo would stall every session for seconds, and the memory would
 * never come back. So each image gets a thread, one at a time.
 */
export const resizeImage: ResizeImage = (image, { maxSide, maxChars } = IMAGE_LIMITS) =>
  threads.run("resize", () => inThread(image, { maxWidth: maxSide, maxHeight: maxSide, maxBytes: maxChars }));

async function inThread(image: ImagePart, options: object): Promise<ImagePart | undefined> {
  // The form that pi exports loads all of pi-coding-agent and has no time limit. This leans on the pinned version.
  const url = new URL("utils/image-resize-core.js", import.meta.resolve("@earendil-works/pi-coding-agent")).href;
  const worker = new Worker(WORKER, { eval: true, execArgv: [], workerData: { url, image, options } });
  const timer = setTimeout(() => void worker.terminate(), TIME_LIMIT_MS);
  try {
    const result = await new Promise<Omit<ImagePart, "type"> | null>((resolve, reject) => {
      worker.once("message", resolve).on("error", reject);
      worker.once("exit", () => reject(new Error("it took too long")));
    });
    return result ? { type: "image", data: result.data, mimeType: result.mimeType } : undefined;
  } finally {
    clearTimeout(timer);
    await worker.terminate();
  }
}
