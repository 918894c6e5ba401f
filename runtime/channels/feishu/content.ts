// What a Feishu message holds, as words and attachments.
import type { Attachment } from "../attachments.ts";
import { type Content, note, toLines } from "../incoming.ts";
import { spellOut } from "../markup.ts";

export interface Body {
  readonly type: string;
  /** JSON, in a shape that depends on the type. */
  readonly content: string;
  /** Missing where Feishu gives no files, as inside a forwarded conversation. */
  downloadOf?(key: string, type: "image" | "file"): Attachment["download"];
}

/** A whole message's content, or any part of a post or a card. */
interface Element {
  readonly tag?: string;
  readonly title?: string | Element;
  readonly text?: string | Element;
  readonly content?: string | Parts;
  readonly href?: string;
  readonly user_id?: string;
  readonly chat_id?: string;
  readonly emoji_type?: string;
  readonly image_key?: string;
  readonly file_key?: string;
  readonly file_name?: string;
  readonly name?: string;
  readonly latitude?: string;
  readonly longitude?: string;
  readonly header?: Element;
  readonly body?: Element;
  readonly elements?: Parts;
  readonly fields?: Parts;
  readonly columns?: Parts;
}

/** A post is lines of elements, and a card either that or elements alone. */
type Parts = readonly (Element | readonly Element[])[];

/** Types whose few fields say it all. */
const PLAIN_DATA = /^(todo|vote|video_chat|hongbao|calendar|general_calendar|share_calendar_event)$/;
const WITH_ELEMENTS = /^(text|post|interactive|image|file|audio|media|location|share_user|share_chat)$/;

/** Mentions stand in the text as `@_user_1`. */
export function contentOf({ type, content, downloadOf }: Body): Content {
  if (type === "sticker") return { text: note("sticker") };
  if (PLAIN_DATA.test(type)) return { text: note(type.replaceAll("_", " "), content) };
  if (!WITH_ELEMENTS.test(type)) return { text: "", attachments: [{ name: type }] };
  const attachments: Attachment[] = [];

  function attach(file: Attachment, key = "", as: "image" | "file" = "file"): string {
    attachments.push({ ...file, download: downloadOf?.(key, as) });
    return "";
  }

  function textOf(part: string | Element | Parts | undefined): string {
    if (typeof part !== "object" || !part) return part ?? "";
    if (Array.isArray(part)) {
      return part.map((line) => (Array.isArray(line) ? line.map(textOf).join("") : textOf(line))).join("\n");
    }
    const element = part as Element;
    switch (element.tag) {
      case "at":
        return element.user_id ?? "";
      case "a":
        return spellOut(textOf(element.text), element.href ?? textOf(element.text));
      case "code_block":
        return `\`\`\`\n${element.text}\n\`\`\``;
      case "emotion":
        return `:${element.emoji_type}:`;
      case "img":
      case "image":
        return attach({ name: "image", mimeType: "image/png" }, element.image_key, "image");
      case "audio":
        return attach({ name: "voice.ogg", voice: true }, element.file_key);
      case "file":
      case "media":
        return attach({ name: element.file_name ?? "video.mp4" }, element.file_key);
      case "location":
        return note("location", element.name, element.latitude, element.longitude);
      case "share_user":
        return note("contact", element.user_id);
      case "share_chat":
        return note("group", element.chat_id);
    }
    const { header, title, text, content, body, elements, fields, columns } = element;
    return toLines(...[header, title, text, content, body, elements, fields, columns].map(textOf));
  }

  const parsed = JSON.parse(content);
  return { text: textOf({ ...(parsed.zh_cn ?? parsed), tag: type }).trim(), attachments };
}
