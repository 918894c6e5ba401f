import { LRUCache } from "lru-cache";
import type { ChannelHints } from "../channels/channel.ts";
import type { AgentSettings } from "../config/agents.ts";
import { contextLimits } from "../context/window.ts";
import type { ModelSpec } from "../models/model.ts";
import type { Workspace } from "../sandbox/workspace.ts";
import type { RunOptions } from "../stores/run.ts";
import { fitFiles } from "./context-files.ts";
import { PROMPT_MODES, type PromptFacts, SECTIONS } from "./sections.ts";
import { listSkills } from "./skills.ts";
import { createNotesReader, type WorkspaceNotes } from "./workspace-notes.ts";

const MAX_SKILL_LIST_TOKENS = 4500;
const MINIMAL_FILES = ["AGENTS.md", "TOOLS.md"];

interface SystemPrompt {
  readonly text: string;
  readonly sections: readonly { readonly name: string; readonly text: string }[];
}

interface PromptInput {
  readonly workspace: Workspace;
  readonly tools: readonly { readonly name: string }[];
  readonly request: RunOptions;
  readonly model: ModelSpec;
  readonly channelHints?: ChannelHints;
  readonly isGroup: boolean;
}

export interface Prompter {
  /** The same inputs give the very same object, to any session, until a context file or a skill changes. */
  build(input: PromptInput): Promise<SystemPrompt>;
}

interface PrompterOptions {
  readonly settings: AgentSettings;
  readonly agentId: string;
  /** The agent's own instructions, which open the prompt. */
  readonly identity?: string;

  warn(text: string): void;
}

/** Everything in a prompt that can differ between two runs of one agent, but for the workspace's notes. */
type Variant = ReturnType<typeof variantOf>;

/** One for each agent. */
export function createPrompter({ settings, agentId, identity, warn }: PrompterOptions): Prompter {
  const warned = new LRUCache<string, true>({ maxSize: 1000, sizeCalculation: () => 1 });
  const warnOnce = (text: string) => {
    if (!warned.get(text)) warn(text);
    warned.set(text, true);
  };
  const readNotes = createNotesReader(warnOnce);
  const prompts = new LRUCache<string, SystemPrompt>({
    maxSize: 1_000_000,
    sizeCalculation: ({ text }, key) => text.length + key.length,
  });

  const names = SECTIONS.map(({ name }) => name);
  for (const name of Object.keys(settings.promptSections).filter((name) => !names.includes(name))) {
    warn(`promptSections.${name} is ignored: the prompt's sections are ${names.join(", ")}.`);
  }

  function factsOf(variant: Variant, notes: WorkspaceNotes | undefined): PromptFacts {
    const offered = (notes?.skills ?? []).filter(({ name }) => settings.skills?.includes(name) ?? true);
    // A skill is of no use to a model that cannot open it.
    const readable = variant.tools.includes("read") ? offered : [];
    const skills = listSkills(readable, Math.min(MAX_SKILL_LIST_TOKENS, variant.window / 10));
    if (skills.leftOut > 0) warnOnce(`${skills.leftOut} skills do not fit the prompt. Choose some with "skills".`);

    const wanted = (notes?.files ?? []).filter(({ path }) =>
      variant.mode === "full" ? !(variant.isGroup && path === "MEMORY.md") : MINIMAL_FILES.includes(path),
    );
    const files = fitFiles(wanted, settings, variant.window);
    for (const { path } of files.filter((file) => !wanted.includes(file))) {
      warnOnce(
        `${path} is shortened in the prompt, to fit bootstrapMaxChars, bootstrapTotalMaxChars and a quarter of the window.`,
      );
    }
    return {
      ...variant,
      agentId,
      identity,
      timeZone: settings.userTimezone,
      sandboxHasNetwork: hasNetwork(settings.sandbox),
      heartbeats: settings.heartbeat !== undefined && settings.heartbeat.every !== 0,
      skillList: skills.text,
      files,
    };
  }

  return {
    async build(input) {
      const variant = variantOf(input, settings);
      const usesNotes = variant.mode !== "none" && settings.systemPromptOverride === undefined;
      const notes = usesNotes ? await readNotes(input.workspace) : undefined;
      const key = `${notes?.version} ${JSON.stringify(variant)}`;
      let prompt = prompts.get(key);
      if (!prompt) {
        prompt = compose(factsOf(variant, notes), variant.mode, settings);
        prompts.set(key, prompt);
      }
      return prompt;
    },
  };
}

/** Undefined if that depends on which back end turns out to work. */
function hasNetwork({ backend, network, docker }: AgentSettings["sandbox"]): boolean | undefined {
  const inDocker = docker.network === undefined ? network : docker.network !== "none";
  if (backend === "auto") return inDocker === network ? network : undefined;
  return backend === "docker" ? inDocker : network;
}

function variantOf(input: PromptInput, settings: AgentSettings) {
  const { workspace, tools, request, model, channelHints = {}, isGroup } = input;
  const { visibleRoot, sandboxed, writable } = workspace;
  return {
    mode: request.promptMode ?? (request.spawnedBy === undefined ? "full" : "minimal"),
    modelRef: model.ref,
    window: contextLimits(model, settings).window,
    tools: tools.map(({ name }) => name),
    workspace: { visibleRoot, sandboxed, writable },
    channel: request.chat?.channel,
    isGroup,
    hints: channelHints,
    enforceFinalTag: request.enforceFinalTag === true,
    extra: request.extraSystemPrompt,
  };
}

function compose(facts: PromptFacts, mode: Variant["mode"], settings: AgentSettings): SystemPrompt {
  const { systemPromptOverride: whole, promptSections } = settings;
  const has = (...anyOf: string[]) => anyOf.some((name) => facts.tools.includes(name));
  const included = SECTIONS.filter(({ name, from }) =>
    whole === undefined ? PROMPT_MODES.indexOf(from) <= PROMPT_MODES.indexOf(mode) : name === "extra",
  );
  const sections = included.flatMap(({ name, heading, lines }) => {
    const body = [promptSections[name] ?? lines(facts, has)].flat().filter(Boolean).join("\n");
    return body ? { name, text: heading ? `## ${heading}\n${body}` : body } : [];
  });
  if (whole) sections.unshift({ name: "override", text: whole });
  return { text: sections.map(({ text }) => text).join("\n\n"), sections };
}
