// The tools with which a session sees itself and its subagents, and no other session.
import { randomBytes } from "node:crypto";
import { THINK_LEVELS, type ThinkLevel } from "../../../machines/failure.ts";
import { KeyedMutex } from "../../async/keyed-mutex.ts";
import type { AgentSettings } from "../../config/agents.ts";
import type { HistoryItem } from "../../context/history.ts";
import { contextLimits } from "../../context/window.ts";
import type { RunOptions, RunResult } from "../../stores/run.ts";
import type { SessionSummary } from "../../stores/stores.ts";
import { type BuiltinTool, type ToolScope, textResult } from "../tool.ts";
import { clip } from "../tool-result.ts";
import { announceOptions, outcomeOf } from "./announcement.ts";

/** The agent whose sessions these are. */
export interface Tenant {
  summary(key: string): Promise<SessionSummary | undefined>;
  /** Stores who spawned `key`, unless `signal` fires meanwhile. */
  addChild(parent: string, key: string, signal: AbortSignal): Promise<void>;
  ancestors(key: string): Promise<readonly string[]>;
  descendants(key: string): Promise<readonly string[]>;
  /** The keys of the descendants that have a run under way or waiting. */
  busyDescendants(key: string): Promise<readonly string[]>;
  toolNames(scope: ToolScope): Promise<readonly string[]>;
  session(key: string): {
    send(
      prompt: string,
      options: RunOptions & { signal?: AbortSignal },
    ): { accepted: Promise<void>; result: Promise<RunResult> };
    history(options: { limit: number }): Promise<HistoryItem[]>;
  };
}

interface SpawnParams {
  readonly task: string;
  readonly model?: string;
  readonly thinking?: ThinkLevel;
  readonly runTimeoutSeconds?: number;
}

interface SendParams {
  readonly sessionKey: string;
  readonly message: string;
  readonly timeoutSeconds?: number;
}

/** A report may start a subagent, whose report may start another. A user has to speak again after this many. */
const MAX_RELAYS = 10;
const MAX_LISTED = 50;
const MAX_ITEM_CHARS = 4000;
/** A subagent talks to its parent only. */
const WITHHELD = ["message", "cron", "gateway"];

const string = { type: "string" };
const seconds = { type: "number", minimum: 0, maximum: 86_400 };
const shape = (properties: object, ...required: string[]) => ({ type: "object", properties, required });

