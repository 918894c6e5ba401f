import { isBinary, markedEncoding } from "../text-page.ts";

const HTML = /^(text\/html|application\/xhtml\+xml)$/;
const TEXT = /^text\/|[/+-](json|ndjson|xml|yaml|toml|javascript|sh)$/;
/** What servers say of a file that they know nothing about. */
const UNKNOWN = /^$|\/octet-stream$/;

const HEADER_CHARSET = /charset=["']?([\w-]+)/i;
const OWN_CHARSET = /<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*=\s*["']?(?!utf-16)([\w-]+)/i;
const HEAD_BYTES = 4096;

/** Decodes as a browser would: by the byte order mark, the header, the document's own word, or else as UTF-8. */
export function decodeBody(body: Buffer, contentType: string): { text: string; isHtml: boolean } {
  const type = contentType.toLowerCase().split(/[;,\s]/)[0] ?? "";
  const isUnknown = UNKNOWN.test(type);
  if (isUnknown ? isBinary(body) : !TEXT.test(type)) {
    throw new Error(`That is ${type.slice(0, 100) || "binary data"}, not a page or text.`);
  }
  const head = body.toString("latin1", 0, HEAD_BYTES);
  const isHtml = HTML.test(type) || (isUnknown && /^\s*<(!doctype html|html)\b/i.test(head));
  const own = isHtml || type.endsWith("xml") ? OWN_CHARSET.exec(head)?.[1] : undefined;
  const encoding = [markedEncoding(body), HEADER_CHARSET.exec(contentType)?.[1], own].find(isEncoding);
  return { text: new TextDecoder(encoding).decode(body), isHtml };
}

function isEncoding(label: string | undefined): boolean {
  try {
    return label !== undefined && Boolean(new TextDecoder(label));
  } catch {
    return false;
  }
}
