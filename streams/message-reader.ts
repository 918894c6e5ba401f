import { type Directive, directives, isHalfDirective } from "./directives.ts";
import { MarkupScanner } from "./markup-scanner.ts";
import type { RepeatFilter } from "./repeat-filter.ts";
import { type ReadingHints, TagScanner } from "./tag-scanner.ts";
import { isToken, type Token, tokens } from "./tokens.ts";

interface MessageOptions extends ReadingHints {
  readonly enforceFinalTag?: boolean | undefined;
  readonly currentMessageId?: string | undefined;
  /** For a message that carries on from one that broke off: the visible text so far, and its filter. */
  readonly continues?: { readonly text: string; readonly filter: RepeatFilter } | undefined;
  onText(text: string): void;
  onDirective(directive: Directive): void;
  onToken(token: Token): void;
  onReasoning?(text: string): void;
  /** All the text so far was reasoning. False if it is too late to take it back. */
  retract(): boolean;
}

/** Reads one message's deltas: strips tags, then directives, then tokens, then what it repeats of an earlier one. */
export class MessageReader {
  readonly tags: TagScanner;
  private directives!: MarkupScanner;
  private tokens!: MarkupScanner;
  private filter: RepeatFilter | undefined;
  /** Empty until the filter lets new text through, then all the visible text until the scanners have adopted it. */
  private context: string | undefined = "";
  private readonly options: MessageOptions;

  constructor(options: MessageOptions) {
    this.options = options;
    const { enforceFinalTag, startsInThinking, isTool, continues, onReasoning } = options;
    this.filter = continues?.filter;
    this.startScanners();
    this.tags = new TagScanner({
      enforceFinalTag,
      startsInThinking,
      isTool,
      resumesFinal: !!continues,
      onText: (text) => this.directives.write(text),
      onReasoning,
      retract: () => this.retract(),
    });
  }

  write(delta: string): void {
    // While a repeat is possible the text is read a character at a time, so that the filter decides at the same
    // point however the deltas fall.
    let at = 0;
    for (; at < delta.length && this.filter?.isDone === false; at++) {
      this.tags.write(delta.charAt(at));
      if (this.context) this.adopt(this.context);
    }
    this.tags.write(at === 0 ? delta : delta.slice(at));
  }

  /** Releases what was held back. Half a tag or directive is dropped if the message did not end `normally`. */
  end(normally: boolean): void {
    this.tags.end(normally);
    // A model that has nothing to say need not say so inside `<final>`.
    const untagged = this.tags.untagged?.trim();
    if (isToken(untagged)) this.options.onToken(untagged);
    if (!normally && isHalfDirective(this.directives.held)) this.directives.held = "";
    this.directives.end();
    this.tokens.end();
    if (this.filter) this.options.onText(this.filter.end(normally));
  }

  private startScanners(): void {
    const { currentMessageId, onDirective, onToken, onText } = this.options;
    this.tokens = new MarkupScanner(tokens(onToken), this.filter ? (text) => this.show(text) : onText);
    this.directives = new MarkupScanner(directives(currentMessageId, onDirective), (text) => this.tokens.write(text));
  }

  private retract(): boolean {
    if (!this.options.retract()) return false;
    this.options.onReasoning?.(this.tokens.held + this.directives.held);
    this.filter = undefined;
    this.context = undefined;
    this.startScanners();
    return true;
  }

  private show(text: string): void {
    const fresh = this.filter?.write(text) ?? text;
    if (fresh === "") return;
    if (this.context !== undefined) this.context = (this.context || this.options.continues?.text) + fresh;
    this.options.onText(fresh);
  }

  /** Whether the new text is inside a fence depends on where the model took up the old one, which is now known. */
  private adopt(context: string): void {
    this.tokens.restart(context);
    this.directives.restart(context + this.tokens.held);
    this.tags.markup.restart(context + this.tokens.held + this.directives.held);
    this.context = undefined;
  }
}
