import { type Construct, UNDECIDED } from "./construct.ts";
import { showsNothing } from "./directives.ts";
import { MarkupScanner } from "./markup-scanner.ts";
import { readTag, type Tag } from "./tag.ts";
import { Thought } from "./thought.ts";

interface TagScannerOptions {
  readonly enforceFinalTag?: boolean | undefined;
  /** The model leaves out the opening thinking tag. */
  readonly startsInThinking?: boolean | undefined;
  /** The message carries on from one that broke off inside `<final>`, and may not open it again. */
  readonly resumesFinal?: boolean | undefined;
  onText(text: string): void;
  onReasoning?(text: string): void;
}

/** Parts one message's text into what the user may see and what the model thought. */
export class TagScanner {
  readonly markup: MarkupScanner;
  /** The text that `enforceFinalTag` hides, for as long as no final tag has come. */
  untagged: string | undefined = "";
  private thought: Thought | undefined;
  private inFinal = false;
  private lastShown = "";
  private needsGap = false;
  /** What reading to the end has taught, so that no text is read a third time. */
  private hindsight: "none" | "endsAreDoubtful" | "nothingCloses" = "none";
  private readonly options: TagScannerOptions;

  constructor(options: TagScannerOptions) {
    this.options = options;
    const tags: Construct = {
      starts: "<",
      read: (text, at) => {
        const tag = readTag(text, at);
        if (!tag || tag === UNDECIDED) return tag;
        const mayFollowFence = this.inFinal && tag.name === "final" && tag.closes;
        return { length: tag.length, mayFollowFence, apply: () => this.meet(tag, text.slice(at, at + tag.length)) };
      },
    };
    this.markup = new MarkupScanner([tags], options.enforceFinalTag ? (text) => this.sift(text) : options.onText);
    if (options.startsInThinking) this.think(undefined);
  }

  write(delta: string): void {
    this.markup.write(delta);
  }

  /** `normally` is false for a message that was cut short, in which an open thought is never taken for prose. */
  end(normally: boolean): void {
    if (!normally && /^<[^>]{2,}$/.test(this.markup.held)) this.markup.held = "";
    this.markup.end();
    while (this.thought) {
      const aftermath = this.thought.end(normally);
      this.thought = undefined;
      this.markup.divert(undefined);
      if (!aftermath) break;
      if (aftermath.mention) this.hindsight = "nothingCloses";
      else if (this.hindsight === "none") this.hindsight = "endsAreDoubtful";
      this.markup.pass(aftermath.mention ?? "");
      this.markup.write(aftermath.text);
    }
    this.showResumed();
  }

  private showResumed(): void {
    if (this.options.resumesFinal && this.untagged) this.options.onText(this.untagged);
  }

  private meet(tag: Tag, source: string): void {
    if (tag.isEmpty) return;
    if (tag.name === "think") {
      if (tag.closes) return;
      if (showsNothing(this.markup.code.lineSoFar())) this.think(undefined);
      else if (this.hindsight === "nothingCloses") this.markup.pass(source);
      else this.think(source);
      return;
    }
    if (tag.closes) this.showResumed();
    this.untagged = undefined;
    // What stands outside the tags is not shown, so its lines and backticks mean nothing inside them.
    if (this.options.enforceFinalTag && !tag.closes && !this.inFinal) {
      this.markup.restart("");
      this.needsGap = this.lastShown !== "";
    }
    this.inFinal = !tag.closes;
  }

  private think(mention: string | undefined): void {
    const onReasoning = (text: string) => this.options.onReasoning?.(text);
    const thought = new Thought({ mention, eager: this.hindsight !== "none", onReasoning });
    this.thought = thought;
    this.markup.divert((text) => {
      const rest = thought.write(text);
      if (rest !== undefined) this.thought = undefined;
      return rest;
    });
  }

  private sift(text: string): void {
    if (!this.inFinal) {
      if (this.untagged !== undefined) this.untagged += text;
      return;
    }
    if (this.needsGap && !this.lastShown.endsWith("\n")) this.options.onText("\n\n");
    this.needsGap = false;
    this.lastShown = text;
    this.options.onText(text);
  }
}
