// What is stored for a session, summed up for whoever has to find out what happened in it.
import { shorten } from "../../streams/graphemes.ts";
import { currentBranch } from "../context/conversation.ts";
import { modelMessage, textOf } from "../context/entry-message.ts";
import { costOf, totalCost } from "../models/cost.ts";
import type { ModelCall, RunError } from "../stores/run.ts";
import type { StoredRun } from "../stores/stores.ts";
import type { Entry, Transcript } from "../stores/transcript.ts";

const PREVIEW_CHARS = 200;

export interface TreeNode {
  readonly id: string;
  readonly parentId: string | null;
  /** A message's role, or else the entry's type. */
  readonly kind: string;
  readonly preview: string;
  /** It is on the branch that the conversation carries on from. */
  readonly current: boolean;
}

export interface RunReport {
  readonly id: string;
  readonly receivedAt: number;
  /** `unfinished` for a run that is waiting, under way, suspended, or was cut off by a crash. */
  readonly status: string;
  readonly error?: RunError;
  readonly unconfirmedReplies: number;
  readonly attempts: readonly ModelCall[];
}

export type SessionReport = ReturnType<typeof sessionReport>;

export function sessionReport({ header, entries, damage }: Transcript, runs: readonly StoredRun[]) {
  const current = new Set(currentBranch(entries));
  const last = runs.findLast(({ result }) => result?.meta.agentMeta.contextTokens)?.result?.meta.agentMeta;
  return {
    sessionId: header.id,
    createdAt: header.timestamp,
    tokens: tokensOf(entries),
    context: last && { tokens: last.contextTokens ?? 0, window: last.contextWindow ?? 0 },
    compactions: entries.flatMap((entry) =>
      entry.type === "compaction" ? { id: entry.id, at: entry.timestamp, tokensBefore: entry.tokensBefore } : [],
    ),
    tree: entries.map((entry): TreeNode => {
      const { id, parentId } = entry;
      return { id, parentId, ...describe(entry), current: current.has(entry) };
    }),
    runs: runs.map(runReport),
    damage,
  };
}

export function runReport({ request, result, replies, confirmed, settled }: StoredRun): RunReport {
  return {
    id: request.id,
    receivedAt: request.receivedAt,
    status: result?.status ?? "unfinished",
    error: result?.error,
    unconfirmedReplies: settled ? 0 : replies.length - confirmed,
    attempts: result?.meta.calls ?? [],
  };
}

/** Of the answers in the transcript, on all its branches. */
function tokensOf(entries: readonly Entry[]) {
  const sum = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const costs = [];
  for (const entry of entries) {
    const usage = entry.type === "message" && entry.message?.role === "assistant" ? entry.message.usage : undefined;
    for (const part of ["input", "output", "cacheRead", "cacheWrite"] as const) sum[part] += Number(usage?.[part]) || 0;
    if (usage?.cost) costs.push(costOf(usage));
  }
  return { ...sum, cost: totalCost(costs) };
}

function describe(entry: Entry): Pick<TreeNode, "kind" | "preview"> {
  const preview = (text: string) => shorten(text.trim(), PREVIEW_CHARS);
  if (entry.type === "compaction") return { kind: entry.type, preview: preview(String(entry.summary)) };
  if (entry.type === "custom") return { kind: entry.type, preview: preview(String(entry.customType)) };
  const message = modelMessage(entry);
  if (!message) return { kind: entry.type, preview: "" };
  const text = textOf(message.content);
  if (message.role === "toolResult") {
    return { kind: "tool", preview: preview(`${message.toolName}${message.isError ? " failed" : ""}: ${text}`) };
  }
  const calls = message.content.flatMap((part) => (part.type === "toolCall" ? `${part.name}()` : []));
  return { kind: message.role, preview: preview([...calls, text].join(" ")) };
}

/** The nodes in reading order, each with the lines that lead to it. A branch that was left hangs off to the side. */
export function drawTree(tree: readonly TreeNode[]): { readonly lead: string; readonly node: TreeNode }[] {
  const ids = new Set(tree.map(({ id }) => id));
  const children = new Map<string | null, TreeNode[]>();
  for (const node of tree) {
    const parent = node.parentId !== null && ids.has(node.parentId) ? node.parentId : null;
    const siblings = children.get(parent) ?? [];
    children.set(parent, siblings);
    siblings.push(node);
  }
  const rows: { lead: string; node: TreeNode }[] = [];
  const waiting: { lead: string; depth: number; node: TreeNode }[] = [];
  const visitChildren = (parent: string | null, depth: number) => {
    const [main, ...left] = (children.get(parent) ?? []).toReversed().sort((a, b) => +b.current - +a.current);
    const rails = "│ ".repeat(depth);
    if (main) waiting.push({ lead: rails, depth, node: main });
    for (const node of left) waiting.push({ lead: `${rails}├─`, depth: depth + 1, node });
  };
  visitChildren(null, 0);
  for (let next = waiting.pop(); next; next = waiting.pop()) {
    rows.push(next);
    visitChildren(next.node.id, next.depth);
  }
  return rows;
}
