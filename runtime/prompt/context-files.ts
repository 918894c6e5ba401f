import type { AgentSettings } from "../config/agents.ts";
import { clipToTokens, equalShare, keepEnds } from "../context/clip.ts";
import { estimateTokens } from "../context/window.ts";
import type { TextFile } from "./scan.ts";

/** The files may take this much of a model's window, whatever the settings allow. */
const WINDOW_SHARE = 0.25;

/** The files within their limits. Short ones stay whole, and long ones share the rest equally. */
export function fitFiles(files: readonly TextFile[], settings: AgentSettings, window: number): TextFile[] {
  const lengths = files.map(({ text }) => text.length);
  const chars = Math.min(settings.bootstrapMaxChars, equalShare(lengths, settings.bootstrapTotalMaxChars));
  const tail = Math.floor(chars / 4);
  const texts = files.map(({ text }) => keepEnds(text, chars - tail, tail));
  const tokens = equalShare(texts.map(estimateTokens), window * WINDOW_SHARE);
  return files.map((file, place) => {
    const cut = texts[place] as string;
    const text = estimateTokens(cut) > tokens ? clipToTokens(file.text, tokens) : cut;
    return text === file.text ? file : { path: file.path, text };
  });
}
