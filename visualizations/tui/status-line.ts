import { type Component, truncateToWidth, visibleWidth } from "@earendil-works/pi-tui";
import type { SessionState } from "../../machines/state.ts";
import { count, plural } from "../figures.ts";
import { printableLine } from "../printable.ts";
import { accent, caution, dim, good } from "./theme.ts";

const GAP = " · ";

/** The chart's state, the model, the profile and the context's use, and under them the keys that work just now. */
export class StatusLine implements Component {
  state: SessionState = "idle";
  sessionKey = "";
  model?: string;
  profile?: string;
  thinkLevel?: string;
  contextTokens?: number;
  contextWindow?: number;
  /** How many tool calls wait for the user's decision. */
  waiting = 0;
  /** Takes the place of the usual keys. */
  hint?: string;

  invalidate(): void {}

  render(width: number): string[] {
    const idle = this.state === "idle";
    const style = idle ? good : this.state === "attempting" ? accent : caution;
    const thinking = this.thinkLevel && `think ${this.thinkLevel}`;
    return [
      spread([style(`● ${this.state}`), ...texts(this.model, this.profile)].join(dim(GAP)), this.#context(), width),
      dim(spread(`  ${this.hint ?? this.#keys()}`, texts(thinking, `session ${this.sessionKey}`).join(GAP), width)),
    ];
  }

  #keys(): string {
    if (this.waiting > 0) return `${plural(this.waiting, "call")} waiting · /approve · /deny [reason]`;
    const isResting = this.state === "idle" || this.state === "awaitingApproval";
    return isResting ? "/help · Ctrl+O unfold · Ctrl+D quit" : "Type to steer · Esc abort · Ctrl+O unfold";
  }

  #context(): string {
    const { contextTokens: used, contextWindow: window } = this;
    if (window === undefined) return "";
    return dim(
      used === undefined ? `${count(window)} context` : `${Math.round((100 * used) / window)}% of ${count(window)}`,
    );
  }
}

function texts(...parts: (string | undefined)[]): string[] {
  return parts.flatMap((part) => (part ? printableLine(part) : []));
}

/** Both ends of one line. The right one gets half of it at most. */
function spread(left: string, right: string, width: number): string {
  const end = truncateToWidth(right, Math.floor(width / 2), "…");
  const room = width - visibleWidth(end);
  return truncateToWidth(left, room - 1, "…", true).concat(" ", end);
}
