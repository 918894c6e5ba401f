// A conversation with the real runtime and a scripted model, in which one thing after another goes wrong.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { SessionState } from "../../machines/state.ts";
import { paint } from "../../visualizations/paint.ts";
import type { SendOptions, Session } from "../api.ts";
import {
  type ScriptedAnswer,
  type ScriptedProvider,
  type ScriptedRequest,
  type ScriptedStep,
  startScriptedProvider,
} from "../testing/index.ts";
import { type ObservedRuntime, openRuntime, type RuntimeFlags, stayForInspector } from "./cli-runtime.ts";
import { interruption } from "./interruption.ts";
import { hanging } from "./table.ts";

interface Scene {
  readonly title: string;
  readonly prompt: string;
  readonly options?: SendOptions;
  readonly steps: readonly ScriptedStep[];
}

const LIST = ["tent", "stove", "two sleeping bags", "head torch", "map", "first-aid kit"];
const LOG = Array.from({ length: 150 }, (_, day) => `Day ${day + 1}: dry, light wind, trail open.`).join("\n");

const SCENES: readonly Scene[] = [
  {
    title: "A tool call",
    prompt: "Start a packing list for the hike, and a log of the trail reports.",
    steps: [
      {
        toolCalls: [
          { name: "write", arguments: { path: "packing.md", content: LIST.map((item) => `- ${item}\n`).join("") } },
          { name: "write", arguments: { path: "trail.log", content: LOG } },
        ],
      },
      "<think>Both files are written.</think>Done: packing.md has six items, and trail.log has the reports.",
    ],
  },
  {
    title: "The first key is rate-limited",
    prompt: "What is on the list?",
    steps: [
      { fail: "rate_limit", retryAfterSeconds: 600 },
      { toolCalls: [{ name: "read", arguments: { path: "packing.md" } }] },
      ({ toolResults }) => `You have: ${toolResults[0]?.text.match(/(?<=- ).+/g)?.join(", ")}.`,
    ],
  },
  {
    title: "The context overflows",
    prompt: "Is anything missing?",
    steps: [
      { fail: "context_overflow" },
      "The user is packing for a hike. packing.md holds the list, and trail.log says that the trail is dry and open.",
      "Water, and something to cook on that stove.",
    ],
  },
  {
    title: "The model refuses the thinking level",
    prompt: "Think hard: do we need rain gear?",
    options: { thinkLevel: "high" },
    steps: [{ fail: "thinking_unsupported" }, "The reports are all dry, but take a light shell anyway."],
  },
  {
    title: "The provider is down",
    prompt: "Thanks. Wish us luck!",
    steps: [{ fail: "overloaded" }, { fail: "overloaded" }, "Good luck, and enjoy the view."],
  },
];

const NEXT_STEPS = "For a real model, set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY and start again.";

const RECOVERIES: readonly SessionState[] = [
  "compacting",
  "loweringThinking",
  "rotatingAuth",
  "failingOver",
  "backingOff",
];

export async function tour(flags: RuntimeFlags): Promise<number> {
  console.log(paint("bold", "No provider key was found, so the model below is scripted."));
  console.log("The rest is real: the runtime, its chart, pi, the tools and the HTTP calls.");
  const stopped = interruption();
  const provider = await startScriptedProvider({ respond: improvise });
  const stateDir = await mkdtemp(join(tmpdir(), "pi-reactor-tour-"));
  let runtime: ObservedRuntime | undefined;
  try {
    runtime = await openRuntime(
      { inspect: flags.inspect, playground: { provider }, stateDir },
      { config: configFor(provider) },
    );
    for (const scene of SCENES) {
      provider.queue(...scene.steps);
      if (stopped.aborted || !(await play(runtime.session("tour"), scene))) return 1;
    }
    console.log(`\n${hanging("", NEXT_STEPS)}`);
    if (!flags.inspect) console.log("To step through this tour in a browser: npm start -- --inspect");
    await stayForInspector(runtime, stopped);
    return 0;
  } finally {
    await runtime?.close();
    await provider.close();
    await rm(stateDir, { recursive: true, force: true });
  }
}

/** Answers the inspector's playground, slowly enough to be watched and stopped. */
function improvise({ prompt, tools, toolResults: [result] }: ScriptedRequest): ScriptedAnswer {
  const say = (text: string) => ({ text, deltaSize: 4, delayMs: 50 });
  if (tools.length === 0) return say("The user is packing for a hike, and trying out the inspector.");
  if (result) return say(result.text.includes("not run") ? "All right, I left the list alone." : "It is on the list.");
  const item = /^add (.+)/i.exec(prompt)?.[1];
  const edits = [{ oldText: "- tent\n", newText: `- tent\n- ${item}\n` }];
  if (item) return { toolCalls: [{ name: "edit", arguments: { path: "packing.md", edits } }] };
  return say(
    'I am scripted, so all I can say is: pack light. Write "add rope" for a tool call that needs your approval.',
  );
}

function configFor(provider: ScriptedProvider) {
  const main = provider.config({ apiKey: null, models: ["main"] });
  const backup = provider.config({ name: "backup", api: "openai-completions", models: ["spare"] });
  const profile = (key: string) => ({ provider: "scripted", type: "api_key" as const, key });
  return {
    agents: { defaults: { model: { primary: "scripted/main", fallbacks: ["backup/spare"] } } },
    models: { providers: { ...main.models.providers, ...backup.models.providers } },
    auth: { profiles: { "scripted:first": profile("first-key"), "scripted:second": profile("second-key") } },
    tools: { allow: ["group:fs"], ask: ["edit"] },
  };
}

async function play(session: Session, { title, prompt, options }: Scene): Promise<boolean> {
  const say = (label: string, text: string) => console.log(hanging(`  ${paint("dim", label.padEnd(7))}`, text));
  console.log(`\n${paint("bold", title)}`);
  say("you", prompt);
  const run = session.send(prompt, options);
  run.events$.subscribe((event) => {
    if (event.type === "notice") say("notice", event.notice.text);
    if (event.type === "reply") say("bot", paint("green", event.reply.text));
    if (event.type !== "state") return;
    if (RECOVERIES.includes(event.state)) say("state", paint("yellow", event.state));
    else if (event.state === "attempting" || event.state === "idle") say("state", paint("dim", event.state));
  });
  run.tools$.subscribe(({ phase, summary }) => phase === "start" && say("tool", summary));
  const { error } = await run.result;
  if (error) say("error", error.message);
  return !error;
}
