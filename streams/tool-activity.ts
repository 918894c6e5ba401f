import type { AgentEvent } from "./agent-event.ts";
import { shorten } from "./graphemes.ts";
import type { ReplySettings } from "./reply.ts";
import { resolveChunking } from "./settings.ts";

/** One step of a tool call. */
export interface ToolActivity {
  readonly phase: "start" | "update" | "end";
  readonly toolCallId: string;
  readonly name: string;
  /** One line of plain text, such as `read: notes.md`. */
  readonly summary: string;
  /** A message for the chat. Set only when `verboseLevel` says that the user should see one. */
  readonly text?: string;
  readonly isError?: boolean;
}

type ToolEvent = Extract<AgentEvent, { toolCallId: string }>;

/** Arguments that say what a call is about. No others are shown, since they may hold whole files or secrets. */
const TELLING_ARGUMENTS = ["action", "command", "path", "file_path", "url", "query", "pattern", "task", "name"];
const DETAIL_CHARS = 120;

/** Returns a function that describes the tool events of one run. */
export function describeTools(settings: ReplySettings): (event: ToolEvent) => ToolActivity {
  const { verboseLevel = "off", toolResultFormat = "markdown" } = settings;
  const { maxChars } = resolveChunking(settings.chunking);
  const details = new Map<string, string>();

  /** Arguments and output are untrusted, so in Markdown they stand in code that they cannot close. */
  function format(title: string, detail: string, output = ""): string {
    if (toolResultFormat === "plain") return shorten(`${label(title, detail)}\n${output}`.trimEnd(), maxChars);
    const heading = label(title, detail && codeSpan(detail));
    if (heading.length > maxChars) return shorten(title, maxChars);
    const marker = backticksAround(output.slice(0, maxChars), 3);
    const room = maxChars - heading.length - 2 * marker.length - 3;
    return output === "" || room < 2 ? heading : [heading, marker, shorten(output, room), marker].join("\n");
  }

  return (event) => {
    const { toolCallId, toolName: name } = event;
    if (event.type === "tool_execution_start") details.set(toolCallId, detailOf(event.args));
    const detail = details.get(toolCallId) ?? "";
    const title = oneLine(name);
    const call = { toolCallId, name, summary: label(title, detail) };
    if (event.type === "tool_execution_update") return { phase: "update", ...call };
    if (event.type === "tool_execution_start") {
      return { phase: "start", ...call, ...(verboseLevel !== "off" && { text: format(title, detail) }) };
    }
    details.delete(toolCallId);
    const { isError } = event;
    const text = verboseLevel === "full" && format(isError ? `${title} failed` : title, detail, event.text.trimEnd());
    return { phase: "end", ...call, isError, ...(text && { text }) };
  };
}

function detailOf(args: unknown): string {
  if (typeof args !== "object" || args === null) return "";
  const values = TELLING_ARGUMENTS.map((key) => Reflect.get(args, key)).filter((value) => typeof value === "string");
  return oneLine(values.slice(0, 2).join(" "));
}

function oneLine(text: string): string {
  const start = text.slice(0, 10 * DETAIL_CHARS);
  return shorten(start.replace(/[\s\p{Cc}]+/gu, " ").trim(), DETAIL_CHARS);
}

function label(title: string, detail: string): string {
  return detail === "" ? title : `${title}: ${detail}`;
}

function codeSpan(text: string): string {
  const marker = backticksAround(text, 1);
  return marker.length === 1 ? `\`${text}\`` : `${marker} ${text} ${marker}`;
}

function backticksAround(text: string, least: number): string {
  return "`".repeat((text.match(/`+/g) ?? []).reduce((length, run) => Math.max(length, run.length + 1), least));
}
