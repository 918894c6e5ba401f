// What users attach. Nothing is downloaded until the host asks for it.
import { hasCode, messageOf, ReactorError } from "../config/error.ts";
import { fetchPublic } from "../net/public-fetch.ts";
import { kindOfStatus, REQUEST_TIMEOUT_MS, refusal } from "./calls.ts";
import type { InboundFile, InboundImage } from "./channel.ts";
import { mimeTypeOf } from "./media.ts";
import { proxyAgentFor } from "./proxy.ts";

export interface Attachment {
  /** A file name, or a kind such as `story`. */
  readonly name: string;
  /** Told from the name unless given. */
  readonly mimeType?: string;
  /** In bytes, where the platform says it beforehand. */
  readonly size?: number;
  readonly voice?: boolean;
  /** Missing for what no bot can read. */
  download?(): Promise<Download>;
}

interface Download {
  readonly body: Buffer;
  readonly contentType: string;
}

/** Telegram gives a bot no more. */
export const MAX_DOWNLOAD_BYTES = 20 * 2 ** 20;
const READABLE_IMAGE = /^image\/(png|jpeg|gif|webp)/;

const typeOf = ({ mimeType, name }: Attachment) => mimeType?.split(";")[0]?.trim() || mimeTypeOf(name);

/** Whether a model can be shown it. Any other picture is a file. */
export function isImage(attachment: Attachment): boolean {
  const { download, size = 0 } = attachment;
  return download !== undefined && size <= MAX_DOWNLOAD_BYTES && READABLE_IMAGE.test(typeOf(attachment));
}

/** What stands for it in the text. */
export function lineFor(attachment: Attachment): string {
  if (isImage(attachment)) return "";
  if (!attachment.download) return `[attachment not shown: ${attachment.name}]`;
  return attachment.voice ? "[voice message]" : `[attachment: ${attachment.name}]`;
}

export async function loadImage(attachment: Attachment): Promise<InboundImage> {
  const { body, contentType } = await load(attachment);
  return { data: body.toString("base64"), mimeType: READABLE_IMAGE.exec(contentType)?.[0] ?? typeOf(attachment) };
}

export function toFile(attachment: Attachment): InboundFile {
  const { name, voice } = attachment;
  return {
    name,
    mimeType: typeOf(attachment),
    ...(voice && { voice }),
    load: async () => (await load(attachment)).body,
  };
}

async function load({ size = 0, download }: Attachment): Promise<Download> {
  if (!download) throw refusal("A bot may not read this attachment.");
  if (size > MAX_DOWNLOAD_BYTES) throw tooLarge();
  return download();
}

export function tooLarge(): ReactorError {
  return new ReactorError("too_large", `The file is larger than the limit of ${MAX_DOWNLOAD_BYTES / 2 ** 20} MiB.`);
}

/** Fetches a file from the address that the platform gave for it. Of private addresses, only the API's own is trusted. */
export async function download(url: string, apiRoot: string, token?: string): Promise<Download> {
  const [{ protocol, origin }, api] = [new URL(url), new URL(apiRoot)];
  if (protocol !== "https:" && origin !== api.origin) throw refusal("The file's address is not HTTPS.");
  const { status, body, contentType } = await fetchPublic(url, {
    maxBytes: MAX_DOWNLOAD_BYTES,
    timeoutMs: REQUEST_TIMEOUT_MS,
    allowPrivate: [api.host],
    viaProxy: proxyAgentFor(url) !== undefined,
    headers: token ? { authorization: `Bearer ${token}` } : {},
  }).catch((error) => {
    if (hasCode(error, "too_large")) throw tooLarge();
    if (hasCode(error, "private_address")) throw refusal(`A file could not be downloaded. ${messageOf(error)}`);
    // Not with its cause, which may hold the address and with that a token.
    throw new ReactorError("channel_unavailable", "A file could not be downloaded: the connection failed.");
  });
  if (status === 200) return { body, contentType };
  const code = `channel_${kindOfStatus(status)}`;
  throw new ReactorError(code, `A file could not be downloaded: the answer was status ${status}.`);
}
