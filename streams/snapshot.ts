import { isHighSurrogate } from "./graphemes.ts";

/** Growing text without white space at its edges or half a character at its end, at a cost that does not grow. */
export class Snapshot {
  text = "";
  private unshown = "";

  append(delta: string): void {
    const shown = isHighSurrogate(delta.charCodeAt(delta.length - 1)) ? delta.slice(0, -1) : delta.trimEnd();
    if (shown === "") this.unshown += delta;
    else {
      this.text = this.text === "" ? (this.unshown + shown).trimStart() : this.text + this.unshown + shown;
      this.unshown = delta.slice(shown.length);
    }
  }
}
