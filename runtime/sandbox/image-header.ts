export interface ImageHeader {
  readonly mimeType: string;
  readonly width: number;
  readonly height: number;
}

/** The format and size of a PNG, JPEG, GIF or WebP image, read without decoding it. */
export function imageHeader(bytes: Buffer): ImageHeader | undefined {
  const has = (text: string, at = 0) => bytes.toString("latin1", at, at + text.length) === text;
  const header = (format: string, width: number, height: number) => ({ mimeType: `image/${format}`, width, height });
  try {
    if (has("\x89PNG\r\n\x1a\n")) return header("png", bytes.readUInt32BE(16), bytes.readUInt32BE(20));
    if (has("GIF87a") || has("GIF89a")) return header("gif", bytes.readUInt16LE(6), bytes.readUInt16LE(8));
    if (has("\xff\xd8\xff")) {
      const frame = jpegFrame(bytes);
      return header("jpeg", bytes.readUInt16BE(frame + 7), bytes.readUInt16BE(frame + 5));
    }
    if (!has("RIFF")) return undefined;
    if (has("WEBPVP8X", 8)) return header("webp", bytes.readUIntLE(24, 3) + 1, bytes.readUIntLE(27, 3) + 1);
    if (has("WEBPVP8 ", 8)) return header("webp", bytes.readUInt16LE(26) & 0x3fff, bytes.readUInt16LE(28) & 0x3fff);
    if (!has("WEBPVP8L", 8)) return undefined;
    const bits = bytes.readUInt32LE(21);
    return header("webp", (bits & 0x3fff) + 1, ((bits >>> 14) & 0x3fff) + 1);
  } catch {
    // The file ends inside its header.
    return undefined;
  }
}

/** Whether the file ends as its format does. A download that was cut short does not. */
export function looksWhole(bytes: Buffer, { mimeType }: ImageHeader): boolean {
  if (mimeType === "image/webp") return bytes.length >= bytes.readUInt32LE(4) + 8;
  if (mimeType === "image/gif") return bytes.at(-1) === 0x3b;
  if (mimeType === "image/png") return bytes.subarray(-12).includes("IEND");
  // Phones append data to a photo, so its end marker is sought anywhere after the last start of a scan.
  return bytes.includes("\xff\xd9", bytes.lastIndexOf("\xff\xda", "latin1"), "latin1");
}

/** The offset of the start-of-frame segment: markers C0 to CF, but for three that mean something else. */
function jpegFrame(bytes: Buffer): number {
  for (let at = 2; ; ) {
    const marker = bytes.readUInt8(at + 1);
    if (bytes[at] !== 0xff || marker === 0xff) at += 1;
    else if (marker >> 4 === 0xc && marker !== 0xc4 && marker !== 0xc8 && marker !== 0xcc) return at;
    else at += 2 + bytes.readUInt16BE(at + 2);
  }
}
