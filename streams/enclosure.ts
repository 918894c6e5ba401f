import { TextBuffer } from "./text-buffer.ts";

/** A stretch of a message that is not Markdown, and is read apart from the rest: a thought, or a tool call. */
export interface Enclosure {
  /** Returns the text after its end, once that has come. */
  write(delta: string): string | undefined;
  /** The message is over. Returns what was not part of it after all. */
  end(): string;
}

/** No end marker is longer. */
const MARKER_CHARS = 128;

/** Runs to the first match of `marker`. `onEnd` gets all of it, marker included, and returns what to give back. */
export function upTo(marker: RegExp, onEnd: (body: string, isClosed: boolean) => string): Enclosure {
  const body = new TextBuffer();
  let tail = "";
  return {
    write(delta) {
      const match = marker.exec(tail + delta);
      const end = match ? match.index + match[0].length - tail.length : delta.length;
      body.append(delta.slice(0, end));
      if (match) return onEnd(body.take(), true) + delta.slice(end);
      tail = (tail + delta).slice(-MARKER_CHARS);
      return undefined;
    },
    end: () => onEnd(body.take(), false),
  };
}

/** Runs to the end of the JSON object or array that it begins with. A `<` outside its strings breaks it off. */
export function upToEndOfJson(onEnd: (json: string, isClosed: boolean) => string): Enclosure {
  const body = new TextBuffer();
  let depth = 0;
  let place: "outside" | "string" | "escape" = "outside";
  return {
    write(delta) {
      for (let at = 0; at < delta.length; at++) {
        const char = delta[at];
        if (place === "escape") place = "string";
        else if (char === '"') place = place === "string" ? "outside" : "string";
        else if (place === "string") place = char === "\\" ? "escape" : place;
        else if (char === "{" || char === "[") depth++;
        else if (char === "<" || ((char === "}" || char === "]") && --depth === 0)) {
          const end = char === "<" ? at : at + 1;
          return onEnd(body.take() + delta.slice(0, end), char !== "<") + delta.slice(end);
        }
      }
      body.append(delta);
      return undefined;
    },
    end: () => onEnd(body.take(), false),
  };
}
