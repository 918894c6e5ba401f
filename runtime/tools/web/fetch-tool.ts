import type { WebSettings } from "../../config/web.ts";
import { type BuiltinTool, textResult } from "../tool.ts";
import { decodeBody } from "./decode-body.ts";
import { download } from "./download.ts";
import { untrustedExcerpt } from "./untrusted.ts";

interface Params {
  readonly url: string;
  readonly extractMode?: "markdown" | "text";
  readonly wholePage?: boolean;
  readonly offset?: number;
  readonly maxChars?: number;
}

const parameters = {
  type: "object",
  required: ["url"],
  properties: {
    url: { type: "string" },
    extractMode: { type: "string", enum: ["markdown", "text"] },
    wholePage: { type: "boolean", description: "Not just its article" },
    offset: { type: "integer", minimum: 0 },
    maxChars: { type: "integer", minimum: 0 },
  },
};

const ACCEPT = "text/markdown, text/html;q=0.9, */*;q=0.8";

export function webFetchTool(settings: WebSettings["fetch"]): BuiltinTool<Params> | undefined {
  if (!settings.enabled) return undefined;
  return {
    name: "web_fetch",
    description: "Read a web page, or JSON or text, from an http(s) URL. Runs no JavaScript.",
    parameters,
    async execute(_id, params, signal) {
      const { url, status, contentType, body } = await download(params.url, settings, { accept: ACCEPT, signal });
      const { isHtml, text: source } = decodeBody(body, contentType);
      let text = source;
      if (isHtml) {
        const [{ readPage }, { pageText }] = await Promise.all([import("./page-reader.ts"), import("./page-text.ts")]);
        const page = await readPage(source, {
          wholePage: params.wholePage,
          timeoutMs: settings.timeoutSeconds * 1000,
          signal,
        });
        text = pageText(page, url, params.extractMode !== "text");
      }

      const details = { url, status, contentType };
      if (!text.trim()) return textResult("The page has no text. It may need JavaScript.", details);
      const origin = url === params.url ? "" : `From ${url.slice(0, 500)}\n`;
      const maxChars = Math.min(params.maxChars || settings.maxChars, settings.maxChars);
      return textResult(origin + untrustedExcerpt(text, params.offset ?? 0, maxChars), details);
    },
  };
}
