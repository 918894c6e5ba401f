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
      /** Read from the prompt cache, and written to it. `input` counts neither. */
      readonly cached: number;
      readonly cacheWritten?: number;
      /** Left out if it is unknown. */
      readonly cost?: number;
    }
  /** The call's request, which the page asks for by `id`. `brokenAt` names the first part that changed since the last. */
  | { readonly type: "request"; readonly id: string; readonly tokens: number; readonly brokenAt?: string }
  | { readonly type: "deltas"; readonly kind: "text" | "thinking"; readonly pieces: readonly string[] }
  | { readonly type: "tool_start"; readonly callId: string; readonly name: string; readonly args: string }
  | {
      readonly type: "tool_end";
      readonly callId: string;
      readonly name: string;
      readonly text: string;
      readonly isError: boolean;
    }
  | { readonly type: "approval"; readonly callId: string; readonly name: string; readonly args: string }
  | { readonly type: "compaction_start"; readonly reason: string }
  | { readonly type: "compaction_end"; readonly compacted: boolean }
  | { readonly type: "notice"; readonly kind: string; readonly text: string }
  /** `extras` tells what its directives became. `place` counts the run's replies, from 0. */
  | { readonly type: "reply"; readonly text: string; readonly extras: readonly string[]; readonly place?: number }
  /** The host's callback is over for one reply. If it was not taken and there is no error, the run was stopped. */
  | { readonly type: "offered"; readonly place: number; readonly isTaken: boolean; readonly error?: string }
  /** `undelivered` counts the last replies, which did not reach the host. */
  | { readonly type: "ended"; readonly status: string; readonly error?: string; readonly undelivered?: number }
  /** Added by the page, where one inspector's events end and the next one's begin. */
  | { readonly type: "restarted" };

/** `seq` rises through a session's history. */
export type Entry = Fact & { readonly seq: number; readonly at: number; readonly runId: string };

export interface SessionName {
  readonly agentId: string;
  readonly key: string;
}

export interface SessionRow extends SessionName {
  readonly id: number;
  readonly state: string;
  readonly updatedAt: number;
  /** Runs that are queued and have not started. */
  readonly waiting: number;
  /** How its last run ended. */
  readonly status?: string;
  /** One of its recent runs failed, though not necessarily the last. */
  readonly hasFailed?: boolean;
}

export interface WaitingCall extends SessionName {
  readonly id: string;
  readonly tool: string;
  readonly args: unknown;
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

/** What an inspector is and offers. */
export interface Greeting {
  /** Another after a restart. */
  readonly instance: string;
  readonly hasRequests: boolean;
  readonly hasPlayground: boolean;
  readonly hasFaults: boolean;
  readonly hosted?: HostedView;
}

/** What has changed since the page last asked. */
export interface Update {
  readonly now: number;
  /** In a socket's first update. */
  readonly greeting?: Greeting;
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
  /** Of the watched session, for the playground. */
  readonly approvals?: readonly WaitingCall[];
  readonly warnings?: readonly string[];
}

/** Asks for one update. The server sends nothing unasked, so nothing piles up for a page that has stalled. */
export interface Request {
  /** A session's id, and the `seq` of the first of its entries that the page lacks. */
  readonly watch?: number;
  readonly from?: number;
}

export type Fault = "rate_limit" | "overflow" | "cut";

/** Posted to `command`, under the page's own folder. The first three only read. */
export type Command =
  | { readonly type: "conversation"; readonly session: SessionName }
  | { readonly type: "request"; readonly session: SessionName; readonly id: string }
  | { readonly type: "save"; readonly session: SessionName; readonly runId: string }
  | { readonly type: "send"; readonly session: SessionName; readonly text: string }
  | { readonly type: "stop"; readonly session: SessionName }
  | { readonly type: "decide"; readonly id: string; readonly approved: boolean }
  | { readonly type: "fail"; readonly fault: Fault };

/** What is stored of a session, and so is known of the time before the inspector started too. */
export interface Conversation {
  readonly messages: readonly Message[];
  /** There are earlier ones. */
  readonly isCut: boolean;
  readonly failures: readonly { readonly runId: string; readonly timestamp: number; readonly error: string }[];
}

export interface Message {
  readonly role: "user" | "assistant";
  readonly text: string;
  readonly timestamp: number;
  readonly runId?: string;
}

export interface ShownRequest {
  readonly url: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string;
  readonly parts: readonly RequestPart[];
  readonly change?: RequestChange;
  /** The change in words. */
  readonly news?: string;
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
  /** The first part that was changed or taken out, with the text that leads up to the change and what follows. */
  readonly broken?: { readonly part: string; readonly lead: string; readonly before: string; readonly after: string };
}