export function sessionTools(tenant: Tenant, settings: AgentSettings): BuiltinTool[] {
  const { maxSpawnDepth, maxChildrenPerAgent } = settings.subagents;
  /** Spawns take turns, or several in one message would all find room. */
  const spawns = new KeyedMutex();
  const depthOf = async (key: string) => (await tenant.ancestors(key)).length;

  async function family({ origin: { sessionKey } }: ToolScope) {
    const keys = [sessionKey, ...(await tenant.descendants(sessionKey))];
    return (await Promise.all(keys.map(tenant.summary))).flatMap((summary) => summary ?? []);
  }

  async function checkVisible(key: string, { origin: { sessionKey } }: ToolScope): Promise<void> {
    if (key === sessionKey || (await tenant.ancestors(key)).includes(sessionKey)) return;
    throw new Error(`There is no session ${JSON.stringify(key)} among this one and its subagents.`);
  }

  /** A child can do no more than the run that sends to it. */
  async function childOptions(depth: number, scope: ToolScope, announced: boolean): Promise<RunOptions> {
    const { request, isOwner, origin, model } = scope;
    if (announced && (request.relays ?? 0) >= MAX_RELAYS)
      throw new Error("Too many subagents in a row. Ask the user first.");
    const withheld = depth < maxSpawnDepth ? WITHHELD : [...WITHHELD, "sessions_spawn"];
    return {
      trigger: "subagent",
      spawnedBy: origin.sessionKey,
      familyRoot: (await tenant.ancestors(origin.sessionKey)).at(-1) ?? origin.sessionKey,
      senderId: request.senderId,
      senderIsOwner: isOwner,
      relays: request.relays,
      model: settings.subagents.model ?? model.ref,
      toolsAllow: (await tenant.toolNames(scope)).filter((name) => !withheld.includes(name)),
      finalAnswerOnly: true,
      ...(announced && { announce: announceOptions(scope) }),
    };
  }

  async function spawn(params: SpawnParams, scope: ToolScope, signal: AbortSignal): Promise<string> {
    const { task, model, thinking, runTimeoutSeconds } = params;
    const { sessionKey } = scope.origin;
    const depth = await depthOf(sessionKey);
    if (depth >= maxSpawnDepth) throw new Error(`Subagents go ${maxSpawnDepth} deep at most.`);
    if ((await tenant.busyDescendants(sessionKey)).length >= maxChildrenPerAgent) {
      throw new Error(`${maxChildrenPerAgent} subagents are at work already. Wait for one to report.`);
    }
    const key = `${sessionKey}:subagent:${randomBytes(4).toString("hex")}`;
    const options = await childOptions(depth + 1, scope, true);
    const chosen = {
      ...(model && { model }),
      ...(thinking && { thinkLevel: thinking }),
      ...(runTimeoutSeconds && { timeoutMs: Math.ceil(runTimeoutSeconds * 1000) }),
    };
    await tenant.addChild(sessionKey, key, signal);
    await tenant.session(key).send(task, { ...options, ...chosen }).accepted;
    return key;
  }

  return [
    {
      name: "sessions_spawn",
      description:
        "Start a subagent on a task, in the background and in this workspace. It sees only the task. Its report comes to you as a message.",
      parameters: shape(
        { task: string, model: string, thinking: { ...string, enum: THINK_LEVELS }, runTimeoutSeconds: seconds },
        "task",
      ),
      async execute(_id, params: SpawnParams, signal, _onUpdate, scope) {
        const sessionKey = await spawns.run(scope.origin.sessionKey, () => spawn(params, scope, signal));
        return textResult(`Started ${sessionKey}. Do not wait or poll: its report will come.`, { sessionKey });
      },
    },
    {
      name: "sessions_send",
      description:
        "Send a message to a subagent and wait for its answer. With timeoutSeconds 0, the answer comes later as a message.",
      parameters: shape({ sessionKey: string, message: string, timeoutSeconds: seconds }, "sessionKey", "message"),
      async execute(_id, params: SendParams, signal, _onUpdate, scope) {
        const { sessionKey, message, timeoutSeconds = 300 } = params;
        // Waits only ever point down the family, so this is the one cycle that there could be.
        if (sessionKey === scope.origin.sessionKey)
          throw new Error("A session cannot send to itself: it would wait for ever.");
        await checkVisible(sessionKey, scope);
        const waits = timeoutSeconds > 0;
        const options = await childOptions(await depthOf(sessionKey), scope, !waits);
        const run = tenant
          .session(sessionKey)
          .send(message, { ...options, ...(waits && { timeoutMs: Math.ceil(timeoutSeconds * 1000), signal }) });
        await run.accepted;
        return textResult(waits ? outcomeOf(await run.result) : "Sent. Its answer will come.");
      },
    },
    {
      name: "sessions_list",
      description: "List this session and its subagents.",
      parameters: shape({}),
      async execute(_id, _params, _signal, _onUpdate, scope) {
        const own = scope.origin.sessionKey;
        const busy = await tenant.busyDescendants(own);
        const latest = (await family(scope)).toSorted((a, b) => b.updatedAt - a.updatedAt).slice(0, MAX_LISTED);
        const stateOf = (key: string) => (key === own ? "this session" : busy.includes(key) ? "working" : "idle");
        const lines = latest.map(
          ({ key, updatedAt }) => `${key}: ${stateOf(key)}, updated ${new Date(updatedAt).toISOString()}`,
        );
        return textResult(lines.join("\n"));
      },
    },
    {
      name: "sessions_history",
      description: "Read the latest messages of this session or a subagent.",
      parameters: shape({ sessionKey: string, limit: { type: "integer", minimum: 1, maximum: 200 } }),
      async execute(_id, params: { sessionKey?: string; limit?: number }, _signal, _onUpdate, scope) {
        const sessionKey = params.sessionKey || scope.origin.sessionKey;
        await checkVisible(sessionKey, scope);
        const items = await tenant.session(sessionKey).history({ limit: params.limit ?? 20 });
        const lines = items.map(({ role, text }) => `${role}: ${clip(text, MAX_ITEM_CHARS)}`);
        return textResult(lines.join("\n\n") || "There are no messages yet.");
      },
    },
    {
      name: "session_status",
      description: "Show this session's model, settings and subagents, and the time now.",
      parameters: shape({}),
      async execute(_id, _params, _signal, _onUpdate, { origin, model, request, workspace }) {
        const timeZone = settings.userTimezone ?? "UTC";
        const facts = {
          session: origin.sessionKey,
          time: `${new Date().toLocaleString("sv", { timeZone })} ${timeZone}`,
          model: model.ref,
          "context window": `${contextLimits(model, settings).window} tokens`,
          thinking: request.thinkLevel ?? settings.thinkingDefault,
          sandboxed: workspace.sandboxed,
          "subagents at work": (await tenant.busyDescendants(origin.sessionKey)).length,
        };
        return textResult(
          Object.entries(facts)
            .map(([name, value]) => `${name}: ${value}`)
            .join("\n"),
        );
      },
    },
  ];
}
