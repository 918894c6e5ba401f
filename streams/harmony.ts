// gpt-oss writes its reasoning, its calls and its answer as messages in channels, each with a header.
import { type Construct, matchAt, UNDECIDED } from "./construct.ts";
import type { Enclosure } from "./enclosure.ts";
import { isUnfinishedTag } from "./tag.ts";

export interface Header {
  readonly channel: string | undefined;
  /** The tool that the message is addressed to. */
  readonly recipient: string | undefined;
}

const HEADER_CHARS = 200;
const LEAD = /<\|(?:start|channel)\|>/y;
const HEADER = /^(?:<\|(?:start|channel|constrain)\|>[\w .=/:-]*){1,4}<\|message\|>/;
const NEXT_MARKER = /<\|(?:end|return|call|start|channel)\|>/;
const LONGEST_MARKER = "<|channel|>".length;

//     <|start|>assistant<|channel|>commentary to=functions.read <|constrain|>json<|message|>
//     ^
export function harmonyHeader(found: (header: Header) => void): Construct {
  return {
    starts: "<",
    read(text, at, { ended }) {
      if (!matchAt(LEAD, text, at)) return isUnfinishedTag(text, at) ? UNDECIDED : undefined;
      const header = HEADER.exec(text.slice(at, at + HEADER_CHARS))?.[0];
      if (!header) return text.length - at < HEADER_CHARS && !ended ? UNDECIDED : undefined;
      const channel = /<\|channel\|> ?(\w+)/.exec(header)?.[1];
      const recipient = /\bto=([\w./:-]+)/.exec(header)?.[1];
      return { length: header.length, mayFollowFence: true, apply: () => found({ channel, recipient }) };
    },
  };
}

/** The text of the analysis channel, up to the next marker. */
export function analysis(onReasoning: (text: string) => void): Enclosure {
  let held = "";
  return {
    write(delta) {
      const text = held + delta;
      const marker = text.search(NEXT_MARKER);
      const end = marker >= 0 ? marker : text.indexOf("<", text.length - LONGEST_MARKER);
      onReasoning(end < 0 ? text : text.slice(0, end));
      held = end < 0 ? "" : text.slice(end);
      return marker >= 0 ? held : undefined;
    },
    end() {
      onReasoning(held);
      return "";
    },
  };
}
