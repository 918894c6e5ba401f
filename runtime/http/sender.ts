// Who makes a request, and what the host lets them do.
import { z } from "zod";
import { timeout } from "../async/timeout.ts";
import { ReactorError } from "../config/error.ts";
import { problemsOf, showProblem } from "../config/problem.ts";
import type { Approval } from "../stores/run.ts";
import { Refusal } from "./refusal.ts";

export interface Sender {
  /** Their chats are filed under it, so two people must never share one. */
  readonly senderId: string;
  /** The ids of the agents that they may talk to. The first answers unless a request names another. */
  readonly agents: readonly string[];
  readonly senderName?: string;
  readonly senderIsOwner?: boolean;
  /** The host's JSON, as for `send`. */
  readonly context?: unknown;
  /** Which of the approvals in their own chats they may decide. By default, none. */
  readonly mayDecide?: boolean | ((approval: Approval) => boolean | Promise<boolean>);
  readonly showReasoning?: boolean;
  /** Shows each tool call with its arguments and its result. */
  readonly showTools?: boolean;
}

type Verdict = Sender | Response | undefined | null | false;

/** Anything but a sender refuses. A `Response` is sent as it is. */
export type Authenticate = (request: Request) => Verdict | Promise<Verdict>;

/** A guard of the host's that takes longer has refused. */
const GUARD_MS = 30_000;

const senderSchema = z.strictObject({
  senderId: z
    .string()
    .min(1)
    .refine((id) => id.isWellFormed()),
  agents: z.array(z.string().min(1)),
  senderName: z.string().optional(),
  senderIsOwner: z.boolean().optional(),
  context: z.unknown().optional(),
  mayDecide: z.union([z.boolean(), z.instanceof(Function)]).optional(),
  showReasoning: z.boolean().optional(),
  showTools: z.boolean().optional(),
});

export async function senderOf(
  request: Request,
  authenticate: Authenticate,
  report: (error: unknown) => void,
): Promise<Sender | Response> {
  const verdict = await timeout(Promise.try(authenticate, request), { ms: GUARD_MS }).catch(report);
  if (!verdict) throw new Refusal("unauthorized", "You are not signed in.");
  if (verdict instanceof Response) return verdict;
  const { error } = senderSchema.safeParse(verdict);
  if (!error) return verdict;
  const problems = problemsOf(error.issues).map(showProblem).join("; ");
  throw new ReactorError("invalid_option", `authenticate must give { senderId, agents }, or nothing. ${problems}`);
}

export async function mayDecide(sender: Sender, approval: Approval, report: (error: unknown) => void) {
  const rule = sender.mayDecide;
  if (typeof rule !== "function") return rule === true;
  return (await timeout(Promise.try(rule, approval), { ms: GUARD_MS }).catch(report)) === true;
}

/** The key of the session behind a sender's chat, for `runtime.session` or `agent.session`. */
export function chatSessionKey(senderId: string, chatId: string): string {
  return `http:${encodeURIComponent(senderId)}:${encodeURIComponent(chatId)}`;
}
