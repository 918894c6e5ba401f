// Voice notes as text.
import type { TranscriptionSettings } from "../../config/transcription.ts";

export interface Audio {
  readonly name: string;
  readonly mimeType: string;
  readonly data: Uint8Array;
}

export type Transcribe = (audio: Audio, signal: AbortSignal) => string | Promise<string>;

/** Servers tell the format by the name's ending, and know Telegram's `.oga` and WhatsApp's `.opus` only as `.ogg`. */
const ENDINGS = { ogg: /ogg|opus/, m4a: /mp4|m4a|aac/, mp3: /mpeg|mp3/, webm: /webm/, wav: /wav/, flac: /flac/ };

/** Only the key that is written beside the address goes to it. */
export function endpointTranscriber(settings: TranscriptionSettings | undefined): Transcribe | undefined {
  const { enabled, baseUrl, apiKey, model = "", language } = settings ?? {};
  if (!enabled || !baseUrl) return undefined;
  return async ({ name, mimeType, data }, signal) => {
    const [ending] = Object.entries(ENDINGS).find(([, types]) => types.test(mimeType)) ?? [];
    const body = new FormData();
    body.set("file", new Blob([Buffer.from(data)], { type: mimeType }), ending ? `voice.${ending}` : name);
    body.set("model", model);
    if (language) body.set("language", language);
    const headers = apiKey ? { authorization: `Bearer ${apiKey}` } : undefined;
    const url = `${baseUrl.replace(/\/+$/, "")}/audio/transcriptions`;
    const response = await fetch(url, { method: "POST", headers, body, signal, redirect: "error" });
    if (!response.ok) {
      await response.body?.cancel();
      throw new Error(`The server answered ${response.status}.`);
    }
    const { text } = (await response.json()) as { text?: unknown };
    if (typeof text !== "string") throw new Error("The server's answer has no text.");
    return text;
  };
}
