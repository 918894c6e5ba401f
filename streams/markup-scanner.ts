import { CodeTracker, type Place } from "./code-tracker.ts";
import { type Construct, type Match, type Surroundings, UNDECIDED } from "./construct.ts";

/** Takes the text over from the scanner, and hands back what follows its end. */
type Diversion = (text: string) => string | undefined;

/** Held text is read again for every delta while it is this short, and after that whenever it has doubled. */
const SHORT = 32;
const LINE_FEED = 10;
const SPACE = 32;

/**
 * Takes constructs out of streamed Markdown, except where they stand in code, and lets all else through at once.
 * Only what may yet become a construct is held back.
 */
export class MarkupScanner implements Surroundings {
  atLineStart = true;
  atTextStart = true;
  ended = false;
  /** The text that is not decided yet. */
  held = "";
  /** Follows the text that has been let through. */
  code = new CodeTracker();

  private readonly byStart: (readonly Construct[] | undefined)[] = new Array(128).fill(undefined);
  /** For held text: how long it was when it was last read, what is worth waiting for, and how it ends. */
  private readAt = 0;
  private waitingFor: RegExp | undefined;
  private lastDelta = "";
  private diversion: Diversion | undefined;
  /** How the output ends: its last character, and the line feeds since its last word. The start is a paragraph's. */
  private lastCode = LINE_FEED;
  private lineFeeds = 2;
  /** After a removal: the white space that would now be doubled. */
  private surplus: { lineFeeds: number; spaces: boolean } | undefined;
  private readonly onText: (text: string) => void;

  constructor(constructs: readonly Construct[], onText: (text: string) => void) {
    this.onText = onText;
    for (const construct of constructs) {
      for (const start of construct.starts) {
        const code = start.charCodeAt(0);
        this.byStart[code] = [...(this.byStart[code] ?? []), construct];
      }
    }
  }

  get before(): string {
    return String.fromCharCode(this.lastCode);
  }

  get inWord(): boolean {
    const code = this.lastCode;
    return (code >= 48 && code <= 57) || code === 95 || ((code | 32) >= 97 && (code | 32) <= 122);
  }

  write(delta: string): void {
    if (delta === "") return;
    if (this.held === "") this.scan(delta);
    else {
      this.held += delta;
      if (!this.code.awaitsMore(delta, false) && this.isWorthReading(delta)) this.scanHeld();
    }
    this.lastDelta = delta;
  }

  /** Decides what is held, knowing that nothing follows. Later writes are decided at once. */
  end(): void {
    this.ended = true;
    this.code.awaitsMore("", true);
    this.scanHeld();
  }

  /** Hands the coming text to `diversion` until that gives some back; `undefined` takes it back at once. */
  divert(diversion: Diversion | undefined): void {
    this.diversion = diversion;
  }

  /** Carries on as if `context` were all the text that had been let through. */
  restart(context: string): void {
    this.code = new CodeTracker(context);
    if (context !== "") return;
    this.atLineStart = true;
    this.lineFeeds = 2;
  }

  /** Lets text through unread. */
  pass(text: string): void {
    if (text === "") return;
    this.surplus = undefined;
    let at = text.length;
    let lineFeeds = 0;
    for (; at > 0 && text.charCodeAt(at - 1) <= SPACE; at--) if (text.charCodeAt(at - 1) === LINE_FEED) lineFeeds++;
    this.lineFeeds = at > 0 ? lineFeeds : this.lineFeeds + lineFeeds;
    this.atLineStart = this.lineFeeds > 0;
    this.atTextStart &&= at === 0;
    this.lastCode = text.charCodeAt(text.length - 1);
    this.code.write(text);
    this.onText(text);
  }

  private isWorthReading(delta: string): boolean {
    if (!this.waitingFor || this.readAt <= SHORT || this.held.length >= 2 * this.readAt) return true;
    return this.waitingFor.test(this.lastDelta.slice(-1) + delta);
  }

  private scanHeld(): void {
    const text = this.held;
    this.held = "";
    this.scan(text);
  }

  private scan(text: string): void {
    for (let rest: string | undefined = text; rest; ) {
      if (this.diversion) {
        rest = this.diversion(rest);
        if (rest !== undefined) this.diversion = undefined;
      } else rest = this.scanToMatch(this.surplus ? this.skipSurplus(rest, this.surplus) : rest);
    }
  }

  /** Lets text through up to the first construct outside code, and returns what follows that. */
  private scanToMatch(text: string): string | undefined {
    let from = 0;
    for (let at = 0; at < text.length; at++) {
      const code = text.charCodeAt(at);
      const constructs = code < 128 ? this.byStart[code] : undefined;
      if (!constructs) continue;
      if (at === from || text.charCodeAt(at - 1) <= SPACE) {
        this.pass(text.slice(from, at));
        from = at;
      } else {
        this.atLineStart = false;
        this.atTextStart = false;
        this.lastCode = text.charCodeAt(at - 1);
      }

      for (const construct of constructs) {
        const match = construct.read(text, at, this);
        if (!match || (match === UNDECIDED && this.ended)) continue;
        this.pass(text.slice(from, at));
        from = at;
        const place = match === UNDECIDED ? match : this.placeOf(match, text.slice(at));
        if (match === UNDECIDED || place === UNDECIDED) {
          this.held = text.slice(at);
          this.readAt = this.held.length;
          this.waitingFor = match === UNDECIDED ? construct.endsAt : undefined;
          return undefined;
        }
        if (place !== "prose") break;
        this.remove(match);
        return text.slice(at + match.length);
      }
    }
    this.pass(from === 0 ? text : text.slice(from));
    return undefined;
  }

  private placeOf(match: Match, ahead: string): Place {
    const place = this.code.placeBefore(ahead, this.ended);
    if (place === "prose" && match.mayBeQuoted && !this.atTextStart && this.code.isQuoted()) return "fence";
    return place === "fence" && match.mayFollowFence && this.code.closesFence() ? "prose" : place;
  }

  private remove(match: Match): void {
    const afterSpace = this.lastCode === SPACE;
    // A construct on a line of its own takes that line with it, and in a paragraph of its own that paragraph.
    const lineFeeds = afterSpace ? 0 : Math.min(this.lineFeeds, 2);
    this.surplus = { lineFeeds, spaces: afterSpace || this.atLineStart };
    match.apply();
  }

  private skipSurplus(text: string, surplus: { lineFeeds: number; spaces: boolean }): string {
    for (let at = 0; at < text.length; at++) {
      const char = text[at];
      if (char === "\n" && surplus.lineFeeds > 0) {
        surplus.lineFeeds--;
        surplus.spaces = false;
      } else if (char === "\r" ? surplus.lineFeeds === 0 : char !== " " || !surplus.spaces) {
        this.surplus = undefined;
        return text.slice(at);
      }
    }
    return "";
  }
}
