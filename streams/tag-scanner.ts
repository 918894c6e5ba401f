import { bareCall, type CallListener, callMarkup, jsonArguments } from "./call-markup.ts";
import { type Construct, type Surroundings, UNDECIDED } from "./construct.ts";
import { showsNothing } from "./directives.ts";
import type { Enclosure } from "./enclosure.ts";
import { analysis, type Header, harmonyHeader } from "./harmony.ts";
import { MarkupScanner } from "./markup-scanner.ts";
import { readTag, type Tag } from "./tag.ts";
import { templateTokens } from "./template-tokens.ts";
import { TextBuffer } from "./text-buffer.ts";
import { Thought } from "./thought.ts";
import type { WrittenCall } from "./written-call.ts";

/** What is known of the model that writes a message. */
export interface ReadingHints {
  /** It leaves out the opening thinking tag. With `"maybe"`, text waits for a closing tag, and is shown if none comes. */
  readonly startsInThinking?: boolean | "maybe" | undefined;
  /** Whether it has been offered a tool of this name. */
  readonly isTool?: ((name: string) => boolean) | undefined;
}

interface TagScannerOptions extends ReadingHints {
  readonly enforceFinalTag?: boolean | undefined;
  /** The message carries on from one that broke off inside `<final>`, and may not open it again. */
  readonly resumesFinal?: boolean | undefined;
  onText(text: string): void;
  onReasoning?(text: string): void;
  /** All the text so far was reasoning. False if it is too late to take it back. */
  retract?(): boolean;
}

