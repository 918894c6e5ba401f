// What the server and its page say to each other. The page is compiled against this too, so it imports nothing.

/** `@statelyai/inspect`'s account of one step of a chart. */
interface Inspection {
  readonly event: { readonly type: string };
  readonly snapshot: object;
}

export type Fact =
  | { readonly type: "queued"; readonly trigger: string }
  | { readonly type: "started" }
  /** The session's state as hosts know it. Of charts in another process, nothing more is known. */
  | { readonly type: "state"; readonly state: string }
  /** `state` and `source` are ids, such as `run.running.answering`. An actor's first has only `state`. */
  | {
      readonly type: "transition";
      readonly state: string;
      readonly source?: string;
      readonly event?: string;
      readonly guard?: string;
      readonly inspection?: Inspection;
    }
  | {
      readonly type: "call_start";
      readonly model: string;
      readonly profileId: string;
      readonly purpose: string;
      readonly thinkLevel: string;
    }
  | {
      readonly type: "call_end";
      readonly outcome: string;
      readonly status?: number;
      readonly error?: string;
      /** `error` without the JSON that providers wrap their one sentence in. */
      readonly gist?: string;
      readonly input: number;
      readonly output: number;
      readonly cached: number;
      /** Left out if it is unknown. */
      readonly cost?: number;
    }
  | { readonly type: "deltas"; readonly kind: "text" | "thinking"; readonly pieces: readonly string[] }
  | { readonly type: "tool_start"; readonly callId: string; readonly name: string; readonly args: string }
  | {
      readonly type: "tool_end";
      readonly callId: string;
      readonly name: string;
      readonly text: string;
      readonly isError: boolean;
    }
  | { readonly type: "compaction_start"; readonly reason: string }
  | { readonly type: "compaction_end"; readonly compacted: boolean }
  | { readonly type: "notice"; readonly kind: string; readonly text: string }
  /** `extras` tells what its directives became. */
  | { readonly type: "reply"; readonly text: string; readonly extras: readonly string[] }
  | { readonly type: "ended"; readonly status: string; readonly error?: string };

/** `seq` rises through a session's history. */
export type Entry = Fact & { readonly seq: number; readonly at: number; readonly runId: string };

export interface SessionRow {
  readonly id: number;
  readonly agentId: string;
  readonly key: string;
  readonly state: string;
  readonly updatedAt: number;
  /** Runs that are queued and have not started. */
  readonly waiting: number;
  /** How its last run ended. */
  readonly status?: string;
}

export interface Profile {
  readonly id: string;
  readonly provider: string;
  readonly type: string;
  readonly source: string;
  readonly cooldowns: readonly { readonly model?: string; readonly reason: string; readonly until: number }[];
}

/** Where Stately's view is, and the `@xstate.actor` events that give it the charts, by their ids. */
export interface HostedView {
  readonly url: string;
  readonly actors: Readonly<Record<string, object>>;
}

/** What has changed since the page last asked. */
export interface Update {
  readonly now: number;
  readonly rows: readonly SessionRow[];
  readonly gone: readonly number[];
  /** Of the watched session. `from` is as it was asked for. What came before `oldest` has been forgotten. */
  readonly history?: {
    readonly id: number;
    readonly from: number;
    readonly oldest: number;
    readonly entries: readonly Entry[];
  };
  /** Of the watched session's agent. */
  readonly profiles?: readonly Profile[];
  readonly warnings?: readonly string[];
  readonly hosted?: HostedView;
}

/** Asks for one update. The server sends nothing unasked, so nothing piles up for a page that has stalled. */
export interface Request {
  /** A session's id, and the `seq` of the first of its entries that the page lacks. */
  readonly watch?: number;
  readonly from?: number;
}

/** A piece of a model call's request. `tokens` is an estimate. */
export interface RequestPart {
  readonly kind: "settings" | "tool" | "system" | "message";
  /** A tool's name, or a message's role. */
  readonly name: string;
  readonly text: string;
  readonly tokens: number;
}

/** How a request differs from the one before it. */
export interface RequestChange {
  /** How many of its parts, from the first, are as they were. The settings are counted, and compared apart. */
  readonly kept: number;
  readonly keptTokens: number;
  /** The names of those that differ. */
  readonly settings: readonly string[];
  /** The first part that was changed or taken out, with the text around the place. */
  readonly broken?: { readonly part: string; readonly before: string; readonly after: string };
}
