import type { Directive } from "./directives.ts";
import type { Reply } from "./reply.ts";

/** Gives each directive to the block in which it stood. A reply target or voice holds for later blocks too. */
export class Attachments {
  private waiting: { readonly at: number; readonly directive: Directive }[] = [];
  private readonly urls = new Set<string>();
  private flags: Pick<Reply, "audioAsVoice" | "replyToId"> = {};

  /** `at` is the directive's position in the visible text. */
  add(directive: Directive, at: number): void {
    this.waiting.push({ at, directive });
  }

  /** The reply for a block that ends at `end`. */
  reply(text: string, end = Number.POSITIVE_INFINITY): Reply {
    const mediaUrls: string[] = [];
    const later = this.waiting.findIndex(({ at }) => at > end);
    for (const { directive } of this.waiting.splice(0, later < 0 ? this.waiting.length : later)) {
      if (directive.type === "voice") this.flags = { ...this.flags, audioAsVoice: true };
      else if (directive.type === "reply") this.flags = { ...this.flags, replyToId: directive.id };
      else if (!this.urls.has(directive.url)) {
        this.urls.add(directive.url);
        mediaUrls.push(directive.url);
      }
    }
    return { text, ...(mediaUrls.length > 0 && { mediaUrls }), ...this.flags };
  }

  /** Forgets the directives of void text, and the media of `unsent` replies, which may then be given again. */
  discard(unsent: readonly Reply[]): void {
    this.waiting = [];
    for (const url of unsent.flatMap((reply) => reply.mediaUrls ?? [])) this.urls.delete(url);
  }
}
