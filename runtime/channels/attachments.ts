// What users attach. Images are fetched on demand; the rest is named in the text, so the agent knows it was there.

import { ReactorError } from "../config/error.ts";
import { fetchPublic } from "../net/public-fetch.ts";
import type { InboundImage, InboundMessage } from "./channel.ts";

export interface Attachment {
  /** A file name, or a kind such as `voice message`. */
  readonly name: string;
  readonly mimeType?: string;
  /** The type that comes with the bytes counts if it is an image's. */
  download?(): Promise<Download>;
}

interface Quote {
  readonly text: string;
  readonly attachments: readonly Attachment[];
}

interface Download {
  readonly body: Buffer;
  readonly contentType: string;
}

export const MAX_IMAGE_BYTES = 20 * 2 ** 20;
const READABLE_IMAGE = /^image\/(png|jpeg|gif|webp)/;

/** `quote` is what the message replies to or forwards. */
export function contentOf(
  text: string,
  attachments: readonly Attachment[],
  quote: Quote = { text: "", attachments: [] },
): Pick<InboundMessage, "text" | "quoted" | "loadImages"> {
  const quoted = withNames(quote.text, quote.attachments);
  const images = [...quote.attachments, ...attachments].filter(isReadableImage);
  return {
    text: withNames(text, attachments),
    ...(quoted && { quoted }),
    ...(images.length > 0 && { loadImages: () => Promise.all(images.map(loadImage)) }),
  };
}

function isReadableImage(attachment: Attachment): attachment is Required<Attachment> {
  return attachment.download !== undefined && READABLE_IMAGE.test(attachment.mimeType ?? "");
}

function withNames(text: string, attachments: readonly Attachment[]): string {
  const names = attachments.flatMap((each) => (isReadableImage(each) ? [] : `[attachment not shown: ${each.name}]`));
  return [text.trim(), ...names].filter(Boolean).join("\n");
}

async function loadImage({ download, mimeType }: Required<Attachment>): Promise<InboundImage> {
  const { body, contentType } = await download();
  return { data: body.toString("base64"), mimeType: READABLE_IMAGE.exec(contentType)?.[0] ?? mimeType };
}

/** Fetches a file that the platform holds. Of private addresses, only the configured API's own is trusted. */
export async function download(url: string, apiRoot: string, token?: string): Promise<Download> {
  const response = await fetchPublic(url, {
    maxBytes: MAX_IMAGE_BYTES,
    timeoutMs: 30_000,
    allowPrivate: [new URL(apiRoot).host],
    headers: token ? { authorization: `Bearer ${token}` } : {},
  });
  if (response.status === 200 && !response.contentType.startsWith("text/html")) return response;
  // Slack answers a token that may not read files with its sign-in page.
  const answer = response.status === 200 ? "a web page; may the bot read files?" : `status ${response.status}.`;
  throw new ReactorError("channel_refused", `An image could not be downloaded: the answer was ${answer}`);
}
