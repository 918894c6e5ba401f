// The hooks that pi emits only from `prompt()`, or not in the way we need, and that a run therefore emits itself.
import type { Message as PiMessage } from "@mariozechner/pi-ai";
import { type AgentSession, convertToLlm, wrapRegisteredTools } from "@mariozechner/pi-coding-agent";
import { timeout } from "../async/timeout.ts";
import type { EntryBody, ImagePart } from "../stores/transcript.ts";
import type { Tool } from "../tools/tool.ts";

/** `close`, `reset` and `delete` wait no longer for `session_shutdown`. */
const SHUTDOWN_MS = 2000;

export interface RunInput {
  readonly prompt: string;
  readonly images: readonly ImagePart[] | undefined;
}

export interface ExtensionHooks {
  /** They reach the model through the tool policy like any other. */
  readonly tools: readonly Tool[];
  handles(event: string): boolean;
  /** Undefined if an extension has dealt with the message itself. */
  input(input: RunInput): Promise<RunInput | undefined>;
  /** The system prompt that the extensions want for this run, and the messages that they add. */
  beforeStart(input: RunInput, systemPrompt: string): Promise<{ systemPrompt?: string; entries: EntryBody[] }>;
  context(messages: PiMessage[]): Promise<PiMessage[]>;
  /** Never rejects. */
  close(): Promise<void>;
}

export async function bindExtensions(session: AgentSession, warn: (text: string) => void): Promise<ExtensionHooks> {
  const runner = session.extensionRunner;
  /** A hook may fail on every delta, and is reported once a run. */
  const reported = new Set<string>();
  await session.bindExtensions({
    onError({ extensionPath, event, error }) {
      const fault = `The extension ${extensionPath} failed in ${event}`;
      if (!reported.has(fault)) warn(`${fault}: ${error}`);
      reported.add(fault);
    },
  });
  return {
    tools: wrapRegisteredTools(runner.getAllRegisteredTools(), runner) as unknown as Tool[],
    handles: (event) => runner.hasHandlers(event),
    async input(input) {
      const result = await runner.emitInput(input.prompt, input.images?.slice(), "rpc");
      if (result.action === "handled") return undefined;
      return result.action === "transform" ? { prompt: result.text, images: result.images ?? input.images } : input;
    },
    async beforeStart({ prompt, images }, systemPrompt) {
      reported.clear();
      const options = { cwd: session.sessionManager.getCwd() };
      const result = await runner.emitBeforeAgentStart(prompt, images?.slice(), systemPrompt, options);
      const entries = (result?.messages ?? []).map((message) => ({ ...message, type: "custom_message" as const }));
      return { systemPrompt: result?.systemPrompt, entries };
    },
    context: async (messages) => convertToLlm(await runner.emitContext(messages)),
    async close() {
      const shutdown = runner.emit({ type: "session_shutdown", reason: "quit" });
      await timeout(shutdown, { ms: SHUTDOWN_MS, ref: true }).catch(() => {});
      session.dispose();
    },
  };
}
