import { Attachments } from "./attachments.ts";
import { type Block, Chunker } from "./chunker.ts";
import type { Directive } from "./directives.ts";
import type { Chunking, Reply } from "./reply.ts";

/** A reply, and the block that it was made from unless it is media alone. */
export interface CutBlock {
  readonly reply: Reply;
  readonly block?: Block;
}

/** Turns visible text and directives into replies. */
export class BlockWriter {
  private readonly attachments = new Attachments();
  private chunker: Chunker;
  private length: number;
  private isEnding = false;
  /** While ending: the latest block, which gets all directives that are left if no other follows. */
  private last: Block | undefined;
  private readonly chunking: Chunking;
  private readonly onCut: (cut: CutBlock) => void;

  /** `sent` is text that has gone out before, and which the coming text follows. */
  constructor(chunking: Chunking, onCut: (cut: CutBlock) => void, sent = "") {
    this.chunking = chunking;
    this.onCut = onCut;
    this.chunker = this.chunkerAfter(sent);
    this.length = sent.length;
  }

  get pending(): string {
    return this.chunker.pending;
  }

  write(text: string): void {
    this.length += text.length;
    this.chunker.write(text);
  }

  attach(directive: Directive): void {
    this.attachments.add(directive, this.length);
  }

  end(): void {
    this.isEnding = true;
    this.chunker.end();
    const block = this.last;
    const reply = this.attachments.reply(block?.text ?? "");
    if (block || reply.mediaUrls) this.onCut({ reply, block });
  }

  /** Goes back to the end of `sent`, dropping what was written since, and the `unsent` replies made from it. */
  rewind(sent: string, unsent: readonly Reply[]): void {
    this.attachments.discard(unsent);
    this.chunker = this.chunkerAfter(sent);
    this.length = sent.length;
  }

  private chunkerAfter(sent: string): Chunker {
    const onBlock = (next: Block) => {
      const block = this.isEnding ? this.last : next;
      if (this.isEnding) this.last = next;
      if (block) this.onCut({ reply: this.attachments.reply(block.text, block.reach), block });
    };
    return new Chunker(this.chunking, onBlock, sent);
  }
}
