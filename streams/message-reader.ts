import { type Directive, directives, isHalfDirective } from "./directives.ts";
import { MarkupScanner } from "./markup-scanner.ts";
import type { RepeatFilter } from "./repeat-filter.ts";
import { TagScanner } from "./tag-scanner.ts";
import { isToken, type Token, tokens } from "./tokens.ts";

interface MessageOptions {
  readonly enforceFinalTag?: boolean | undefined;
  readonly startsInThinking?: boolean | undefined;
  readonly currentMessageId?: string | undefined;
  /** For a message that carries on from one that broke off: the visible text so far, and its filter. */
  readonly continues?: { readonly text: string; readonly filter: RepeatFilter } | undefined;
  onText(text: string): void;
  onDirective(directive: Directive): void;
  onToken(token: Token): void;
  onReasoning?(text: string): void;
}

/** Reads one message's deltas: strips tags, then directives, then tokens, then what it repeats of an earlier one. */
export class MessageReader {
  private readonly tags: TagScanner;
  private readonly directives: MarkupScanner;
  private readonly tokens: MarkupScanner;
  private readonly filter: RepeatFilter | undefined;
  /** Empty until the filter lets new text through, then all the visible text until the scanners have adopted it. */
  private context: string | undefined = "";
  private readonly options: MessageOptions;

  constructor(options: MessageOptions) {
    this.options = options;
    const { enforceFinalTag, startsInThinking, continues, onToken, onReasoning } = options;
    this.tokens = new MarkupScanner(tokens(onToken), continues ? (text) => this.show(text) : options.onText);
    const constructs = directives(options.currentMessageId, options.onDirective);
    this.directives = new MarkupScanner(constructs, (text) => this.tokens.write(text));
    const onText = (text: string) => this.directives.write(text);
    this.tags = new TagScanner({ enforceFinalTag, startsInThinking, resumesFinal: !!continues, onText, onReasoning });
    this.filter = continues?.filter;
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
