// Images on their way to a model.
import { messageOf, ReactorError } from "../config/error.ts";
import type { ModelSpec } from "../models/model.ts";
import type { RunOptions } from "../stores/run.ts";
import type { ImagePart, TextPart } from "../stores/transcript.ts";
import { imageHeader, looksWhole } from "./image-header.ts";
import type { Workspace } from "./workspace.ts";

export const MAX_IMAGES = 20;
const MAX_IMAGE_BYTES = 20 * 1024 * 1024;
const MAX_IMAGE_CHARS = Math.ceil(MAX_IMAGE_BYTES / 3) * 4;
const MAX_PIXELS = 120_000_000;
const MAX_NAMES_TRIED = 100;

/** Anthropic's limits, which are the tightest: 5 MB of base64 an image, and 2,000 pixels a side once there are many. */
const MAX_SIDE = 2000;
const MAX_SENT_CHARS = 4.5 * 1024 * 1024;

/** Gemini takes 20 MB in a whole request. */
export const MAX_SENT_CHARS_IN_ALL = 16 * 1024 * 1024;

/** Decodes an image and shrinks it to the limits. Undefined if it is damaged. */
export type ResizeImage = (
  image: ImagePart,
  limits?: { readonly maxSide: number; readonly maxChars: number },
) => Promise<ImagePart | undefined>;

export const IMAGE_LIMITS = { maxSide: MAX_SIDE, maxChars: MAX_SENT_CHARS };

/** Refuses, before anything is stored, images that no turn could carry. */
export function checkImages(images: RunOptions["images"]): void {
  if (images === undefined) return;
  const refuse = (why: string) => new ReactorError("invalid_image", why);
  if (!Array.isArray(images)) throw refuse("images must be an array of { data, mimeType }.");
  if (images.length > MAX_IMAGES) throw refuse(`A message can carry ${MAX_IMAGES} images; this has ${images.length}.`);
  for (const [index, image] of images.entries()) {
    const data: unknown = image?.data;
    if (typeof data !== "string" || data === "") throw refuse(`images[${index}].data must be a base64 string.`);
    if (data.length > MAX_IMAGE_CHARS) throw refuse(`images[${index}] is over the limit of 20 MB.`);
    if (/[^\w+/=\s-]/.test(data)) throw refuse(`images[${index}].data must be plain base64, not a URL or a path.`);
  }
}

/** The image as every provider takes it, typed by its content, or else a note that says why it is missing. */
export async function fitImage(
  source: Buffer | string,
  resize: ResizeImage,
  { maxChars = MAX_SENT_CHARS, verify = false } = {},
): Promise<ImagePart | TextPart> {
  const note = (why: string): TextPart => ({ type: "text", text: `[An image was left out: ${why}.]` });
  if (source.length > MAX_IMAGE_CHARS) return note("it is over 20 MB");
  const bytes = typeof source === "string" ? Buffer.from(source, "base64") : source;
  const header = imageHeader(bytes);
  if (!header) return note("it is not a PNG, JPEG, GIF or WebP image");
  const { mimeType, width, height } = header;
  if (width * height > MAX_PIXELS) return note(`at ${width} by ${height} pixels it is too large`);

  const image: ImagePart = { type: "image", data: bytes.toString("base64"), mimeType };
  const fits = Math.max(width, height) <= MAX_SIDE && image.data.length <= maxChars;
  if (fits && !verify && looksWhole(bytes, header)) return image;
  try {
    return (await resize(image, { maxSide: MAX_SIDE, maxChars })) ?? note("it is damaged");
  } catch (error) {
    return note(`it could not be resized (${messageOf(error)})`);
  }
}

/** What goes with this turn's message: the images passed in, then those that it names inside the workspace. */
export async function promptImages(turn: {
  readonly prompt: string;
  readonly images?: RunOptions["images"];
  readonly model: Pick<ModelSpec, "input">;
  readonly workspace: Workspace;
  readonly resize: ResizeImage;
}): Promise<(ImagePart | TextPart)[]> {
  const passed = (turn.images ?? []).map(({ data }) => data);
  const sources = [...passed, ...(await namedImages(turn.prompt, turn.workspace, MAX_IMAGES - passed.length))];
  if (sources.length === 0) return [];
  if (!turn.model.input.includes("image")) {
    const what = sources.length === 1 ? "an image" : `${sources.length} images`;
    return [{ type: "text", text: `[This message came with ${what}, but this model cannot see images.]` }];
  }
  const maxChars = Math.min(MAX_SENT_CHARS, MAX_SENT_CHARS_IN_ALL / sources.length);
  return Promise.all(sources.map((source) => fitImage(source, turn.resize, { maxChars })));
}

async function namedImages(prompt: string, workspace: Workspace, room: number): Promise<Buffer[]> {
  const found = new Map<string, Buffer>();
  for (const spellings of imageNames(prompt)) {
    if (found.size >= room) break;
    for (const name of spellings) {
      try {
        const path = await workspace.resolve(name);
        if (!found.has(path)) found.set(path, await workspace.readFile(path, MAX_IMAGE_BYTES));
        break;
      } catch {
        // A name that is no readable file of the workspace is only a word of the message.
      }
    }
  }
  return [...found.values()];
}

/** For each image extension in the text, the names that could end there, longest first: a name may hold spaces. */
function* imageNames(text: string): Generator<string[]> {
  let tried = 0;
  for (const { 0: extension, index } of text.matchAll(/\.(?:png|jpe?g|gif|webp)(?![\w-]|\.\w)/gi)) {
    if (++tried > MAX_NAMES_TRIED) return;
    const lead = text.slice(Math.max(0, index - 300), index);
    const line = lead.slice(lead.lastIndexOf("\n") + 1) + extension;
    if (/https?:\/\/\S*$/i.test(line)) continue;
    // Quotes, brackets and CJK text can stand right against a name. A slash cannot: `/etc/a.png` is not `a.png`.
    const starts = [...line.matchAll(/^|(?<=[\s"'`([<*=@,:“‘「（：，。])|(?<=[\u3040-\u9fff])(?=[\w./])/g)];
    yield starts.slice(-8).map((start) => line.slice(start.index));
  }
}
