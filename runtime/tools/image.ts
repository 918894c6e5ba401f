import type { WebSettings } from "../config/web.ts";
import { imageHeader } from "../sandbox/image-header.ts";
import type { Workspace } from "../sandbox/workspace.ts";
import type { ImagePart } from "../stores/transcript.ts";
import { renamed } from "./arguments.ts";
import { existingPath } from "./text-files.ts";
import { type BuiltinTool, textResult } from "./tool.ts";
import { download } from "./web/download.ts";

const MAX_IMAGE_BYTES = 20_000_000;
const ACCEPT = "image/png, image/jpeg, image/webp, image/gif";

interface Params {
  readonly image?: string;
  readonly images?: readonly string[];
  readonly prompt?: string;
}

const parameters = {
  type: "object",
  properties: {
    image: { type: "string", description: "Workspace path or URL" },
    images: { type: "array", items: { type: "string" }, maxItems: 4, description: "More of them" },
    prompt: { type: "string" },
  },
};

/** URLs are fetched as `web_fetch` would, and not at all if that is turned off. */
export function imageTool(fetch: WebSettings["fetch"]): BuiltinTool<Params> {
  async function load(source: string, workspace: Workspace, signal: AbortSignal): Promise<Buffer> {
    if (!/^https?:\/\//i.test(source))
      return workspace.readFile(await existingPath(workspace, source), MAX_IMAGE_BYTES);
    if (!fetch.enabled) throw new Error("Fetching from the web is turned off.");
    return (await download(source, fetch, { accept: ACCEPT, signal, maxBytes: MAX_IMAGE_BYTES })).body;
  }

  return {
    name: "image",
    description: "Ask a vision model about a picture that you cannot already see.",
    parameters,
    needsVision: true,
    prepareArguments: (args) => renamed(args, { path: "image", file_path: "image", url: "image", question: "prompt" }),
    async execute(_id, { image = "", images = [], prompt }, signal, _onUpdate, scope) {
      const sources = [...new Set([image, ...images])].filter((source) => source !== "");
      if (sources.length === 0) throw new Error("Give image: a path in the workspace, or a URL.");
      const loaded = await Promise.all(sources.map((source) => load(source, scope.workspace, signal)));
      return textResult(await scope.askVision(prompt || "Describe what you see.", loaded.map(imagePart), signal));
    },
  };
}

function imagePart(bytes: Buffer): ImagePart {
  const mimeType = imageHeader(bytes)?.mimeType;
  if (!mimeType) throw new Error("That is not a PNG, JPEG, GIF or WebP image.");
  return { type: "image", data: bytes.toString("base64"), mimeType };
}
