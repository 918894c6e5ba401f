export interface Failed {
  readonly status: "failed";
  /** A failure reason if no model could answer, else one of the runtime's own codes. */
  readonly code: string;
  readonly message: string;
  /** The cause may lie in earlier messages, so that a new conversation could help. */
  readonly blamesHistory?: boolean;
  /** The host's own words for the user. */
  readonly userMessage?: string;
}

/** How a run's turn ends. It will have another after `awaitingApproval`, and after `suspended`, which `close()` causes. */
export type Ending =
  | { readonly status: "done" | "suspended" | "awaitingApproval" }
  /** With `interrupted`, a later message stopped it, and that message's run is to answer both. */
  | { readonly status: "aborted"; readonly interrupted?: boolean }
  | Failed;

/** Something local went wrong: the disk, the lease, the configuration, the host's callback. It blames no key or model. */
export interface Fault {
  readonly type: "fault";
  readonly code: string;
  readonly message: string;
}

export const DONE: Ending = { status: "done" };
export const ABORTED: Ending = { status: "aborted" };
export const SUSPENDED: Ending = { status: "suspended" };

export const failed = (code: string, message: string): Failed => ({ status: "failed", code, message });
