import type { AnswerOptions } from "./answer.ts";
import { Attachments } from "./attachments.ts";
import { MessageReader } from "./message-reader.ts";
import type { Reply } from "./reply.ts";
import { resolveChunking } from "./settings.ts";

interface VisibleOptions extends AnswerOptions {
  readonly startsInThinking?: boolean | undefined;
}

/** One finished message as the user saw it, uncut. Its text is empty if the model was silent. */
export function visibleReply(text: string, settings: VisibleOptions = {}): Reply {
  const attachments = new Attachments();
  let visible = "";
  let isSilenced = false;
  const reader = new MessageReader({
    enforceFinalTag: settings.enforceFinalTag,
    currentMessageId: settings.currentMessageId,
    startsInThinking: settings.startsInThinking,
    onText(text) {
      visible += text;
    },
    retract() {
      // A longer text had begun to go out in blocks.
      if (visible.length > resolveChunking(settings.chunking).maxChars) return false;
      visible = "";
      attachments.discard([]);
      return true;
    },
    onDirective: (directive) => attachments.add(directive, 0),
    onToken(token) {
      isSilenced ||= token === "HEARTBEAT_OK" && !!settings.heartbeat;
    },
  });
  reader.write(text);
  reader.end(true);
  return isSilenced ? { text: "" } : attachments.reply(visible.trim());
}