/** Prose goes on after a closing tag that is only being spoken of. */
const PROSE = /^(?: \p{Ll}|[,.;:)"'])/u;

/** Parts one message's text into what the user may see, what the model thought, and the tools that it calls. */
export class TagScanner {
  readonly markup: MarkupScanner;
  /** The text that `enforceFinalTag` hides, for as long as no final tag has come. */
  untagged: string | undefined = "";
  readonly calls: WrittenCall[] = [];
  hasBrokenCall = false;
  hasLoneClosingTag = false;
  /** Something was taken out that the model should not find in its history. */
  hasMended = false;
  private thought: Thought | undefined;
  private enclosure: Enclosure | undefined;
  /** No tag has come yet, so a closing one would end a thought that the chat template opened. */
  private mayBeThought = true;
  /** The text that waits for such a tag. */
  private waiting: TextBuffer | undefined;
  private inFinal = false;
  private lastShown = "";
  private needsGap = false;
  /** What reading to the end has taught, so that no text is read a third time. */
  private hindsight: "none" | "endsAreDoubtful" | "nothingCloses" = "none";
  private readonly options: TagScannerOptions;
  private readonly callListener: CallListener = {
    enclose: (enclosure) => this.enclose(enclosure),
    onCalls: (calls) => {
      this.hasMended = true;
      this.hasBrokenCall ||= !calls;
      for (const call of [calls ?? []].flat()) this.calls.push(call);
    },
  };

  constructor(options: TagScannerOptions) {
    this.options = options;
    const { isTool, startsInThinking } = options;
    const constructs: Construct[] = [
      { starts: "<", read: (text, at, surroundings) => this.readTag(text, at, surroundings) },
      harmonyHeader((header) => this.meetHeader(header)),
      callMarkup(this.callListener),
      ...(isTool ? [bareCall(isTool, this.callListener)] : []),
      ...templateTokens(() => {
        this.hasMended = true;
      }),
    ];
    this.markup = new MarkupScanner(constructs, (text) => (this.waiting ? this.waiting.append(text) : this.show(text)));
    if (startsInThinking === "maybe") this.waiting = new TextBuffer();
    else if (startsInThinking) this.think(undefined);
  }

  write(delta: string): void {
    this.markup.write(delta);
  }

  /** `normally` is false for a message that was cut short, in which an open thought is never taken for prose. */
  end(normally: boolean): void {
    if (!normally && /^<[^>]{2,}$/.test(this.markup.held)) this.markup.held = "";
    this.markup.end();
    while (this.thought || this.enclosure) {
      const aftermath = this.thought ? this.thought.end(normally) : { text: this.enclosure?.end() ?? "" };
      if (aftermath?.mention) this.hindsight = "nothingCloses";
      else if (this.thought && this.hindsight === "none") this.hindsight = "endsAreDoubtful";
      this.thought = undefined;
      this.enclosure = undefined;
      this.markup.divert(undefined);
      this.markup.pass(aftermath?.mention ?? "");
      this.markup.write(aftermath?.text ?? "");
    }
    this.stopWaiting();
    this.showResumed();
  }

  private readTag(text: string, at: number, { before, atLineStart, ended }: Surroundings) {
    const tag = readTag(text, at);
    if (!tag || tag === UNDECIDED) return tag;
    const end = at + tag.length;
    const mayBeMention = tag.name === "think" && !atLineStart && ` ("'`.includes(before);
    // An empty pair in a sentence hides nothing, so it is being spoken of.
    if (mayBeMention && !tag.closes) {
      const pair = `${text.slice(at, end)}</${text.slice(at + 1, end)}`;
      if (text.startsWith(pair, at)) return { length: pair.length, apply: () => this.markup.pass(pair) };
      if (!ended && pair.startsWith(text.slice(at, at + pair.length))) return UNDECIDED;
    }
    if (mayBeMention && tag.closes && this.mayBeThought) {
      if (text.length < end + 2 && !ended) return UNDECIDED;
      if (PROSE.test(text.slice(end, end + 2))) return undefined;
    }
    const mayFollowFence = tag.closes && (tag.name === "final" ? this.inFinal : this.mayBeThought);
    return { length: tag.length, mayFollowFence, apply: () => this.meet(tag, text.slice(at, end)) };
  }

  private showResumed(): void {
    if (this.options.resumesFinal && this.untagged) this.options.onText(this.untagged);
  }

  private meet(tag: Tag, source: string): void {
    if (tag.isEmpty) return;
    if (tag.name === "think") {
      if (tag.closes) this.closeUnopened();
      else if (showsNothing(this.markup.code.lineSoFar())) this.think(undefined);
      else if (this.hindsight === "nothingCloses") this.markup.pass(source);
      else this.think(source);
      return;
    }
    this.stopWaiting();
    if (tag.closes) this.showResumed();
    this.untagged = undefined;
    // What stands outside the tags is not shown, so its lines and backticks mean nothing inside them.
    if (this.options.enforceFinalTag && !tag.closes && !this.inFinal) {
      this.markup.restart("");
      this.needsGap = this.lastShown !== "";
    }
    this.inFinal = !tag.closes;
  }

  private meetHeader({ channel, recipient }: Header): void {
    this.hasMended = true;
    if (channel === "final") this.closeUnopened();
    this.stopWaiting();
    if (recipient) this.enclose(jsonArguments(recipient, this.callListener));
    else if (channel === "analysis") this.enclose(analysis((text) => this.reason(text)));
    else if (!this.markup.atLineStart) this.markup.pass("\n\n");
  }

  /** A closing tag that is the message's first makes reasoning of all before it. */
  private closeUnopened(): void {
    if (this.mayBeThought && (!this.markup.atTextStart || this.hasMended)) {
      this.hasLoneClosingTag ||= !this.markup.atTextStart;
      this.hasMended = true;
      if (this.waiting) this.reason(this.waiting.take());
      if (this.waiting || this.options.retract?.()) {
        this.markup.restart("");
        this.markup.atTextStart = true;
        this.untagged = "";
        this.calls.length = 0;
        this.hasBrokenCall = false;
      }
    }
    this.stopWaiting();
  }

  private stopWaiting(): void {
    const text = this.waiting?.take();
    this.mayBeThought = false;
    this.waiting = undefined;
    if (text) this.show(text);
  }

  private think(mention: string | undefined): void {
    this.stopWaiting();
    const thought = new Thought({
      mention,
      eager: this.hindsight !== "none",
      onReasoning: (text) => this.reason(text),
    });
    this.thought = thought;
    this.divertTo(thought);
  }

  private enclose(enclosure: Enclosure): void {
    this.enclosure = enclosure;
    this.divertTo(enclosure);
  }

  private divertTo(reader: Pick<Enclosure, "write">): void {
    this.markup.divert((text) => {
      const rest = reader.write(text);
      if (rest === undefined) return undefined;
      this.thought = undefined;
      this.enclosure = undefined;
      return rest;
    });
  }

  private reason(text: string): void {
    if (text !== "") this.options.onReasoning?.(text);
  }

  private show(text: string): void {
    if (!this.options.enforceFinalTag) this.options.onText(text);
    else if (this.inFinal) {
      if (this.needsGap && !this.lastShown.endsWith("\n")) this.options.onText("\n\n");
      this.needsGap = false;
      this.lastShown = text;
      this.options.onText(text);
    } else if (this.untagged !== undefined) this.untagged += text;
  }
}
