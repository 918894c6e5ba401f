// pi goes by the catalogue's switches, which a Claude that is newer, or behind another provider, may lack.
import { claudeVersion } from "../models/claude.ts";
import type { ModelSpec } from "../models/model.ts";
import { BEDROCK, modelFields, type Payload, type Quirk, section } from "./quirk.ts";

const MESSAGES = "anthropic-messages";
const BINDING_BETA = "thinking-binding-controls-2026-08-01";
const EFFORT_BETA = "mid-conversation-output-config-2026-07-01";

/** Anthropic's test string, which makes Claude refuse every request that contains it. A user or a web page can plant it. */
const REFUSAL_TRIGGER = "ANTHROPIC_MAGIC_STRING_TRIGGER_REFUSAL";
const defuse = (json: string) => json.replaceAll(REFUSAL_TRIGGER, "(a refusal test string was removed here)");

const since = (version: number) => (model: ModelSpec) =>
  (model.api === MESSAGES || model.api === BEDROCK) && claudeVersion(model.id) >= version;

export const CLAUDE_QUIRKS: readonly Quirk[] = [
  { applies: since(4.6), compat: { forceAdaptiveThinking: true } },
  {
    // It refuses sampling parameters and a thinking budget. On Bedrock, pi knows that only of the ids that it lists.
    applies: since(4.7),
    payload(payload, { model, thinkLevel, extraParams }) {
      const fields = modelFields(payload, model);
      for (const name of ["temperature", "top_p", "top_k"]) delete fields[name];
      if (model.api !== BEDROCK) return;
      delete section(payload, "inferenceConfig").temperature;
      if (thinkingOf(fields) !== "enabled" || extraParams?.thinking) return;
      const effort = model.thinkingLevelMap?.[thinkLevel] ?? (thinkLevel === "minimal" ? "low" : thinkLevel);
      Object.assign(fields, { thinking: { type: "adaptive", display: "summarized" }, output_config: { effort } });
      delete fields.anthropic_beta;
    },
  },
  {
    // It refuses a thinking block once anything before it has changed, as history limits and pruning make it.
    // https://platform.claude.com/docs/build-with-claude/preserved-thinking
    applies: since(5.1),
    payload(payload, { model }) {
      const fields = modelFields(payload, model);
      // With thinking off it cannot be asked to drop them.
      if (thinkingOf(fields) !== "adaptive") return dropThinking(payload);
      section(fields, "thinking").block_binding ??= { prefix_mismatch_behavior: "drop_block" };
      // A configured `anthropic-beta` header takes the place of all the betas that pi would name.
      const list = model.api === BEDROCK ? "anthropic_beta" : "betas";
      const needed = model.compat?.supportsMidConvoEffort ? [BINDING_BETA, EFFORT_BETA] : [BINDING_BETA];
      fields[list] = [...new Set([...((fields[list] as string[] | undefined) ?? []), ...needed])];
    },
  },
  {
    // Searched for in the request's JSON, which is there anyway, so the history is not copied.
    applies: (model) => model.api === MESSAGES || /claude/i.test(model.id),
    body: defuse,
  },
  {
    // Bedrock's JSON never passes through our hands.
    applies: (model) => model.api === BEDROCK,
    context(context) {
      const json = JSON.stringify(context);
      return json.includes(REFUSAL_TRIGGER) ? JSON.parse(defuse(json)) : context;
    },
  },
];

const thinkingOf = (fields: Payload) => (fields.thinking as Payload | undefined)?.type;

function dropThinking(payload: Payload): void {
  const isThinking = ({ type, reasoningContent }: Payload) => reasoningContent || String(type).endsWith("thinking");
  for (const message of payload.messages as { content: string | Payload[] }[]) {
    if (Array.isArray(message.content)) message.content = message.content.filter((block) => !isThinking(block));
  }
}
