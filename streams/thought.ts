import { CodeTracker, type Place } from "./code-tracker.ts";
import { UNDECIDED } from "./construct.ts";
import { readTag, type Tag } from "./tag.ts";
import { TextBuffer } from "./text-buffer.ts";

interface ThoughtOptions {
  /** The opening tag, if it stood mid-line and so may have been a mere mention. */
  readonly mention?: string | undefined;
  /** End at the first closing tag that is not quoted, whatever stands around it. */
  readonly eager: boolean;
  onReasoning(text: string): void;
}

/** What follows a thought that never closed for certain. */
interface Aftermath {
  /** The opening tag, if the thought was prose after all. */
  readonly mention?: string;
  readonly text: string;
}

/**
 * The inside of a thinking block. Models think about tags too, so a closing tag that stands in code or answers a nested
 * opening tag is doubtful: it ends the thought only if no better one comes.
 */
export class Thought {
  private readonly code = new CodeTracker();
  /** What may be the start of a tag, or a tag that may be in a code span and what follows it. */
  private held = "";
  /** Text that is not reported as reasoning yet, since it may turn out to be the answer. */
  private readonly kept = new TextBuffer();
  private isBlank = true;
  /** Opening tags that no closing tag has answered, by where they stand. */
  private readonly nested = { prose: 0, span: 0, fence: 0 };
  /** Positions in `kept`. */
  private doubtfulEnd: { at: number; length: number } | undefined;
  private readonly finalAt: { prose?: number; fence?: number } = {};
  private mayHaveEnded = false;
  private readonly options: ThoughtOptions;

  constructor(options: ThoughtOptions) {
    this.options = options;
  }

  /** Returns the text after the closing tag, once that has come. */
  write(delta: string, ended = false): string | undefined {
    this.held += delta;
    if (this.code.awaitsMore(delta, ended)) return undefined;
    const text = this.held;
    let from = 0;
    this.held = "";
    for (let at = text.indexOf("<"); at >= 0; at = text.indexOf("<", at + 1)) {
      const tag = readTag(text, at);
      if (!tag) continue;
      this.take(text.slice(from, at));
      from = at;
      const place = tag === UNDECIDED ? tag : this.placeOf(tag, text.slice(at), ended);
      if (tag === UNDECIDED || place === UNDECIDED) {
        this.held = text.slice(at);
        return undefined;
      }
      if (place === "quoted") this.nested.span = 0;
      else if (this.meet(tag, place)) {
        this.report(this.kept.take());
        return text.slice(at + tag.length);
      }
      // A model whose thought was opened for it may still write the tag itself.
      if (this.isBlank && tag.name === "think") from += tag.length;
    }
    this.take(text.slice(from));
    return undefined;
  }

  /** The message is over. Returns what was not reasoning after all. */
  end(normally: boolean): Aftermath | undefined {
    const rest = this.write("", true);
    if (rest !== undefined) return { text: rest };
    const text = this.kept.take() + this.held;
    const { mention } = this.options;
    const end = normally ? this.doubtfulEnd : undefined;
    // A fence that never closes cannot hide a `<final>`.
    const at = end?.at ?? this.finalAt.prose ?? (this.code.place() === "fence" ? this.finalAt.fence : undefined);
    if (at === undefined && normally && mention) return { mention, text };
    this.report(text.slice(0, at));
    return at === undefined ? undefined : { text: text.slice(at + (end?.length ?? 0)) };
  }

  /**
   * A closing tag at the very end of a span is never meant.
   *
   *     The tag is `</think>`, I believe.
   *                 ^ quoted
   */
  private placeOf(tag: Tag, ahead: string, ended: boolean): Place | "quoted" {
    const place = this.code.placeBefore(ahead, ended);
    if (place !== "span" || !tag.closes) return place;
    if (ahead.length === tag.length && !ended) return UNDECIDED;
    return ahead[tag.length] === "`" ? "quoted" : place;
  }

  /** Whether this tag ends the thought. */
  private meet(tag: Tag, place: Exclude<Place, typeof UNDECIDED>): boolean {
    if (tag.isEmpty) return false;
    if (tag.name === "final") {
      if (tag.closes || place === "span") return false;
      this.finalAt[place] = this.kept.length;
      this.mayHaveEnded = true;
      return false;
    }
    if (!tag.closes) {
      if (!this.isBlank) this.nested[place]++;
      return false;
    }
    const answersNested = this.nested[place] > 0;
    if (this.options.eager || (place === "prose" && !answersNested)) return true;
    if (answersNested) this.nested[place]--;
    // A pair in code is an example, whereas an opening tag in prose may have been a mention.
    if (answersNested && place !== "prose") return false;
    this.doubtfulEnd ??= { at: this.kept.length, length: tag.length };
    this.mayHaveEnded = true;
    return false;
  }

  private take(text: string): void {
    this.code.write(text);
    this.isBlank &&= text.trim() === "";
    if (this.options.mention || this.mayHaveEnded) this.kept.append(text);
    else this.report(text);
  }

  private report(text: string): void {
    if (text !== "") this.options.onReasoning(text);
  }
}
